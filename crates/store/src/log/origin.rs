//! Where an unlisted command came from. This is for the person, and never reaches the gate.

use super::Log;
use serde_json::Value;
use std::os::unix::fs::FileExt;

/// A shorter line turns up in output by chance.
const SHORTEST: usize = 6;

impl Log {
    /// The first call whose output holds `command`, within the log's last `window` bytes.
    pub fn first_seen(&self, command: &str, window: u64) -> Option<u64> {
        let command = Some(command.trim()).filter(|command| command.len() >= SHORTEST)?;
        let length = self.file.metadata().ok()?.len();
        let mut tail = vec![0; length.min(window) as usize];
        self.file.read_exact_at(&mut tail, length.saturating_sub(window)).ok()?;

        let quoted = serde_json::to_string(command).ok()?;
        let wanted = memchr::memmem::Finder::new(quoted.get(1..quoted.len() - 1)?);
        let result = memchr::memmem::Finder::new(r#","event":"result","#);
        let mut rest = &tail[..];
        while let Some(at) = wanted.find(rest) {
            let start = memchr::memrchr(b'\n', &rest[..at]).map_or(0, |end| end + 1);
            let end = at + memchr::memchr(b'\n', &rest[at..])?;
            let line = &rest[start..end];
            rest = &rest[end..];
            let Some(entry) =
                result.find(line).and_then(|_| serde_json::from_slice::<Value>(line).ok())
            else {
                continue;
            };
            let mut outputs =
                ["stdout", "stderr", "text"].into_iter().filter_map(|key| entry[key].as_str());
            if outputs.any(|output| output.contains(command)) {
                return entry["call"].as_u64();
            }
        }
        None
    }
}
