//! The crate on real folders. The job is a copy of the project, so no sandbox is needed.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod bench;
mod classes;
mod faults;
mod host_effects;
mod landing;
mod moves;
mod patch;
mod stored;
