//! What a person watches jobs with: `jobs`, `log --follow` and the screen.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod answering;
#[path = "../clients_support/mod.rs"]
mod clients_support;
mod listing;
mod picture;
mod reviewing;
mod screen;
#[path = "../site/mod.rs"]
mod site;
mod snapshots;
mod terminal;
mod tmux;
#[path = "../world/mod.rs"]
mod world;

const OPEN: &str = "[files]\nwrite = ['src']\n[shell]\nunlisted = 'contain'\n";

/// It has the shape of a token, so it is masked wherever it turns up.
fn decoy_token() -> String {
    format!("ghp_{}", "a1".repeat(18))
}
