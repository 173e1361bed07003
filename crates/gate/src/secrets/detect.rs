//! Noticing a secret in a file, in a process that was never given the value.

use super::forms::{Form, forms, url_alphabet};
use super::{Masker, Sieve, shapes};
use crate::plan::Version;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::collections::BTreeSet;

/// A shorter value is in nearly every file by chance.
const ANCHOR: usize = 6;

/// Salted hashes of secrets. They show a value's length and allow guesses to be tested, so they
/// belong in private state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fingerprints {
    version: Version,
    prints: BTreeSet<Fingerprint>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Fingerprint {
    /// Sixteen bits drawn from the first bytes, so that few places need hashing.
    tag: u16,
    length: usize,
    salt: Vec<u8>,
    hash: [u8; 16],
}

#[inline]
fn tag(bytes: &[u8]) -> u16 {
    let mut word = [0; 8];
    word[..ANCHOR].copy_from_slice(&bytes[..ANCHOR]);
    (u64::from_le_bytes(word).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as u16
}

fn hash(salt: &[u8], bytes: &[u8]) -> [u8; 16] {
    let digest = Sha256::new().chain_update(salt).chain_update(bytes).finalize();
    std::array::from_fn(|index| digest[index])
}

impl Fingerprints {
    /// Adds a value and its encodings. `salt` should be random; one may serve for many values.
    pub fn add(&mut self, value: impl AsRef<[u8]>, salt: impl AsRef<[u8]>) {
        let salt = salt.as_ref();
        for form in forms(value.as_ref()).iter().filter(|form| form.bytes().len() >= ANCHOR) {
            let mut spellings = vec![form.bytes().to_vec()];
            if let Form::Base64(bytes) = form {
                spellings.push(bytes.iter().copied().map(url_alphabet).collect());
            }
            self.prints.extend(spellings.iter().map(|bytes| Fingerprint {
                tag: tag(bytes),
                length: bytes.len(),
                salt: salt.to_vec(),
                hash: hash(salt, bytes),
            }));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.prints.is_empty()
    }
}

/// Finds fingerprinted values and well-known token shapes.
#[derive(Clone, Default)]
pub struct Detector {
    /// Sorted by tag.
    prints: Vec<Fingerprint>,
    tags: Option<Box<Sieve>>,
}

impl Detector {
    pub fn new(fingerprints: Fingerprints) -> Self {
        let prints: Vec<Fingerprint> = fingerprints.prints.into_iter().collect();
        let mut tags = None;
        for print in &prints {
            tags.get_or_insert_with(|| Box::new(Sieve::EMPTY)).insert(print.tag);
        }
        Self { prints, tags }
    }

    pub fn found_in(&self, content: &[u8]) -> bool {
        shapes::bodies(content).next().is_some() || !self.known_in(content).is_empty()
    }

    /// Whether `new` holds a secret that `old` did not: editing near a test key is no leak.
    pub fn newly_in(&self, old: &[u8], new: &[u8]) -> bool {
        let shaped: BTreeSet<&[u8]> = shapes::bodies(new).collect();
        let known = self.known_in(new);
        (!shaped.is_empty() && !shaped.is_subset(&shapes::bodies(old).collect()))
            || (!known.is_empty() && !known.is_subset(&self.known_in(old)))
    }

    /// Masks the secrets that `content` holds, in any one line of it.
    #[doc(hidden)]
    pub fn masker_for(&self, content: &[u8]) -> Masker {
        let mut values = Vec::new();
        self.each_known(content, |_, value| values.push(value.to_vec()));
        let shaped = Masker::new([]).spans(content).into_iter();
        let lines = shaped.flat_map(|span| content[span].split(|&byte| byte == b'\n'));
        values.extend(lines.filter(|line| line.trim_ascii().len() >= ANCHOR).map(<[u8]>::to_vec));
        Masker::new(values)
    }

    fn known_in(&self, content: &[u8]) -> BTreeSet<&Fingerprint> {
        let mut found = BTreeSet::new();
        self.each_known(content, |print, _| _ = found.insert(print));
        found
    }

    fn each_known<'a>(&'a self, content: &[u8], mut found: impl FnMut(&'a Fingerprint, &[u8])) {
        let Some(tags) = &self.tags else { return };
        // The second pass finds base64 that was wrapped into lines.
        let joined: Vec<u8> = content.iter().copied().filter(|b| !b"\r\n".contains(b)).collect();
        for data in [content, &joined] {
            let tagged = data.windows(ANCHOR).map(tag).enumerate();
            for (at, tag) in tagged.filter(|&(_, tag)| tags.holds(tag)) {
                let from = self.prints.partition_point(|print| print.tag < tag);
                for print in self.prints[from..].iter().take_while(|print| print.tag == tag) {
                    let bytes = data[at..].get(..print.length);
                    if let Some(bytes) = bytes.filter(|it| hash(&print.salt, it) == print.hash) {
                        found(print, bytes);
                    }
                }
            }
        }
    }
}

impl std::fmt::Debug for Detector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Detector").finish_non_exhaustive()
    }
}
