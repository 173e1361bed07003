//! Remote execution in which neither end trusts the other: the runner, and the executor that sends
//! it a job's calls. Internal to Pinion. The protocol is in `docs/remote.md`.

mod audit;
mod client;
pub mod envelope;
mod fault;
mod key;
pub mod reply;
pub mod runner;
pub mod tree;
pub mod wire;

pub use audit::verify_log;
pub use client::{check, open, start};
pub use fault::Fault;
pub use key::{PublicKey, SigningKey};

use pinion_error::Error;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Nothing here panics, so a poisoned lock still guards sound data.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

/// 128 random bits, for a nonce or a name that cannot be guessed.
fn random() -> std::io::Result<String> {
    let mut bytes = [0; 16];
    rustix::rand::getrandom(&mut bytes[..], rustix::rand::GetRandomFlags::empty())?;
    Ok(hex(&bytes))
}

/// Names the step that an error belongs to.
fn failed<E: std::fmt::Display>(step: &str) -> impl Fn(E) -> Error {
    move |cause| Error::new(format!("could not {step}: {cause}"))
}
