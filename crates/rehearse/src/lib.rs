//! Tests in decoy surroundings: canaries for a plan, and `probe` for a command. Internal to Pinion.

pub mod canary;
pub mod probe;
