//! Output kept within a bound: its head and its tail.

use super::recent::Recent;
use std::collections::VecDeque;
use std::sync::Weak;

pub struct Capture {
    limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: u64,
    /// What has come since it was last taken, if a caller listens to it.
    pub(super) unsent: Option<Vec<u8>>,
    /// Why the caller's own stream did not take all of it.
    pub(super) lost: Option<rustix::io::Errno>,
    pub(super) recent: Weak<Recent>,
}

impl Capture {
    pub fn new(limit: u64) -> Self {
        Self {
            limit: limit as usize,
            head: Vec::new(),
            tail: VecDeque::new(),
            total: 0,
            unsent: None,
            lost: None,
            recent: Weak::new(),
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        self.unsent.iter_mut().for_each(|unsent| unsent.extend(bytes));
        self.recent.upgrade().inspect(|recent| recent.push(bytes));
        let half = self.limit / 2;
        let (head, rest) = bytes.split_at(bytes.len().min(self.limit - half - self.head.len()));
        self.head.extend(head);
        let rest = &rest[rest.len().saturating_sub(half)..];
        self.tail.drain(..(self.tail.len() + rest.len()).saturating_sub(half));
        self.tail.extend(rest);
    }

    /// The text so far, and whether its middle was cut. The capture starts afresh.
    pub fn take(&mut self) -> (String, bool) {
        let fresh = Self { recent: self.recent.clone(), ..Self::new(self.limit as u64) };
        let Self { limit, mut head, tail, total, .. } = std::mem::replace(self, fresh);
        if total <= limit as u64 {
            head.extend(tail);
            return (String::from_utf8_lossy(&head).into(), false);
        }
        let tail = Vec::from(tail);
        let (head, tail) = (String::from_utf8_lossy(&head), String::from_utf8_lossy(&tail));
        // The note counts towards the limit, unless the limit is too small to share.
        let note = format!("\n[{total} bytes in all; the middle was cut by limits.output_bytes]\n");
        let half = if limit >= 4 * note.len() { (limit - note.len()) / 2 } else { limit / 2 };
        let head =
            head[..head.floor_char_boundary(half)].trim_end_matches(char::REPLACEMENT_CHARACTER);
        let tail = &tail[tail.ceil_char_boundary(tail.len().saturating_sub(half))..];
        ([head, &note, tail.trim_start_matches(char::REPLACEMENT_CHARACTER)].concat(), true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_at_the_limit_is_whole() {
        let mut capture = Capture::new(5);
        "abéd".as_bytes().chunks(1).for_each(|byte| capture.push(byte));
        assert_eq!(capture.take(), ("abéd".into(), false));
        assert_eq!(capture.take(), (String::new(), false));
    }

    #[test]
    fn longer_output_keeps_its_ends_within_the_limit() {
        let mut capture = Capture::new(1001);
        format!("first{}last", "é".repeat(5000))
            .as_bytes()
            .chunks(333)
            .for_each(|part| capture.push(part));
        let (text, cut) = capture.take();
        assert!(cut && text.len() <= 1001 && !text.contains(char::REPLACEMENT_CHARACTER));
        assert!(
            text.starts_with("firsté") && text.ends_with("élast") && text.contains("10009 bytes")
        );
    }
}
