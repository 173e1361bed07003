//! `log.jsonl`: one event a line, each holding the SHA-256 of the raw line before it.
//!
//! A chain cannot show that its own end was cut off, so `log.head` names the last line.

mod event;
mod origin;
mod read;
mod reader;
mod verify;

pub use event::{
    By, CallEvent, CellKind, Enforcement, Event, LimitsInForce, Matching, Medium, PermitEvent,
    PersonsStep, StopReason, Subject, VerifierStep, VerifierVerdict, ViewKind,
};
use pinion_error::{Context, Error};
use pinion_fs::{locked, sha256};
pub use read::{entries, event};
pub use reader::{Position, Reader};
pub use verify::{Flaw, verify};

use pinion_gate::secrets::Masker;
use rustix::fs::{FlockOperation, flock};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

const VERSION: u32 = 1;
pub const FILE: &str = "log.jsonl";
const HEAD: &str = "log.head";
/// A field of the first line that is written after the log's end was lost.
const AFTER_LOST_END: &str = "after_lost_end";
/// The head is padded to this, so that one write replaces it whole.
const HEAD_BYTES: usize = 256;
/// Longer strings are cut in the log. Every command line fits.
pub const MAX_TEXT: usize = 128 * 1024;

/// Where the log ends, and the job's running totals.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Head {
    pub lines: u64,
    pub calls: u64,
    pub running_ms: u64,
    bytes: u64,
    hash: String,
}

impl Head {
    pub fn of(dir: &Path) -> io::Result<Self> {
        Self::read(&File::open(dir.join(HEAD))?)
    }

    fn read(file: &File) -> io::Result<Self> {
        let mut bytes = [0; HEAD_BYTES];
        match file.read_at(&mut bytes, 0)? {
            // It is new, or a power cut has zeroed it.
            _ if bytes == [0; HEAD_BYTES] => Ok(Self::default()),
            length => Ok(serde_json::from_slice(&bytes[..length])?),
        }
    }

    fn write(&self, file: &File) -> io::Result<()> {
        let mut bytes = serde_json::to_vec(self)?;
        bytes.resize(HEAD_BYTES, b' ');
        file.write_all_at(&bytes, 0)
    }

    fn advance(&mut self, line: &[u8], is_call: bool) {
        self.lines += 1;
        self.calls += u64::from(is_call);
        self.bytes += line.len() as u64 + 1;
        self.hash = sha256(line);
    }
}

/// An open log. Any number of threads and processes may append.
pub struct Log {
    file: File,
    head: File,
    /// Also keeps threads apart, which `flock` on one descriptor does not.
    masker: Mutex<Masker>,
}

impl Log {
    pub fn open(dir: &Path) -> Result<Self, Error> {
        let open = |name, append| {
            let file = File::options()
                .read(true)
                .write(true)
                .append(append)
                .create(true)
                .open(dir.join(name));
            file.context(format_args!("open {}", dir.join(name).display()))
        };
        Ok(Self {
            file: open(FILE, true)?,
            head: open(HEAD, false)?,
            masker: Mutex::new(Masker::new([])),
        })
    }

    pub fn mask_with(&self, masker: Masker) {
        *locked(&self.masker) = masker;
    }

    /// Appends the event, masked. This is the only writer of a log.
    pub fn append(&self, event: &Event<'_>) -> Result<(), Error> {
        self.write(event).map(drop)
    }

    /// Appends a call, and returns its number.
    pub fn append_call(&self, call: CallEvent<'_>) -> Result<u64, Error> {
        self.write(&Event::Call(call)).map(|head| head.calls)
    }

    pub fn head(&self) -> Result<Head, Error> {
        self.exclusively(|| Head::read(&self.head).context("read the log"))
    }

    pub fn set_running_time(&self, total: Duration) -> Result<(), Error> {
        let running_ms = total.as_millis() as u64;
        let update = || Head { running_ms, ..Head::read(&self.head)? }.write(&self.head);
        self.exclusively(|| update().context("write the log"))
    }

