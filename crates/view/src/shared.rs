//! The bases in the state folder, which jobs share. A base is a few layers of the project's files,
//! and one of its git state.

mod cache;
mod delta;
mod family;
pub mod files;
pub mod git;
mod layer;
mod progress;

pub use cache::{folder, remove_unused_bases};
pub use family::Family;
pub use layer::Layer;
