//! A job's changes, read once and sealed by their hashes.

use crate::change::{Change, Class};
use crate::collect::{Against, Collector};
use crate::compare::Sides;
use crate::durability::suspect_paths;
use crate::error::Error;
use crate::found::{Found, Merge};
use crate::landing::Source;
use crate::layer::{self, LayerTarget};
use crate::node::{Node, Stamp};
use crate::record::{Record, check_record};
use crate::selection::Selection;
use crate::tree::Tree;
use crate::version::{Place, Version};
use pinion_error::Context;
use pinion_fs::{Unreadable, hex};
use pinion_gate::secrets::Detector;
use pinion_gate::{Gate, ProjectPath};
use pinion_view::{JobRepo, ThrowawayCopy, Touched, Workspace};
use sha2::{Digest, Sha256};
use std::collections::BTreeSet;
use std::fs::File;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};

pub struct Changes {
    pub(crate) gate: Gate,
    pub(crate) job_dir: PathBuf,
    pub(crate) project: Tree,
    pub(crate) job: Tree,
    pub(crate) found: Found,
    /// Paths whose content in the project was hidden from the job, and is not to be shown.
    pub(crate) hidden: BTreeSet<ProjectPath>,
    pub(crate) detector: Detector,
    /// Those in the job's redacted files.
    pub(crate) stand_ins: BTreeSet<Vec<u8>>,
    /// The path from the repository's top to the root.
    pub(crate) lead: ProjectPath,
    /// Whether the job seems to hold commits, on any branch.
    pub committed: bool,
}

impl Changes {
    pub fn compute(gate: &Gate, workspace: &Workspace, detector: &Detector) -> Result<Self, Error> {
        Self::compute_with(gate, workspace, detector, &Selection::default())
    }

    /// Also reads the scratch that `selection` accepts, so that it is digested and can land.
    pub fn compute_with(
        gate: &Gate,
        workspace: &Workspace,
        detector: &Detector,
        selection: &Selection,
    ) -> Result<Self, Error> {
        let project = Tree::open(gate.root(), Unreadable::Leave)?;
        let job = Tree::open(&workspace.content_root(), Unreadable::Open)?;
        let job_dir = workspace.job_dir().to_path_buf();
        check_record(&job_dir)?;
        let (known, suspect) = (Record::of(&job_dir).known_base()?, suspect_paths(workspace)?);
        let against = Against::Project { known, suspect };
        let sides = Sides { old: &project, new: &job, max_bytes: max_bytes(gate) };
        let stand_ins = workspace.stand_ins()?;
        let collector =
            Collector { gate, workspace, detector, stand_ins: &stand_ins, sides, against };
        let touched = workspace.touched()?;
        let mut found = workspace.in_one_reading(|| collector.run(touched, selection))??;
        let calls = workspace.calls()?;
        for change in found.entries.iter_mut().chain(&mut found.folders) {
            change.calls = calls.get(&change.path).cloned().unwrap_or_default();
        }
        found.repos = workspace.job_repos()?;
        let replaced = found.deltas.iter().filter(|(_, delta)| delta.old.is_some());
        let hidden = replaced.map(|(path, _)| path).filter(|path| workspace.is_hidden(path));
        let hidden = hidden.cloned().collect();
        let lead = workspace.lead().cloned().unwrap_or_default();
        let committed = workspace.has_committed()
            || found.repos.iter().any(|it| it.is_base_known && it.has_commits());
        let mut changes = Self {
            gate: gate.clone(),
            job_dir,
            project,
            job,
            found,
            hidden,
            detector: detector.clone(),
            stand_ins,
            lead,
            committed,
        };
        changes.hold_taken_back(workspace)?;
        changes.hold_clashes();
        changes.merge(|_| gate.plan().files.merge);
        Ok(changes)
    }

    /// Lets the merged text land for each conflict that is `wanted` and merges cleanly.
    pub fn merge(&mut self, wanted: impl Fn(&ProjectPath) -> bool) {
        for entry in self.found.entries.iter_mut().filter(|entry| wanted(&entry.path)) {
            if let Some(Merge { change, .. }) = self.found.merges.get(&entry.path) {
                (entry.kind, entry.class, entry.held) = (change.kind, change.class, change.held);
                (entry.why, entry.merged_into) = (change.why, change.merged_into.clone());
            }
        }
    }

