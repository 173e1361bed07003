//! Remote jobs on a real cluster. Only `scripts/test-cluster` runs these.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod fleets;
mod pods;
mod refusals;
#[allow(dead_code, reason = "these tests use a part of it")]
#[path = "../agent/server.rs"]
mod server;
mod site;
#[path = "../world/mod.rs"]
mod world;
