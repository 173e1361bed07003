//! Recognising secrets: to mask them in output, and to notice them in a change.

mod detect;
mod forms;
mod mask;
mod names;
mod redact;
mod settings;
mod shapes;
mod stand_ins;
mod values;

pub use detect::{Detector, Fingerprints};
pub use forms::spellings;
pub use mask::{MASK, MaskStream, Masker};
pub(crate) use names::among;
pub use redact::redact;
pub use settings::sets_credential;
pub use values::env_values;

/// Whether a secret starts at some place in the bytes read so far.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Probe {
    No,
    /// Only more bytes can tell.
    Maybe,
    /// It is this long.
    Yes(usize),
}

/// Whether more bytes may follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Input {
    Open,
    Ended,
}

/// A set of 16-bit keys. One look-up a byte rules out nearly every position.
#[derive(Clone)]
struct Sieve([u64; 1024]);

impl Sieve {
    const EMPTY: Self = Self([0; 1024]);

    const fn insert(&mut self, key: u16) {
        self.0[key as usize / 64] |= 1 << (key % 64);
    }

    #[inline]
    fn holds(&self, key: u16) -> bool {
        self.0[usize::from(key) / 64] >> (key % 64) & 1 == 1
    }
}

#[inline]
const fn pair(first: u8, second: u8) -> u16 {
    u16::from_le_bytes([first, second])
}
