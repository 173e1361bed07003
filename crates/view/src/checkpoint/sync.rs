//! Works out the checkpoint that puts a job's files on the project as it is now.

use super::bases::{Bases, Known, Resolved};
use super::content::{Content, FileVersion, Source};
use super::state::{Leaf, Node, State, Transition};
use crate::notes::{Kept, Version};
use crate::record::{Record, flag, lineage};
use crate::survey::has_gained_secret;
use pinion_error::{Context, Error};
use pinion_gate::hidden::Entry;
use pinion_gate::subtree::below;
use pinion_gate::{Gate, ProjectPath};
use rustix::fs::CWD;
use std::collections::{BTreeMap, BTreeSet};
use std::io;

/// A larger file of the person's is left as a conflict.
const MAX_SYNCED_BYTES: u64 = 256 << 20;

/// From the base's text, the job's and the person's: the merged text, and whether edits overlap
/// in it. `None` for a binary file.
pub type Merge<'a> = &'a dyn Fn(&[u8], &[u8], &[u8]) -> Option<(Vec<u8>, bool)>;

/// A file that git takes for renamed, by the person or by the job.
pub struct Rename {
    pub from: ProjectPath,
    pub to: ProjectPath,
}

pub struct Plan {
    pub transitions: Vec<Transition>,
    /// These get conflict markers.
    pub marked: Vec<ProjectPath>,
    /// These cannot be merged, and keep their base.
    pub left: Vec<ProjectPath>,
    /// The job's new files in the folders that the person has moved or removed.
    pub stranded: Vec<ProjectPath>,
}

#[derive(Default)]
struct Draft {
    /// The state before the sync, and after it.
    steps: BTreeMap<ProjectPath, (State, State)>,
    marked: Vec<ProjectPath>,
    /// The job's state and, if it can be read, the person's.
    left: BTreeMap<ProjectPath, (State, Option<State>)>,
}

struct MergedLeaf {
    text: Vec<u8>,
    mode: u32,
    marked: bool,
    /// Nothing of the job's is in it.
    is_theirs: bool,
}

impl MergedLeaf {
    fn store(&self, bases: Bases) -> io::Result<Node> {
        let digest = Some(Content::of(&bases.view.job_dir).put(&self.text)?);
        Ok(Node::Leaf(Leaf { mode: self.mode, size: self.text.len() as u64, modified: 0, digest }))
    }

    /// Its node at a path whose base is the person's version.
    fn node(&self, bases: Bases) -> io::Result<Node> {
        if self.is_theirs { Ok(Node::Base) } else { self.store(bases) }
    }
}

/// `remote` is the job's gate, if its changes go to a runner.
pub fn plan(
    bases: Bases,
    known: &Known,
    renames: &[Rename],
    merge: Merge,
    remote: Option<&Gate>,
) -> Result<Plan, Error> {
    let Bases { view, notes, .. } = bases;
    let mut edits = view.persons_edits(notes)?;
    // The base has these saves already, but the job's version lacks them.
    for path in notes.overwrote.iter().filter(|path| bases.is_noted(path)) {
        edits.entry(path.clone()).or_insert(bases.version(path).record);
    }
    let (mut draft, mut number) = (Draft::default(), notes.next_number);
    let withheld = remote.map(|gate| withheld(bases, gate, &edits)).transpose()?;
    for path in withheld.into_iter().flatten() {
        edits.remove(&path);
        if view.is_own(notes, &path) {
            let state = bases.state(known, &path);
            draft.left.insert(path, (state, None));
        }
    }
    for (path, record) in edits {
        number += 1;
        draft.add(bases, known, path, record, number, merge).context("store a checkpoint")?;
    }
    for rename in renames {
        draft.follow(bases, known, rename, merge).context("store a checkpoint")?;
    }
    let stranded = draft.stranded(bases, known);
    let Draft { steps, mut marked, left } = draft;
    let transitions = steps.into_iter().map(|(path, (before, after))| Transition {
        tree: 0,
        path,
        before,
        after,
        seen: None,
    });
    marked.sort();
    let left = left.into_keys().collect();
    Ok(Plan { transitions: transitions.collect(), marked, left, stranded })
}

/// The person's files that a runner is not to get, and that would reach it among the job's changes:
/// merged into the job's version, or in place of a landed one that an undo makes a change again.
fn withheld(
    Bases { view, notes, .. }: Bases,
    gate: &Gate,
    edits: &BTreeMap<ProjectPath, Option<Record>>,
) -> Result<BTreeSet<ProjectPath>, Error> {
    let is_written =
        |path: &ProjectPath| view.is_own(notes, path) || view.may_have_landed(notes, path);
    let mut files = Vec::new();
    for (path, record) in edits {
        if let Some(record) = record.filter(|it| !it.stamp.is_folder())
            && is_written(path)
            && !view.written_equals(path, &view.root.join(path.as_path()))
        {
            files.push((path, record));
        }
    }
    view.never_sent(gate, &files)
}

