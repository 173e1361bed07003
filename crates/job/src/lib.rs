//! Jobs: a frozen plan, a view of the project and a log, with the supervisor that serves calls on
//! them. Internal to Pinion.

mod answer;
mod caller;
pub mod cells;
mod changes;
mod command;
mod control;
mod desk;
mod door;
mod error;
mod executor;
mod judge;
mod later;
pub mod log;
pub mod probe;
mod record;
mod session;
mod supervisor;
pub mod toolbox;
mod tools;
mod trash;
mod verify;

pub use answer::{Answer, Status};
pub use caller::Caller;
pub use command::{Capture, Finished, capture};
pub use control::become_supervisor_if_asked;
pub use desk::{Away, Desk, Seat};
pub use error::Error;
pub use executor::{Attachment, Executor, Nudge, Proposal, Stdio};
pub use judge::{ClientUse, log_verdict};
pub use later::spawn_soon;
pub use pinion_sandbox::Level;
pub use record::{JobLock, NewJob, Record, Site};
pub use session::Session;
pub use supervisor::Supervisor;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Nothing here panics, so a poisoned lock still guards sound data.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Lower-case hexadecimal SHA-256.
pub fn sha256(bytes: &[u8]) -> String {
    use sha2::Digest;
    hex(&sha2::Sha256::digest(bytes))
}

fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

fn random_hex(bytes: usize) -> Result<String, Error> {
    use error::Context;
    let mut random = vec![0; bytes];
    rustix::rand::getrandom(&mut random[..], rustix::rand::GetRandomFlags::empty())
        .context("get random bytes")?;
    Ok(hex(&random))
}
