//! A change line by line. All text here is raw: whoever prints it escapes it.

use crate::change::Change;
use crate::changes::Changes;
use crate::error::Error;
use crate::node::{Node, same_content, size};
use crate::tree::Tree;
use pinion_gate::ProjectPath;
use pinion_gate::hidden::holds_credentials;
use similar::{Algorithm, DiffTag};
use std::ops::Range;
use std::time::{Duration, Instant};

/// A larger file is treated as binary, so that it is never held in memory.
const MAX_TEXT_BYTES: u64 = 8 << 20;
const CONTEXT_LINES: usize = 3;
/// After this the comparison settles for hunks that are right but not the shortest.
const DIFF_TIME: Duration = Duration::from_secs(2);

pub struct Detail {
    /// The old and the new mode, where one exists and is a file's or a folder's.
    pub modes: (Option<u32>, Option<u32>),
    /// Where the old and the new side lead, if they are links.
    pub links: (Option<Vec<u8>>, Option<Vec<u8>>),
    pub content: Shown,
}

pub enum Shown {
    Hunks(Vec<Hunk>),
    /// Binary, too large or unreadable, with its old and new size.
    Sizes(u64, u64),
    /// A diff ends up in CI logs and pasted into chats.
    Secret,
    Folder,
}

pub struct Hunk {
    /// `@@ -1,3 +1,4 @@`
    pub header: String,
    pub lines: Vec<Line>,
}

pub struct Line {
    /// A space, `-` or `+`.
    pub sign: char,
    /// With its line feed, unless the file ends without one.
    pub text: Vec<u8>,
}

impl Changes {
    /// `None` for a change that was not read because it does not land.
    /// A hidden file of the project is shown as if it were empty.
    pub fn detail(&self, change: &Change) -> Result<Option<Detail>, Error> {
        let path = &change.path;
        let Some(delta) = self.found.deltas.get(path) else { return Ok(None) };
        let old = if self.hidden.contains(path) { &None } else { &delta.old };
        let (old, new) = (old.as_ref(), delta.new.as_ref());
        let file = |node: &&Node| matches!(node, Node::File { .. });
        let (old_file, new_file) = (old.filter(file), new.filter(file));
        let content = if delta.only_folders() {
            Shown::Folder
        } else if self.holds_secret(path) {
            Shown::Secret
        } else if same_content(old_file, new_file) {
            Shown::Hunks(Vec::new())
        } else {
            match (text(&self.project, path, old_file)?, text(&self.job, path, new_file)?) {
                // It may still hold the secret for which the project's version was hidden.
                (_, Some(new)) if self.hidden.contains(path) && holds_credentials(&new) => {
                    Shown::Secret
                }
                (Some(old), Some(new)) => Shown::Hunks(self.masked_hunks(&old, &new)),
                _ => Shown::Sizes(size(old_file), size(new_file)),
            }
        };
        let mode = |node| match node {
            Some(&Node::File { mode, .. }) => Some(mode),
            Some(&Node::Folder { mode }) if delta.only_folders() => Some(mode),
            _ => None,
        };
        let link = |node: Option<&Node>| match node {
            Some(Node::Link { target }) => {
                Some(self.detector.masker_for(target).mask(target).into())
            }
            _ => None,
        };
        Ok(Some(Detail { modes: (mode(old), mode(new)), links: (link(old), link(new)), content }))
    }

    /// Only what the project had is masked, so a job cannot make its own lines unreadable.
    fn masked_hunks(&self, old: &[u8], new: &[u8]) -> Vec<Hunk> {
        let mut hunks = hunks(old, new);
        if self.detector.found_in(old) {
            let masker = self.detector.masker_for(old);
            for line in hunks.iter_mut().flat_map(|hunk| &mut hunk.lines) {
                line.text = masker.mask(&line.text).into();
            }
        }
        hunks
    }
}

/// One side as git sees it, unless it is binary, too large, or no longer what was hashed.
pub(crate) fn text(
    tree: &Tree,
    path: &ProjectPath,
    node: Option<&Node>,
) -> Result<Option<Vec<u8>>, Error> {
    Ok(match node {
        Some(Node::File { size, .. }) if *size > MAX_TEXT_BYTES => None,
        // As for git, a zero byte further on does not hide a whole script from its reader.
        Some(node @ Node::File { .. }) => tree
            .content(path, node)?
            .filter(|bytes| !bytes.iter().take(8000).any(|&byte| byte == 0)),
        Some(Node::Link { target }) => Some(target.clone()),
        _ => Some(Vec::new()),
    })
}

pub(crate) fn hunks(old: &[u8], new: &[u8]) -> Vec<Hunk> {
    let old: Vec<&[u8]> = old.split_inclusive(|&byte| byte == b'\n').collect();
    let new: Vec<&[u8]> = new.split_inclusive(|&byte| byte == b'\n').collect();
    let deadline = Instant::now().checked_add(DIFF_TIME);
    let edits = similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline);
    let mut hunks = Vec::new();
    // Lines that earlier hunks added, less those that they removed.
    let mut shift = 0isize;
    for group in similar::group_diff_ops(edits, CONTEXT_LINES) {
        let mut lines = Vec::new();
        let mut push = |sign, side: &[&[u8]], range: Range<usize>| {
            let texts = side.get(range).unwrap_or_default();
            lines.extend(texts.iter().map(|text| Line { sign, text: text.to_vec() }));
        };
        let (mut old_count, mut new_count, mut start) = (0, 0, None);
        for (tag, from, to) in group.iter().map(similar::DiffOp::as_tag_tuple) {
            start = start.or((!from.is_empty()).then_some(from.start));
            (old_count, new_count) = (old_count + from.len(), new_count + to.len());
            if tag == DiffTag::Equal {
                push(' ', &old, from);
            } else {
                push('-', &old, from);
                push('+', &new, to);
            }
        }
        let start: usize = start.unwrap_or(0);
        let span = |start: usize, count| format!("{},{count}", start + usize::from(count > 0));
        let (from, to) =
            (span(start, old_count), span(start.saturating_add_signed(shift), new_count));
        shift += new_count.cast_signed() - old_count.cast_signed();
        hunks.push(Hunk { header: format!("@@ -{from} +{to} @@"), lines });
    }
    hunks
}
