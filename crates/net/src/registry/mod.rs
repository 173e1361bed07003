//! Package registries: only reads in the shape of their protocols, and only releases old enough.

mod age;
mod cargo;
mod fetch;
mod go;
mod kinds;
mod notes;
mod npm;
mod protocol;
mod pypi;
mod source;
mod visit;

pub use kinds::protocol_of;
pub(crate) use kinds::settings;
pub(crate) use notes::Notes;
pub use protocol::{Offer, Page, Protocol, Read, Release, Settings};
pub(crate) use source::{Source, Visit};

#[cfg(test)]
mod tests;