    /// Runs `work` while nobody else, in any process, can append.
    pub(crate) fn exclusively<T>(
        &self,
        work: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let _threads = locked(&self.masker);
        rustix::io::retry_on_intr(|| flock(&self.file, FlockOperation::LockExclusive))
            .context("lock the log")?;
        let result = work();
        flock(&self.file, FlockOperation::Unlock).context("unlock the log")?;
        result
    }

    fn write(&self, event: &Event<'_>) -> Result<Head, Error> {
        let mut fields = serde_json::to_value(event).context("write the job's log")?;
        let name = fields["event"].take();
        let masker = locked(&self.masker).clone();
        scrub(&mut fields, &masker);
        self.exclusively(|| self.write_locked(&name, fields).context("write the job's log"))
    }

    fn write_locked(&self, event: &Value, fields: Value) -> io::Result<Head> {
        let (mut head, is_after_lost_end) = self.caught_up()?;
        let time = now().as_millis() as u64;
        let mut entry = json!({ "v": VERSION, "seq": head.lines + 1, "prev": head.hash, "time": time, "event": event });
        if is_after_lost_end {
            entry[AFTER_LOST_END] = true.into();
        }
        if event == "call" {
            entry["call"] = (head.calls + 1).into();
        }
        if let (Some(entry), Value::Object(fields)) = (entry.as_object_mut(), fields) {
            for (key, value) in fields.into_iter().filter(|(_, value)| !value.is_null()) {
                entry.entry(key).or_insert(value);
            }
        }
        let mut line = serde_json::to_vec(&entry)?;
        let before = head.bytes;
        head.advance(&line, event == "call");
        line.push(b'\n');
        if let Err(error) = (&self.file).write_all(&line).and_then(|()| head.write(&self.head)) {
            // A full disk must not leave half a line.
            self.file.set_len(before)?;
            return Err(error);
        }
        Ok(head)
    }

    /// The head, moved past what a killed writer or a power cut left beyond it, and whether the
    /// log's end was lost.
    fn caught_up(&self) -> io::Result<(Head, bool)> {
        let mut head = Head::read(&self.head)?;
        let status = rustix::fs::fstat(&self.file)?;
        if status.st_nlink == 0 {
            return Err(io::Error::other("it was removed"));
        }
        let mut length = status.st_size as u64;
        let mut is_lost = length < head.bytes;
        if length > head.bytes {
            let mut extra = vec![0; (length - head.bytes).min(64 << 20) as usize];
            self.file.read_exact_at(&mut extra, head.bytes)?;
            let known_lines = head.lines;
            for raw in extra.split_inclusive(|&byte| byte == b'\n') {
                match raw
                    .strip_suffix(b"\n")
                    .map(|line| (line, serde_json::from_slice::<Value>(line)))
                {
                    Some((line, Ok(entry))) if entry["prev"] == *head.hash => {
                        head.advance(line, entry["event"] == "call")
                    }
                    None if raw.starts_with(b"{\"v\"")
                        && head.bytes + raw.len() as u64 == length =>
                    {
                        length = head.bytes;
                        self.file.set_len(length)?;
                    }
                    // Someone edited the log. Leave the evidence for `verify`.
                    _ => break,
                }
            }
            // A killed writer leaves one line at most.
            is_lost = head.lines > known_lines + 1;
        }
        let mut last = [b'\n'];
        if length > 0 {
            self.file.read_exact_at(&mut last, length - 1)?;
        }
        if last != *b"\n" {
            (&self.file).write_all(b"\n")?;
            (length, is_lost) = (length + 1, true);
        }
        Ok((Head { bytes: length, ..head }, is_lost))
    }
}

fn scrub(value: &mut Value, masker: &Masker) {
    match value {
        Value::String(text) => {
            if let std::borrow::Cow::Owned(masked) = masker.mask_str(text) {
                *text = masked;
            }
            if text.len() > MAX_TEXT {
                let note = format!(
                    "[cut: {} bytes in all, sha256 {}]",
                    text.len(),
                    sha256(text.as_bytes())
                );
                text.truncate(text.floor_char_boundary(MAX_TEXT));
                text.push_str(&note);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| scrub(item, masker)),
        Value::Object(fields) => fields.values_mut().for_each(|field| scrub(field, masker)),
        _ => {}
    }
}

/// The time since 1970.
pub fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// This machine's name, as the log records it.
pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}
