//! Two texts compared line by line.

use similar::{Algorithm, DiffTag};
use std::ops::Range;
use std::time::{Duration, Instant};

const CONTEXT_LINES: usize = 3;
/// After this the comparison settles for hunks that are right but not the shortest.
const DIFF_TIME: Duration = Duration::from_secs(2);

pub struct Hunk {
    /// `@@ -1,3 +1,4 @@`
    pub header: String,
    pub lines: Vec<Line>,
    pub splice: Splice,
}

/// The lines of the old text that a hunk covers, and those of the new text that replace them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Splice {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

pub struct Line {
    /// A space, `-` or `+`.
    pub sign: char,
    /// With its line feed, unless the file ends without one.
    pub text: Vec<u8>,
}

pub fn hunks(old: &[u8], new: &[u8]) -> Vec<Hunk> {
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
        let new_start = start.saturating_add_signed(shift);
        let (from, to) = (span(start, old_count), span(new_start, new_count));
        let splice =
            Splice { old: start..start + old_count, new: new_start..new_start + new_count };
        shift += new_count.cast_signed() - old_count.cast_signed();
        hunks.push(Hunk { header: format!("@@ -{from} +{to} @@"), lines, splice });
    }
    hunks
}
