//! The one way of every call: each entrance gets the same verdicts, masking and log.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod entrances;
mod file_tools;
mod robustness;
#[path = "../remote/runner.rs"]
#[allow(dead_code, reason = "the remote tests use the rest")]
mod runner;
#[path = "../world/mod.rs"]
mod world;
