//! Version managers of many languages, hook runners and the shell's own variables.

use super::{NONE, Tool};

pub const TOOLS: &[Tool] = &[
    Tool { name: "the shell", variables: "USER LOGNAME SHELL CI", ..NONE },
    Tool {
        name: "mise",
        files: "mise.toml .mise.toml .tool-versions",
        programs: "mise",
        // Beside its settings may lie a key and tokens.
        home: "$MISE_CONFIG_DIR|%config/mise",
        outside: "$MISE_DATA_DIR|%data/mise $MISE_INSTALLS_DIR ./tasks",
        cache: "$MISE_STATE_DIR|%state/mise $MISE_CACHE_DIR|%cache/mise",
        settings: "$MISE_GLOBAL_CONFIG_FILE|./config.toml ./config.local.toml ./mise.toml \
            ./conf.d/* ~/.config/mise.toml ~/.tool-versions",
        above: "mise.toml .mise.toml mise.local.toml .mise.local.toml .mise/config.toml \
            .tool-versions",
        installations: "$MISE_DATA_DIR/installs|%data/mise/installs",
        variables: "MISE_ENV MISE_OFFLINE MISE_*_VERSION",
        stores: "mise/installs mise/plugins mise/downloads cache/mise",
        ..NONE
    },
    Tool {
        name: "asdf",
        files: ".tool-versions",
        programs: "asdf",
        home: "$ASDF_DATA_DIR|~/.asdf",
        outside: ". $ASDF_DIR",
        settings: "$ASDF_CONFIG_FILE|~/.asdfrc ~/.tool-versions",
        above: ".tool-versions",
        installations: "./installs",
        variables: "ASDF_*_VERSION",
        stores: "asdf/installs asdf/plugins asdf/downloads",
        ..NONE
    },
    Tool {
        name: "proto",
        files: ".prototools",
        home: "$PROTO_HOME|~/.proto",
        cache: ".",
        above: ".prototools",
        variables: "PROTO_*_VERSION",
        stores: "proto/tools proto/plugins",
        ..NONE
    },
    Tool {
        name: "aqua",
        files: "aqua.yaml aqua.yml",
        home: "$AQUA_ROOT_DIR|%data/aquaproj-aqua",
        cache: ".",
        settings: "$AQUA_GLOBAL_CONFIG",
        above: "aqua.yaml",
        stores: "aquaproj-aqua/pkgs aquaproj-aqua/registries",
        ..NONE
    },
    Tool {
        name: "direnv",
        files: ".envrc",
        home: "$DIRENV_CONFIG|%config/direnv",
        outside: "%data/direnv/allow",
        settings: "./direnv.toml ./direnvrc ./lib/* ~/.direnvrc",
        ..NONE
    },
    Tool {
        name: "brew",
        variables: "HOMEBREW_PREFIX HOMEBREW_CELLAR HOMEBREW_REPOSITORY",
        stores: "linuxbrew/Cellar linuxbrew/Caskroom linuxbrew/Homebrew",
        ..NONE
    },
    Tool {
        name: "pre-commit",
        files: ".pre-commit-config.yaml",
        home: "$PRE_COMMIT_HOME|%cache/pre-commit",
        cache: ".",
        installations: ".",
        stores: "cache/pre-commit",
        ..NONE
    },
    Tool {
        name: "prek",
        files: ".pre-commit-config.yaml prek.toml",
        home: "$PREK_HOME|%cache/prek",
        cache: ".",
        installations: "./hooks",
        stores: "cache/prek",
        ..NONE
    },
    Tool {
        name: "husky",
        files: ".husky",
        settings: "%config/husky/init.sh ~/.huskyrc",
        variables: "HUSKY",
        ..NONE
    },
];
