//! The state folder: pins, the record of each job, and its log. Nothing here runs a program.
//!
//! Internal to Pinion: the interface may change in any release.

mod answer;
mod lock;
pub mod log;
pub mod moved;
pub mod pins;
pub mod plan_file;
mod reason;
mod record;
mod site;
pub mod state_folder;
pub mod trash;
mod version;

pub use answer::{Answer, Status};
pub use lock::{JobLock, wait_a_moment};
pub use pinion_sandbox::Level;
pub use reason::{ReasonCode, RemoteReason};
pub use record::{Approved, NewJob, Record};
pub use site::Site;
