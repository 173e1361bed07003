//! Node's version managers and stores, and the other runtimes of JavaScript.

use super::{NONE, Tool};

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "node",
        files: "package.json",
        outside: "~/.node_modules",
        cache: "%cache/node-gyp",
        above: "node_modules",
        variables: "NODE_PATH NODE_ENV NODE_OPTIONS",
        stores: "cache/node-gyp",
        ..NONE
    },
    Tool {
        name: "npm",
        files: "package.json",
        outside: "$NPM_CONFIG_PREFIX/lib|$npm_config_prefix/lib|@prefix/lib",
        cache: "$NPM_CONFIG_CACHE|$npm_config_cache|@cache|~/.npm",
        settings: "$NPM_CONFIG_USERCONFIG|$npm_config_userconfig|~/.npmrc",
        stores: "npm/_cacache npm/_npx",
        ..NONE
    },
    Tool {
        name: "pnpm",
        files: "pnpm-lock.yaml pnpm-workspace.yaml",
        words: "pnpm@",
        unless: "storeDir:",
        home: "$PNPM_HOME|%data/pnpm",
        outside: "./.tools",
        cache: "$pnpm_config_store_dir|$npm_config_store_dir|@storeDir|@store-dir|./store \
            ./package-manager-store %cache/pnpm",
        settings: "%config/pnpm/config.yaml %config/pnpm/rc ~/.npmrc",
        assigns: "pnpm_config_store_dir=pnpm/store",
        stores: "pnpm/store pnpm/.tools pnpm/global pnpm/package-manager-store cache/pnpm",
        ..NONE
    },
    Tool {
        name: "yarn",
        files: "yarn.lock .yarnrc.yml",
        cache: "$YARN_CACHE_FOLDER|%cache/yarn @yarn-offline-mirror %data/yarn/berry \
            $YARN_GLOBAL_FOLDER|@globalFolder|~/.yarn/berry",
        settings: "~/.yarnrc ~/.yarnrc.yml",
        stores: "cache/yarn yarn/berry",
        ..NONE
    },
    Tool {
        name: "corepack",
        files: "package.json",
        cache: "$COREPACK_HOME|%cache/node/corepack",
        variables: "COREPACK_ENABLE_*",
        stores: "node/corepack",
        ..NONE
    },
    Tool {
        name: "bun",
        files: "bun.lock bun.lockb bunfig.toml",
        home: "$BUN_INSTALL|~/.bun",
        cache: ". $BUN_INSTALL_CACHE_DIR",
        settings: "~/.bunfig.toml",
        stores: "bun/install",
        ..NONE
    },
    Tool {
        name: "deno",
        files: "deno.json deno.jsonc deno.lock",
        // The rest of its folder holds what programs stored, such as `localStorage`.
        home: "$DENO_DIR|%cache/deno",
        outside: "$DENO_INSTALL_ROOT|~/.deno",
        cache: "$DENO_DIR|./remote $DENO_DIR|./deps $DENO_DIR|./npm $DENO_DIR|./gen",
        stores: "deno/remote deno/deps deno/npm deno/gen",
        ..NONE
    },
    Tool {
        name: "nvm",
        files: ".nvmrc",
        home: "$NVM_DIR|~/.nvm",
        outside: ".",
        above: ".nvmrc",
        stores: "nvm/versions nvm/test nvm/.cache",
        ..NONE
    },
    Tool {
        name: "fnm",
        programs: "fnm",
        home: "$FNM_DIR|%data/fnm",
        // Each shell has a link of its own on PATH.
        outside: ". ~/.fnm %run/fnm_multishells|%state/fnm_multishells",
        above: ".node-version .nvmrc",
        variables: "FNM_VERSION_FILE_STRATEGY",
        stores: "fnm/node-versions",
        ..NONE
    },
    Tool { name: "volta", home: "$VOLTA_HOME|~/.volta", cache: ".", stores: "volta/tools", ..NONE },
    Tool {
        name: "nodenv",
        home: "$NODENV_ROOT|~/.nodenv",
        outside: ".",
        above: ".node-version",
        installations: "./versions",
        variables: "NODENV_VERSION",
        stores: "nodenv/versions nodenv/plugins nodenv/shims",
        ..NONE
    },
];
