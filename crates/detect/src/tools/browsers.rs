//! Browsers that test tools download. Their profiles lie elsewhere.

use super::{NONE, Tool};

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "playwright",
        words: "playwright",
        outside: "$PLAYWRIGHT_BROWSERS_PATH|%cache/ms-playwright",
        stores: "cache/ms-playwright",
        ..NONE
    },
    Tool {
        name: "puppeteer",
        words: "puppeteer",
        outside: "$PUPPETEER_CACHE_DIR|~/.cache/puppeteer",
        variables: "PUPPETEER_EXECUTABLE_PATH",
        stores: "cache/puppeteer",
        ..NONE
    },
    Tool {
        name: "cypress",
        words: "cypress",
        cache: "$CYPRESS_CACHE_FOLDER|%cache/Cypress",
        variables: "CYPRESS_RUN_BINARY",
        stores: "cache/Cypress",
        ..NONE
    },
    Tool {
        name: "selenium",
        words: "selenium",
        cache: "$SE_CACHE_PATH|~/.cache/selenium",
        stores: "cache/selenium",
        ..NONE
    },
    Tool { name: "karma", variables: "CHROME_BIN CHROMIUM_BIN", ..NONE },
];