    /// Forgets all but the changes at or below `paths`, and the other halves of their moves.
    /// What is left is for showing: its digest is not the job's.
    pub fn narrow(&mut self, paths: &[ProjectPath]) {
        let Found { deltas, entries, folders, moves, .. } = &mut self.found;
        let is_named = |path: &ProjectPath| paths.iter().any(|named| path.starts_with(named));
        let halves = moves.iter().filter(|(from, to)| is_named(from) || is_named(to));
        let halves: BTreeSet<_> = halves.flat_map(|(from, to)| [from, to]).collect();
        let stays = |path: &ProjectPath| is_named(path) || halves.contains(path);
        deltas.retain(|path, _| stays(path));
        folders.retain(|change| stays(&change.path));
        entries.retain(|change| {
            stays(&change.path)
                || change.class == Class::Scratch
                    && paths.iter().any(|named| named.starts_with(&change.path))
        });
    }

    /// For a job that keeps no view, because it wrote nothing.
    pub fn none(gate: &Gate, job_dir: &Path) -> Result<Self, Error> {
        let open = || Tree::open(gate.root(), Unreadable::Leave);
        let (gate, job_dir) = (gate.clone(), job_dir.into());
        let (found, hidden) = Default::default();
        let (detector, stand_ins, lead, committed) = Default::default();
        Ok(Self {
            gate,
            job_dir,
            project: open()?,
            job: open()?,
            found,
            hidden,
            detector,
            stand_ins,
            lead,
            committed,
        })
    }

    /// One entry a file or link, sorted by path. A scratch folder is one entry.
    pub fn entries(&self) -> &[Change] {
        &self.found.entries
    }

    /// Empty folders that come or go, and folders whose mode changes.
    pub fn folders(&self) -> &[Change] {
        &self.found.folders
    }

    pub fn all(&self) -> impl Iterator<Item = &Change> + Clone {
        self.entries().iter().chain(self.folders())
    }

    pub fn change(&self, path: &ProjectPath) -> Option<&Change> {
        [self.entries(), self.folders()]
            .into_iter()
            .find_map(|list| list.get(list.binary_search_by(|change| change.path.cmp(path)).ok()?))
    }

    /// Such content is never shown.
    pub(crate) fn holds_secret(&self, path: &ProjectPath) -> bool {
        self.found.secrets.contains(path)
    }

    /// What the job started from. `None` if the person has changed it, and it was not kept.
    pub(crate) fn base_version<'a>(&'a self, path: &'a ProjectPath) -> Option<Version<'a>> {
        self.found
            .bases
            .get(path)
            .map_or_else(|| Some(self.project_version(path)), |it| it.version(path))
    }

    pub(crate) fn project_version<'a>(&'a self, path: &'a ProjectPath) -> Version<'a> {
        let node = self.found.deltas.get(path).and_then(|delta| delta.old.as_ref());
        Version { path, node, place: Place::Project(&self.project) }
    }

    pub(crate) fn job_version<'a>(&'a self, path: &'a ProjectPath) -> Version<'a> {
        let node = self.found.deltas.get(path).and_then(|delta| delta.new.as_ref());
        let is_copied = node.is_some_and(|node| self.found.copies.has(node));
        let place = if is_copied { Place::Copy(&self.found.copies) } else { Place::Job(&self.job) };
        Version { path, node, place }
    }

    /// Whether the job was running at a power cut or crash, and had written something.
    pub fn was_interrupted(&self) -> bool {
        !self.found.suspect.is_empty()
    }

    /// Whether `selection` accepts scratch, which only [`compute_with`](Self::compute_with) reads.
    pub fn lacks_accepted_scratch(&self, selection: &Selection) -> bool {
        self.all().any(|change| match change.class {
            Class::Scratch => selection.accepts_any_of(&change.path),
            _ => {
                change.moved_from.as_ref().is_some_and(|from| self.found.follows.contains_key(from))
                    && selection.accepted().any(|path| path.starts_with(&change.path))
            }
        })
    }

    /// Whether accepting `change` would land it.
    pub fn can_land(&self, change: &Change) -> bool {
        self.found.deltas.contains_key(&change.path)
    }

    /// SHA-256 over every path that can land, with its new type, mode and content, and then over each
    /// merged text, whether or not it is asked for, and last over the job's commits.
    pub fn digest(&self) -> String {
        let mut hasher = Sha256::new_with_prefix(b"pinion changes 1\0");
        let merged = self.found.merges.values().map(|merge| (&merge.target, &merge.delta));
        for (path, delta) in self.found.deltas.iter().chain(merged) {
            let new = match &delta.new {
                Some(Node::File { mode, hash, .. }) => {
                    format!("file {mode:o} {}", hash.as_deref().unwrap_or_default())
                }
                Some(Node::Link { target }) => format!("link {}", hex(target)),
                Some(Node::Folder { mode }) => format!("folder {mode:o}"),
                Some(Node::Carried { other }) => format!("from {}", hex(other.as_bytes())),
                Some(Node::Special) | None => "nothing".into(),
            };
            hasher.update([path.as_bytes(), b"\0", new.as_bytes(), b"\0"].concat());
        }
        for job in self.found.repos.iter().filter(|it| it.is_base_known && it.has_commits()) {
            let ids = [job.base, job.head.as_ref().and_then(|head| head.commit)];
            let [base, head] = ids.map(|id| id.map(|id| id.to_string()).unwrap_or_default());
            hasher.update(
                [job.repo.folder.as_bytes(), format!("\0commits {base} {head}\0").as_bytes()]
                    .concat(),
            );
        }
        hex(&hasher.finalize())
    }

