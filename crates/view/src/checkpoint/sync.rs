//! Works out the checkpoint that puts a job's files on the project as it is now.

use super::bases::{Bases, Known, Resolved};
use super::content::{Content, FileVersion, Source};
use super::state::{Leaf, Node, State, Transition};
use crate::notes::{Kept, Version};
use crate::record::{Record, flag};
use crate::survey::has_gained_secret;
use pinion_error::{Context, Error};
use pinion_gate::ProjectPath;
use rustix::fs::CWD;
use std::io;

/// A larger file of the person's is left as a conflict.
const MAX_SYNCED_BYTES: u64 = 256 << 20;

/// From the base's text, the job's and the person's: the merged text, and whether edits overlap
/// in it. `None` for a binary file.
pub type Merge<'a> = &'a dyn Fn(&[u8], &[u8], &[u8]) -> Option<(Vec<u8>, bool)>;

#[derive(Default)]
pub struct Plan {
    pub transitions: Vec<Transition>,
    /// These get conflict markers.
    pub marked: Vec<ProjectPath>,
    /// These cannot be merged, and keep their base.
    pub left: Vec<ProjectPath>,
}

pub fn plan(bases: Bases, known: &Known, merge: Merge) -> Result<Plan, Error> {
    let Bases { view, notes, .. } = bases;
    let mut edits = view.persons_edits(notes)?;
    // The base has these saves already, but the job's version lacks them.
    for path in notes.overwrote.iter().filter(|path| bases.is_noted(path)) {
        edits.entry(path.clone()).or_insert(bases.version(path).record);
    }
    let (mut plan, mut number) = (Plan::default(), notes.next_number);
    for (path, record) in edits {
        let mut step = || {
            let mut before = bases.state(known, &path);
            bases.keep(&path, &mut before)?;
            number += 1;
            let Some(theirs) = persons_state(bases, &path, record, number)? else {
                return Ok(None);
            };
            let merged = merged(bases, &path, &before, &theirs, merge)?;
            io::Result::Ok(merged.map(|(node, marked)| (before, State { node, ..theirs }, marked)))
        };
        match step().context("store a checkpoint")? {
            Some((before, after, marked)) => {
                plan.marked.extend(marked.then(|| path.clone()));
                plan.transitions.push(Transition { tree: 0, path, before, after, seen: None });
            }
            None => plan.left.push(path),
        }
    }
    Ok(plan)
}

/// The project's entry as a new base. `None` if it cannot be read as it was surveyed.
fn persons_state(
    Bases { view, .. }: Bases,
    path: &ProjectPath,
    record: Option<Record>,
    number: u64,
) -> io::Result<Option<State>> {
    let Some(Record { stamp, .. }) = record.filter(|record| !record.stamp.is_folder()) else {
        return Ok(Some(State::on(Version { record, kept: Kept::Nowhere })));
    };
    let source = Source::Below(view.root.clone(), path.as_path().into());
    let leaf = FileVersion { mode: stamp.mode, size: stamp.size, modified: 0, source };
    let mut bytes = Vec::new();
    let is_secret = || {
        record.is_some_and(|it| it.has(flag::MAY_HOLD_SECRET))
            && has_gained_secret(path, CWD, &view.root.join(path.as_path()))
    };
    if stamp.size > MAX_SYNCED_BYTES
        || leaf.copy_to(&mut bytes).is_err()
        || is_secret()
        || !view.present(path).is_ok_and(|now| now == Some(stamp))
    {
        return Ok(None);
    }
    let base_digest = Some(Content::of(&view.job_dir).put(&bytes)?);
    Ok(Some(State { base_digest, ..State::on(Version { record, kept: Kept::Own(number) }) }))
}

/// The job's node on the new base, and whether it has markers. `None` if there is no such node.
fn merged(
    bases: Bases,
    path: &ProjectPath,
    job: &State,
    person: &State,
    merge: Merge,
) -> io::Result<Option<(Node, bool)>> {
    let clean = |node| Ok(Some((node, false)));
    let (ours, theirs) = match (bases.resolve(path, job), bases.resolve(path, person)) {
        // Checkpoints know nothing of what the job did where they do not look.
        _ if job.node == Node::Base && bases.view.is_own(bases.notes, path) => return Ok(None),
        _ if job.node == Node::Base => return clean(Node::Base),
        (Resolved::Absent, Resolved::Absent) => return clean(Node::Base),
        (Resolved::Folder { mode }, Resolved::Folder { mode: other }) => {
            return clean(if mode == other { Node::Base } else { job.node.clone() });
        }
        (Resolved::Leaf(ours), Resolved::Leaf(theirs)) => (ours, theirs),
        _ => return Ok(None),
    };
    // The job's own copy is there even if the stored one has been thinned out.
    let source = Source::Below(bases.view.content_root(), path.as_path().into());
    let ours = FileVersion { source, ..ours };
    let Some((our_text, their_text)) = ours.read().zip(theirs.read()) else { return Ok(None) };
    let Ok(start) = bases.view.judge(bases.notes, path) else { return Ok(None) };
    let (base_mode, base_text) = match bases.resolve(path, &State::on(start.version)) {
        Resolved::Leaf(base) => (Some(base.mode), base.read()),
        _ => (None, Some(Vec::new())),
    };
    let mode = if base_mode == Some(ours.mode) { theirs.mode } else { ours.mode };
    let outcome = match base_text {
        _ if ours.is_link() != theirs.is_link() => None,
        _ if our_text == their_text => Some((our_text, false)),
        Some(base) if base_mode.is_some() && base == our_text => Some((their_text.clone(), false)),
        Some(base) if base_mode.is_some() && base == their_text => Some((our_text, false)),
        Some(base) if !ours.is_link() => merge(&base, &our_text, &their_text),
        _ => None,
    };
    let Some((text, marked)) = outcome else { return Ok(None) };
    if text == their_text && mode == theirs.mode {
        return clean(Node::Base);
    }
    let digest = Some(Content::of(&bases.view.job_dir).put(&text)?);
    Ok(Some((Node::Leaf(Leaf { mode, size: text.len() as u64, modified: 0, digest }), marked)))
}