impl Draft {
    fn add(
        &mut self,
        bases: Bases,
        known: &Known,
        path: ProjectPath,
        record: Option<Record>,
        number: u64,
        merge: Merge,
    ) -> io::Result<()> {
        let mut before = bases.state(known, &path);
        bases.keep(&path, &mut before)?;
        let Some(theirs) = persons_state(bases, &path, record, number)? else {
            self.left.insert(path, (before, None));
            return Ok(());
        };
        if let Some((node, marked)) = merged(bases, &path, &before, &theirs, merge)? {
            self.marked.extend(marked.then(|| path.clone()));
            self.steps.insert(path, (before, State { node, ..theirs }));
        } else {
            self.left.insert(path, (before, Some(theirs)));
        }
        Ok(())
    }

    /// They are not moved, since other files of the job's may name them by their path.
    fn stranded(&self, bases: Bases, known: &Known) -> Vec<ProjectPath> {
        let mut found = BTreeSet::new();
        for (folder, (before, after)) in &self.steps {
            if !before.is_folder() || after.base.record.is_some() {
                continue;
            }
            for (path, _) in below(known, folder) {
                let state = bases.state(known, path);
                if matches!(state.node, Node::Leaf(_))
                    && state.base.record.is_none()
                    && !bases.is_git(path)
                    && !bases.view.is_ignored(path, Entry::File)
                {
                    found.insert(path.clone());
                }
            }
        }
        found.into_iter().collect()
    }

    /// Where one side edited a file that the other renamed, merges the two under the new name.
    /// The rename is the word of a program in the job, so the states have to bear it out.
    fn follow(
        &mut self,
        bases: Bases,
        known: &Known,
        Rename { from, to }: &Rename,
        merge: Merge,
    ) -> io::Result<()> {
        let Some((job, Some(person))) = self.left.get(from).cloned() else { return Ok(()) };
        if bases.is_git(to)
            || !bases.is_noted(to)
            || bases.is_left_out(to, false)
            || lineage(to).any(|it| self.left.contains_key(&it))
        {
            return Ok(());
        }
        // The job may have followed the save that made the new name.
        let (before, after) = match self.steps.get(to) {
            Some(step) => step.clone(),
            None => {
                let mut state = bases.state(known, to);
                bases.keep(to, &mut state)?;
                (state.clone(), state)
            }
        };
        let sides = (bases.resolve(from, &job), bases.resolve(from, &person));
        let (gone, merged) = match (sides, bases.resolve(to, &after)) {
            ((Resolved::Leaf(ours), Resolved::Absent), Resolved::Leaf(theirs))
                if job.node != Node::Base
                    && after.node == Node::Base
                    && !bases.view.is_own(bases.notes, to) =>
            {
                (Node::Base, merged_leaf(bases, from, (from, ours), &theirs, merge))
            }
            ((Resolved::Absent, Resolved::Leaf(theirs)), Resolved::Leaf(ours))
                if after.base.record.is_none() =>
            {
                (Node::Absent, merged_leaf(bases, from, (to, ours), &theirs, merge))
            }
            _ => return Ok(()),
        };
        let Some(merged) = merged else { return Ok(()) };
        let node = if gone == Node::Base { merged.node(bases)? } else { merged.store(bases)? };
        self.left.remove(from);
        self.marked.extend(merged.marked.then(|| to.clone()));
        self.steps.insert(from.clone(), (job, State { node: gone, ..person }));
        self.steps.insert(to.clone(), (before, State { node, ..after }));
        Ok(())
    }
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
    let Some(merged) = merged_leaf(bases, path, (path, ours), &theirs, merge) else {
        return Ok(None);
    };
    Ok(Some((merged.node(bases)?, merged.marked)))
}

/// Both sides started from the base's `origin`, and the job has its version at `path`.
fn merged_leaf(
    bases: Bases,
    origin: &ProjectPath,
    (path, ours): (&ProjectPath, FileVersion),
    theirs: &FileVersion,
    merge: Merge,
) -> Option<MergedLeaf> {
    // The job's own copy is there even if the stored one has been thinned out.
    let source = Source::Below(bases.view.content_root(), path.as_path().into());
    let ours = FileVersion { source, ..ours };
    let (our_text, their_text) = ours.read().zip(theirs.read())?;
    let start = bases.view.judge(bases.notes, origin).ok()?;
    let (base_mode, base_text) = match bases.resolve(origin, &State::on(start.version)) {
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
    let (text, marked) = outcome?;
    let is_theirs = text == their_text && mode == theirs.mode;
    Some(MergedLeaf { text, mode, marked: marked && !is_theirs, is_theirs })
}