    pub fn digest_covers_commits(&self) -> bool {
        self.found.repos.iter().all(|it| it.is_base_known || !it.has_commits())
    }

    /// Whether the `HEAD` of one of the job's repositories has left its base.
    pub fn has_commits(&self) -> bool {
        self.committed && self.found.repos.iter().any(JobRepo::has_commits)
    }

    /// Whether the job had the same commits in `other`, another reading of it.
    pub fn has_commits_of(&self, other: &Self) -> bool {
        let ends = |job: &JobRepo| (job.base, job.head.as_ref().and_then(|head| head.commit));
        self.found.repos.iter().map(ends).eq(other.found.repos.iter().map(ends))
    }

    /// Whether the job had the same at `path` in `other`, another reading of it.
    pub fn has_job_version_of(&self, other: &Self, path: &ProjectPath) -> bool {
        self.job_version(path).node == other.job_version(path).node
    }

    /// Whether `path` is skipped, or has moved to a path that is.
    pub(crate) fn leaves_out(&self, path: &ProjectPath, selection: &Selection) -> bool {
        selection.skips(path) || self.found.moves.get(path).is_some_and(|to| selection.skips(to))
    }

    pub(crate) fn max_bytes(&self) -> u64 {
        max_bytes(&self.gate)
    }

    /// Writes what would land into the empty or missing folder `dest`, as an overlay's layer.
    /// Changes that are still held are left out.
    pub fn write_landing_layer(&self, selection: &Selection, dest: &Path) -> Result<(), Error> {
        let deltas = self.landing(selection)?.deltas;
        layer::write(&deltas, &self.project, self, dest, LayerTarget::Nothing)
    }

    /// The same, into a copy of the project that nothing else uses. It needs no whiteouts.
    pub fn land_on_copy(&self, selection: &Selection, copy: &Path) -> Result<(), Error> {
        layer::write(&self.landing(selection)?.deltas, &self.project, self, copy, LayerTarget::Copy)
    }
}

impl Source for Changes {
    fn open(&self, path: &ProjectPath, node: &Node) -> Result<File, Error> {
        match self.found.copies.open(node).context(format_args!("read {path}"))? {
            Some(copy) => Ok(copy),
            None => self.job.file(path)?.ok_or_else(|| Error::JobMoved(path.clone())),
        }
    }

    fn stamp(&self, _: &ProjectPath) -> Option<Stamp> {
        None
    }

    fn refs(&self) -> Result<Vec<pinion_git::Move>, Error> {
        Ok(self.found.refs.clone())
    }
}

/// What a dry run changed on its throwaway layer, compared with the job's view at `view_root`.
pub fn would_change(
    gate: &Gate,
    workspace: &Workspace,
    throwaway_upper: &Path,
    view_root: BorrowedFd,
) -> Result<Vec<Change>, Error> {
    let touched = workspace.touched_in(throwaway_upper)?;
    against_view(gate, workspace, touched, throwaway_upper, view_root)
}

/// The same for a dry run on a copy of the view.
pub fn would_change_in_copy(
    gate: &Gate,
    workspace: &Workspace,
    copy: &ThrowawayCopy,
    view_root: BorrowedFd,
) -> Result<Vec<Change>, Error> {
    against_view(gate, workspace, workspace.touched_in_copy(copy)?, copy.root(), view_root)
}

fn against_view(
    gate: &Gate,
    workspace: &Workspace,
    touched: Vec<Touched>,
    content: &Path,
    view_root: BorrowedFd,
) -> Result<Vec<Change>, Error> {
    let view = view_root.try_clone_to_owned().context("open the job's view")?;
    let (view, upper) =
        (Tree::below(view, Unreadable::Leave), Tree::open(content, Unreadable::Open)?);
    let sides = Sides { old: &view, new: &upper, max_bytes: max_bytes(gate) };
    let (detector, stand_ins) = (&Detector::default(), &BTreeSet::new());
    let collector =
        Collector { gate, workspace, detector, stand_ins, sides, against: Against::View };
    Ok(collector.run(touched, &Selection::default())?.entries)
}

fn max_bytes(gate: &Gate) -> u64 {
    gate.plan().limits.disk_mb.get().saturating_mul(1 << 20)
}
