//! Digests and random names, in lower-case hexadecimal.

use rustix::rand::{GetRandomFlags, getrandom};
use sha2::{Digest, Sha256};
use std::io;

pub fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

pub fn sha256(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

/// The kernel fills a request of up to 256 `bytes` at once.
pub fn random_hex(bytes: u8) -> io::Result<String> {
    let mut random = vec![0; bytes.into()];
    getrandom(&mut random[..], GetRandomFlags::empty())?;
    Ok(hex(&random))
}
