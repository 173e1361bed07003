//! `write_file` and `edit_file`. The agent knows a file only as masked, so neither may lose a
//! masked value by accident, show one, or tell anything about one.

use super::{Files, Problem, failed};
use crate::Answer;
use memchr::memmem;
use pinion_gate::secrets::MASK;
use pinion_gate::{Access, ProjectPath};
use rustix::fs::OFlags;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;

const MAX_EDIT_BYTES: u64 = 64 << 20;

impl Files<'_> {
    pub fn write(&self, path: &ProjectPath, text: &str) -> Result<Answer, Problem> {
        let path = self.follow(path, Access::Write)?;
        if self.writes_mask_back(&path, text) {
            return Err(Problem::Failed(
                "secret",
                format!(
                    "{path} holds a secret that reads as {MASK}, and this text would replace it with that word; use edit_file on the text around it"
                ),
            ));
        }
        self.workspace.note_overwrite(&path);
        let write = || {
            self.make_folder(&path.parent().unwrap_or_default())?;
            replace(&self.open_file(&path, OFlags::WRONLY | OFlags::CREATE)?, text.as_bytes())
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

    pub fn edit(&self, path: &ProjectPath, old: &str, new: &str) -> Result<Answer, Problem> {
        let path = self.follow(path, Access::Write)?;
        let mut content = self.content(&path).map_err(failed(&path))?;
        if content.len() as u64 > MAX_EDIT_BYTES {
            return Err(Problem::Failed(
                "too-large",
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
                false => "read the file again",
            };
            return Err(Problem::Failed(
                "no-match",
                format!("`old` does not occur in {path}; {help}"),
            ));
        };
        if at != last {
            return Err(Problem::Failed(
                "many-matches",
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
                "secret",
                format!(
                    "this edit would unmask a secret in {path}; leave the text that touches {MASK} as it is"
                ),
            ));
        }
        self.open_file(&path, OFlags::WRONLY)
            .and_then(|file| replace(&file, &content))
            .map_err(failed(&path))?;
        Ok(Answer::text(format!("edited {path}")))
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

/// Writing before cutting keeps a full disk from emptying the file.
fn replace(file: &File, content: &[u8]) -> io::Result<()> {
    file.write_all_at(content, 0)?;
    file.set_len(content.len() as u64)
}
