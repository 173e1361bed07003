//! `write_file` and `edit_file`. The agent knows a file only as masked, so neither may lose a
//! masked value by accident, show one, or tell anything about one.

use super::{Files, failed};
use memchr::memmem;
use pinion_gate::secrets::MASK;
use pinion_gate::{Access, ProjectPath};
use pinion_job::Problem;
use pinion_store::Answer;
use pinion_store::ReasonCode;
use rustix::fs::{AtFlags, OFlags};
use std::char::REPLACEMENT_CHARACTER;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;

const MAX_EDIT_BYTES: u64 = 64 << 20;

impl Files<'_> {
    pub fn write(&self, path: &ProjectPath, text: &str) -> Result<Answer, Problem> {
        let path = self.follow(path, Access::Write)?;
        if self.writes_mask_back(&path, text) {
            return Err(Problem::Failed(
                ReasonCode::Secret,
                format!(
                    "{path} holds a secret that reads as {MASK}, and this text would replace it with that word; use edit_file on the text around it"
                ),
            ));
        }
        if self.writes_replacement_back(&path, text) {
            return Err(Problem::Failed(
                ReasonCode::NotUtf8,
                format!(
                    "{path} is not UTF-8, and this text would replace the bytes that read as {REPLACEMENT_CHARACTER} with that character; use edit_file on the text around them"
                ),
            ));
        }
        self.workspace.note_overwrite(&path);
        let write = || {
            self.make_folder(&path.parent().unwrap_or_default())?;
            self.replace(&path, text.as_bytes())
        };
        write().map_err(failed(&path))?;
        Ok(Answer::text(format!("wrote {} bytes to {path}", text.len())))
    }

    /// Whether `text` has a mask that the file lacks, while the file has something to mask.
    fn writes_mask_back(&self, path: &ProjectPath, text: &str) -> bool {
        let masks = |bytes: &[u8]| memmem::find_iter(bytes, MASK).count();
        let written = masks(text.as_bytes());
        written > 0
            && self.content(path).is_ok_and(|present| {
                written > masks(&present) && !self.masker.spans(&present).is_empty()
            })
    }

    fn writes_replacement_back(&self, path: &ProjectPath, text: &str) -> bool {
        // A character that the limit has cut in two is no fault of the file's.
        let is_faulty = |bytes: &[u8]| {
            str::from_utf8(bytes).is_err_and(|error| {
                error.error_len().is_some() || bytes.len() as u64 <= MAX_EDIT_BYTES
            })
        };
        text.contains(REPLACEMENT_CHARACTER) && self.content(path).is_ok_and(|it| is_faulty(&it))
    }

    pub fn edit(&self, path: &ProjectPath, old: &str, new: &str) -> Result<Answer, Problem> {
        let path = self.follow(path, Access::Write)?;
        let mut content = self.content(&path).map_err(failed(&path))?;
        if content.len() as u64 > MAX_EDIT_BYTES {
            return Err(Problem::Failed(
                ReasonCode::TooLarge,
                format!("{path} is over 64 MiB; change it with a command"),
            ));
        }
        // Models write line feeds, whatever the file has.
        let feeds = memchr::memchr_iter(b'\n', &content).count();
        let all_crlf = feeds > 0 && memmem::find_iter(&content, b"\r\n").count() == feeds;
        let spell = |text: &str| {
            if all_crlf && !text.contains('\r') { text.replace('\n', "\r\n") } else { text.into() }
        };
        let (old, new) = (spell(old), spell(new));
        let secrets = self.masker.spans(&content);
        let Some((at, last)) = first_and_last(&content, &secrets, old.as_bytes()) else {
            let help = match old.contains(MASK) {
                true => "masked text cannot be matched, so take only what is beside it",
                false if old.contains(REPLACEMENT_CHARACTER) => {
                    "bytes that are not UTF-8 cannot be matched, so take only what is beside them"
                }
                false => "read the file again",
            };
            return Err(Problem::Failed(
                ReasonCode::NoMatch,
                format!("`old` does not occur in {path}; {help}"),
            ));
        };
        if at != last {
            return Err(Problem::Failed(
                ReasonCode::ManyMatches,
                format!("`old` occurs more than once in {path}; add lines around it"),
            ));
        }
        content.splice(at..at + old.len(), new.bytes());
        let moved = |secret: &Range<usize>| match secret.start < at + old.len() {
            true => secret.clone(),
            false => secret.start - old.len() + new.len()..secret.end - old.len() + new.len(),
        };
        // A token is known by its prefix, which is not masked itself.
        if !secrets.is_empty() && !covers(&self.masker.spans(&content), secrets.iter().map(moved)) {
            return Err(Problem::Failed(
                ReasonCode::Secret,
                format!(
                    "this edit would unmask a secret in {path}; leave the text that touches {MASK} as it is"
                ),
            ));
        }
        self.replace(&path, &content).map_err(failed(&path))?;
        Ok(Answer::text(format!("edited {path}")))
    }

    /// Writes a draft beside the file and renames it, so that a failure leaves the old content.
    fn replace(&self, path: &ProjectPath, content: &[u8]) -> io::Result<()> {
        // Opening it fails wherever writing in place would.
        let old = match self.open_file(path, OFlags::WRONLY) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            opened => Some(opened?.metadata()?),
        };
        let folder = path.parent().unwrap_or_default();
        let name = format!(".pinion-{}.new", pinion_fs::random_hex(4)?);
        let draft = folder.join(name.as_bytes()).ok_or(io::ErrorKind::InvalidFilename)?;
        let folder = self.open(&folder, OFlags::PATH)?;
        let mut file = self.open_file(&draft, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?;
        let mut finish = || {
            if let Some(old) = &old {
                // Only root has files of another owner in a job.
                let _ = std::os::unix::fs::fchown(&file, Some(old.uid()), Some(old.gid()));
                file.set_permissions(old.permissions())?;
            }
            file.write_all(content)?;
            Ok(rustix::fs::renameat(&folder, &name, &folder, path.name())?)
        };
        finish().inspect_err(|_| {
            let _ = rustix::fs::unlinkat(&folder, &name, AtFlags::empty());
        })
    }

    /// At most one byte over the limit.
    fn content(&self, path: &ProjectPath) -> io::Result<Vec<u8>> {
        let mut content = Vec::new();
        self.open_file(path, OFlags::RDONLY)?.take(MAX_EDIT_BYTES + 1).read_to_end(&mut content)?;
        Ok(content)
    }
}

/// Where `wanted` first and last occurs clear of all `secrets`.
fn first_and_last(
    content: &[u8],
    secrets: &[Range<usize>],
    wanted: &[u8],
) -> Option<(usize, usize)> {
    let starts = [0].into_iter().chain(secrets.iter().map(|secret| secret.end));
    let ends = secrets.iter().map(|secret| secret.start).chain([content.len()]);
    let gaps: Vec<_> = starts.zip(ends).map(|(start, end)| (start, &content[start..end])).collect();
    let first = gaps.iter().find_map(|(start, gap)| Some(start + memmem::find(gap, wanted)?));
    let last = gaps.iter().rev().find_map(|(start, gap)| Some(start + memmem::rfind(gap, wanted)?));
    first.zip(last)
}

/// Whether each secret lies within one of the sorted `spans`.
fn covers(spans: &[Range<usize>], mut secrets: impl Iterator<Item = Range<usize>>) -> bool {
    secrets.all(|secret| {
        let around = spans.get(spans.partition_point(|span| span.end < secret.end));
        around.is_some_and(|span| span.start <= secret.start)
    })
}
