//! Remote execution in which neither end trusts the other: the runner, and the executor that sends
//! it a job's calls. Internal to Pinion. The protocol is in `docs/remote.md`.

mod audit;
mod client;
pub mod envelope;
mod fault;
mod key;
mod outgoing;
pub mod reply;
pub mod runner;
pub mod tree;
pub mod wire;

pub use audit::verify_log;
pub use client::{check, open, start};
pub use fault::Fault;
pub use key::{PublicKey, SigningKey};
