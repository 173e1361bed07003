//! What a client's settings can name in its cell.

/// Pinion's own program.
pub const PINION: &str = "/run/pinion/pinion";
