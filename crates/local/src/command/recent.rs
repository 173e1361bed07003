//! The last output of each running command, for a person who watches from another process.

use pinion_fs::locked;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, Weak};

const KEPT_BYTES: usize = 16 << 10;

/// Of one command: both streams, in the order of arrival.
#[derive(Default)]
pub struct Recent(Mutex<VecDeque<u8>>);

impl Recent {
    pub fn push(&self, bytes: &[u8]) {
        let (mut kept, bytes) = (locked(&self.0), &bytes[bytes.len().saturating_sub(KEPT_BYTES)..]);
        let excess = (kept.len() + bytes.len()).saturating_sub(KEPT_BYTES);
        kept.drain(..excess);
        kept.extend(bytes);
    }
}

/// By call number. An entry lapses with its command.
#[derive(Default)]
pub struct RecentOutputs(Mutex<BTreeMap<u64, Weak<Recent>>>);

impl RecentOutputs {
    pub fn add(&self, call: u64, recent: &Arc<Recent>) {
        let mut all = locked(&self.0);
        all.retain(|_, recent| recent.strong_count() > 0);
        all.insert(call, Arc::downgrade(recent));
    }

    pub fn get(&self, call: u64) -> Option<Vec<u8>> {
        let recent = locked(&self.0).get(&call)?.upgrade()?;
        Some(locked(&recent.0).iter().copied().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_of_the_output_is_kept_while_the_command_runs() {
        let (all, recent) = (RecentOutputs::default(), Arc::default());
        all.add(7, &recent);
        for bytes in [&b"first"[..], &[b'x'; KEPT_BYTES + 1], b"last"] {
            recent.push(bytes);
        }
        let kept = all.get(7).unwrap();
        assert!(kept.len() == KEPT_BYTES && kept.starts_with(b"x") && kept.ends_with(b"xlast"));
        drop(recent);
        assert_eq!(all.get(7), None);
    }
}
