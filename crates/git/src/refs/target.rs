//! What a ref holds.

use crate::id::ObjectId;
use std::collections::BTreeMap;

/// Git's names are paths in one of its formats, so they are no longer than a path.
pub const MAX_NAME_BYTES: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Object(ObjectId),
    Symbolic(Vec<u8>),
}

/// By full name.
pub type Refs = BTreeMap<Vec<u8>, Target>;
pub type Updates = BTreeMap<Vec<u8>, ObjectId>;
