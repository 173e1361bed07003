//! Remote execution in which neither end trusts the other: the runner, and the executor that sends
//! it a job's calls. Internal to Pinion. The protocol is in `docs/remote.md`.

mod audit;
mod client;
pub mod envelope;
mod fault;
mod image;
mod key;
pub mod kubernetes;
mod outgoing;
mod peer;
pub mod reply;
pub mod runner;
pub mod tree;
pub mod wire;

pub use audit::verify_log;
pub use client::{check, open, start};
pub use fault::Fault;
pub use image::add_pinion;
pub use key::{PublicKey, SigningKey};

/// The person's side of a remote job.
#[derive(Clone, Copy)]
pub struct Observer {
    pub warn: fn(&str),
    /// Takes a line about a start that is slow.
    pub progress: fn(&str),
    /// Whether the person has asked for the end.
    pub interrupted: fn() -> bool,
}
