//! Merging two edits of one text, line by line, as `git merge-file` does.

use gix_imara_diff::{Algorithm, Diff, InternedInput};
use std::ops::Range;

const OPENING: &[u8] = b"<<<<<<< the job (pinion sync)";
const DIVIDER: &[u8] = b"=======";
const CLOSING: &[u8] = b">>>>>>> the project (pinion sync)";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Merged {
    Clean(Vec<u8>),
    /// With both sides of each overlap between conflict markers.
    Overlap(Vec<u8>),
}

/// Edits overlap if they differ and no unchanged line lies between them. `None` for a binary file.
pub fn merge_text(base: &[u8], job: &[u8], project: &[u8]) -> Option<Merged> {
    let ending: &[u8] = match lines(job).chain(lines(project)).next() {
        Some(line) if line.ends_with(b"\r\n") => b"\r\n",
        _ => b"\n",
    };
    let mut is_clean = true;
    let text = merge_with(base, job, project, |text, job, project| {
        is_clean = false;
        mark(text, job, project, ending);
    })?;
    Some(if is_clean { Merged::Clean(text) } else { Merged::Overlap(text) })
}

/// The same with the job's side of each overlap, as `git merge-file --ours` gives it.
pub(crate) fn merge_favouring_job(base: &[u8], job: &[u8], project: &[u8]) -> Option<Vec<u8>> {
    merge_with(base, job, project, |text, job, _| text.extend(job.concat()))
}

/// `resolve` adds an overlap to the text, from the job's lines and the project's.
fn merge_with(
    base: &[u8],
    job: &[u8],
    project: &[u8],
    mut resolve: impl FnMut(&mut Vec<u8>, &[&[u8]], &[&[u8]]),
) -> Option<Vec<u8>> {
    if ![base, job, project].into_iter().all(is_text) {
        return None;
    }
    let mut sides = [Side::new(base, job), Side::new(base, project)];
    let base: Vec<_> = lines(base).collect();
    let (mut text, mut copied) = (Vec::new(), 0);
    while let Some(start) = sides.iter().filter_map(Side::next_start).min() {
        text.extend(base[copied..start].concat());
        let before = sides.each_ref().map(|side| (side.edits.len(), side.place_of(start)));
        copied = start;
        while let Some(end) = sides.iter_mut().find_map(|side| side.take_edit_up_to(copied)) {
            copied = copied.max(end);
        }
        let [job, project] = [0, 1].map(|index| {
            let (side, (edits, from)) = (&sides[index], before[index]);
            (side.edits.len() < edits).then(|| &side.lines[from..side.place_of(copied)])
        });
        match (job, project) {
            (Some(job), Some(project)) if job != project => resolve(&mut text, job, project),
            _ => text.extend(job.or(project).unwrap_or_default().concat()),
        }
    }
    text.extend(base[copied..].concat());
    Some(text)
}

/// How many lines of `text` open or close an overlap that [`merge_text`] marked.
pub(crate) fn count_markers(text: &[u8]) -> usize {
    lines(text).filter(|line| [OPENING, CLOSING].contains(&line.trim_ascii_end())).count()
}

/// As for git, a zero byte further on does not hide a whole script from its reader.
pub(crate) fn is_text(bytes: &[u8]) -> bool {
    !bytes.iter().take(8000).any(|&byte| byte == 0)
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}

/// One edited text, read from its start.
struct Side<'a> {
    lines: Vec<&'a [u8]>,
    /// The base's lines and those that replace them, for each edit still to come. The next is last.
    edits: Vec<(Range<usize>, Range<usize>)>,
    /// Where the last edit that was taken ends, in the base and in this text.
    passed: (usize, usize),
}

impl<'a> Side<'a> {
    fn new(base: &'a [u8], text: &'a [u8]) -> Self {
        let mut input = InternedInput::default();
        input.update_before(lines(base));
        input.update_after(lines(text));
        let mut diff = Diff::compute(Algorithm::Myers, &input);
        diff.postprocess_no_heuristic(&input);
        let wide = |range: Range<u32>| range.start as usize..range.end as usize;
        let mut edits: Vec<_> = diff.hunks().map(|it| (wide(it.before), wide(it.after))).collect();
        edits.reverse();
        Self { lines: lines(text).collect(), edits, passed: (0, 0) }
    }

    fn next_start(&self) -> Option<usize> {
        self.edits.last().map(|(old, _)| old.start)
    }

    /// Takes the next edit if it starts by the base's line `limit`, and gives its end there.
    fn take_edit_up_to(&mut self, limit: usize) -> Option<usize> {
        let (old, new) = self.edits.pop_if(|(old, _)| old.start <= limit)?;
        self.passed = (old.end, new.end);
        Some(old.end)
    }

    /// Where a line of the base is in this text. It must lie between the edits taken and the rest.
    fn place_of(&self, line: usize) -> usize {
        self.passed.1 + (line - self.passed.0)
    }
}

/// The lines that both sides start or end with stay outside the markers.
fn mark(text: &mut Vec<u8>, job: &[&[u8]], project: &[&[u8]], ending: &[u8]) {
    let head = job.iter().zip(project).take_while(|(a, b)| a == b).count();
    text.extend(job[..head].concat());
    let (job, project) = (&job[head..], &project[head..]);
    let tail = job.iter().rev().zip(project.iter().rev()).take_while(|(a, b)| a == b).count();
    for (marker, side) in [(OPENING, job), (DIVIDER, project)] {
        text.extend([marker, ending, &side[..side.len() - tail].concat()].concat());
        if !text.ends_with(b"\n") {
            text.extend(ending);
        }
    }
    text.extend([CLOSING, ending, &job[job.len() - tail..].concat()].concat());
}
