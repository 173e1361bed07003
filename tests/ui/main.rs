//! What a person watches jobs with: `jobs`, `log --follow` and the screen.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod listing;
#[path = "../world/mod.rs"]
mod world;

const OPEN: &str = "[files]\nwrite = ['src']\n[shell]\nunlisted = 'contain'\n";

/// It has the shape of a token, so it is masked wherever it turns up.
fn decoy_token() -> String {
    format!("ghp_{}", "a1".repeat(18))
}
