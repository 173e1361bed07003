//! When a checkpoint is taken, and which call it is put down to.

use super::bases::{Bases, Known};
use super::history::History;
use super::scan::Scan;
use super::state::{Checkpoint, Node, State, Transition};
use super::thin::thin;
use crate::file_systems::{layers_report_writes, reports_changes};
use crate::follow::Events;
use crate::shared::git::Heads;
use crate::tree::{Layout, Tree};
use crate::workspace::Workspace;
use pinion_error::{Context, Error};
use pinion_gate::ProjectPath;
use std::collections::BTreeSet;

/// Inotify takes longer to start and to stop than a job of one call runs.
const CALLS_BEFORE_EVENTS: u32 = 1;

/// What happened to the view before this process opened it.
#[derive(Clone, Copy)]
pub enum PriorUse {
    /// It is new.
    Nothing,
    /// So many calls were made.
    Calls(u64),
    /// The same, and then a power cut may have taken their last checkpoints.
    PowerCut(u64),
}

/// For the holder of the job's lock.
pub struct Checkpoints {
    trees: Vec<Tree>,
    pub(super) history: History,
    pub(super) known: Vec<Known>,
    events: Vec<Option<Events>>,
    heads: Heads,
    /// The last call that could change anything. What happens between calls is put down to it.
    pub(super) call: u64,
    calls_begun: u32,
    /// There can be no change yet.
    is_new: bool,
    /// Changes of several calls may have gone unrecorded.
    has_gap: bool,
}

impl Checkpoints {
    pub fn open(view: &Workspace, earlier: PriorUse) -> Result<Self, Error> {
        let trees = view.trees();
        let mut it = Self {
            history: History::empty(&view.job_dir),
            known: vec![Known::new(); trees.len()],
            events: trees.iter().map(|_| None).collect(),
            heads: Heads::new(),
            call: 0,
            calls_begun: 0,
            is_new: matches!(earlier, PriorUse::Nothing),
            has_gap: matches!(earlier, PriorUse::PowerCut(_)),
            trees,
        };
        if let PriorUse::Calls(calls) | PriorUse::PowerCut(calls) = earlier {
            it.history = History::read(&view.job_dir, |checkpoint| it.adopt(checkpoint))?;
            it.has_gap |= it.history.is_empty() && calls > 1;
            it.call = calls;
        }
        Ok(it)
    }

    pub fn is_empty(&self) -> bool {
        self.history.is_empty()
    }

    /// Comes before a call that may change something.
    pub fn begin(&mut self, view: &Workspace, call: u64) {
        self.calls_begun = self.calls_begun.saturating_add(1);
        if self.calls_begun == CALLS_BEFORE_EVENTS + 1
            && reports_changes(&view.job_dir)
            && (view.layout() == Layout::Copy || layers_report_writes())
        {
            self.events = self.trees.iter().map(|tree| Events::new(tree.written())).collect();
            self.suspect_all();
        }
        if !std::mem::take(&mut self.is_new) {
            self.end(view, self.call);
        }
        self.call = self.call.max(call);
    }

    /// Comes after the call. It does not fail for want of a checkpoint, but cannot be rewound then.
    pub fn end(&mut self, view: &Workspace, call: u64) {
        let _ = self.take(view, call);
    }

    /// Also finds what inotify misses, such as a write through a mapping.
    pub fn take_all(&mut self, view: &Workspace) -> Result<(), Error> {
        self.suspect_all();
        self.take(view, self.call)
    }

    fn suspect_all(&mut self) {
        let root = BTreeSet::from([ProjectPath::root()]);
        self.events.iter_mut().flatten().for_each(|events| events.suspect(&root));
    }

    fn take(&mut self, view: &Workspace, call: u64) -> Result<(), Error> {
        let everything = || BTreeSet::from([ProjectPath::root()]);
        let heard =
            self.events.iter_mut().map(|it| it.as_mut().map_or_else(everything, Events::take));
        let suspects: Vec<_> = heard.collect();
        if suspects.iter().all(BTreeSet::is_empty) {
            return Ok(());
        }
        let outcome = self.record(view, call, suspects);
        self.has_gap = outcome.is_err();
        if self.has_gap {
            self.suspect_all();
        }
        outcome
    }

    fn record(
        &mut self,
        view: &Workspace,
        call: u64,
        suspects: Vec<BTreeSet<ProjectPath>>,
    ) -> Result<(), Error> {
        // While the notes are held, no save is half followed.
        let (notes, mut transitions) = (view.notes()?, Vec::new());
        let trees = self.trees.iter().zip(&mut self.known).zip(&mut self.events).zip(suspects);
        for (tree, (((source, known), events), suspects)) in trees.enumerate() {
            let scan =
                Scan::new(Bases { view, notes: &notes, tree }, source.written(), known, events);
            transitions.extend(scan.and_then(|it| it.run(suspects)).context("store a checkpoint")?);
        }
        if transitions.is_empty() {
            return Ok(());
        }
        let (call, floor) = if self.has_gap { (0, self.call + 1) } else { (call, 0) };
        let heads = view.base_heads(&notes);
        self.append(Checkpoint { call, floor, moves_base: false, heads, transitions })
    }

    pub(super) fn append(&mut self, checkpoint: Checkpoint) -> Result<(), Error> {
        self.history.append(&checkpoint).map(|()| self.adopt(checkpoint))
    }

    fn adopt(&mut self, checkpoint: Checkpoint) {
        self.heads = checkpoint.heads;
        for Transition { tree, path, after, seen, .. } in checkpoint.transitions {
            self.known.get_mut(tree).map(|known| known.insert(path, (after, seen)));
        }
    }

    /// Frees this many bytes if it can: the oldest content first, and last the history itself.
    pub fn thin(&mut self, view: &Workspace, bytes: u64) {
        const WORTH_FORGETTING: u64 = 1 << 20;
        let file = view.job_dir.join(crate::workspace::CHECKPOINTS);
        if thin(&view.job_dir, &self.known, bytes) >= bytes
            || !file.metadata().is_ok_and(|it| it.len() > WORTH_FORGETTING)
        {
            return;
        }
        let mut transitions = Vec::new();
        for (tree, known) in self.known.iter().enumerate() {
            for (path, (after, seen)) in known.iter().filter(|(_, it)| it.0.node != Node::Base) {
                let (path, before, after) = (path.clone(), State::on(after.base), after.clone());
                transitions.push(Transition { tree, path, before, after, seen: *seen });
            }
        }
        let (floor, heads) = (self.call + 1, self.heads.clone());
        let only = Checkpoint { call: 0, floor, moves_base: false, heads, transitions };
        // If that fails, the job is over its limit as it was.
        let _ = self.history.restart(&only);
    }
}
