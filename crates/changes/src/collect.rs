//! From the paths that a job touched to its classified changes.

use crate::carry::Carrier;
use crate::change::{Change, Class, Kind, Mergeable};
use crate::classify::{self, Facts};
use crate::compare::{Compared, Sides};
use crate::error::Error;
use crate::found::{Found, Gathered};
use crate::links::Landed;
use crate::merges::Merger;
use crate::moves::{self, Moves};
use crate::node::{Delta, Node, ancestors, is_folder, is_leaf, rebased, same_content, size};
use crate::record::KnownBase;
use crate::selection::Selection;
use crate::version::{BaseVersion, Place, Version};
use pinion_gate::hidden::{self, Entry};
use pinion_gate::secrets::Detector;
use pinion_gate::{Gate, ProjectPath};
use pinion_view::{Touch, Touched, Workspace};
use std::collections::{BTreeMap, BTreeSet};

const TOO_LARGE: &str = "larger than limits.disk_mb; it never lands";
const REDACTED: &str = "redacted for the job; a change to it never lands";

/// What the old side is.
pub(crate) enum Against {
    /// The project, which the person may have changed since the job began.
    Project {
        known: KnownBase,
        /// What a power cut may have damaged.
        suspect: BTreeSet<ProjectPath>,
    },
    /// The job's view, below a dry run.
    View,
}

pub(crate) struct Collector<'a> {
    pub gate: &'a Gate,
    pub workspace: &'a Workspace,
    pub detector: &'a Detector,
    pub stand_ins: &'a BTreeSet<Vec<u8>>,
    pub sides: Sides<'a>,
    pub against: Against,
}

pub(crate) fn is_removal(what: &Touch) -> bool {
    matches!(what, Touch::Removed | Touch::RemovedFolder | Touch::Scratch { removed: true })
}

impl Collector<'_> {
    pub fn run(&self, touched: Vec<Touched>, selection: &Selection) -> Result<Found, Error> {
        let mut gathered = Gathered::default();
        let is_scratch = |Touched { path, what }: &Touched| match what {
            Touch::Scratch { .. } => true,
            Touch::Present | Touch::Removed => {
                path.in_git() || self.workspace.is_ignored(path, Entry::File)
            }
            Touch::Folder | Touch::RemovedFolder => path.in_git(),
        };
        let (scratch, rest): (Vec<_>, Vec<_>) =
            touched.into_iter().filter(|it| !it.path.is_root()).partition(is_scratch);
        for touched in &rest {
            self.gather(&mut gathered, touched, false)?;
        }
        // `--accept src` is about what is held there, and not about its `__pycache__`.
        let holds_changes = |folder: &ProjectPath| {
            let mut changed =
                gathered.found.deltas.iter().filter(|(_, delta)| !delta.only_folders());
            folder.is_root() || changed.any(|(path, _)| path.starts_with(folder))
        };
        let wanted: Vec<_> = selection.accepted().filter(|path| !holds_changes(path)).collect();
        for touched in &scratch {
            self.gather_scratch(&mut gathered, touched, &wanted)?;
        }
        if let Against::Project { suspect, .. } = &self.against {
            self.complete_moves(&mut gathered, selection)?;
            gathered.found.suspect.clone_from(suspect);
            let Self { gate, workspace, detector, sides, .. } = self;
            Merger { gate, workspace, detector, sides }.run(&mut gathered)?;
        }
        self.classify(gathered)
    }

    fn gather(
        &self,
        gathered: &mut Gathered,
        touched: &Touched,
        ignored: bool,
    ) -> Result<(), Error> {
        let path = &touched.path;
        let mut delta = self.sides.unhashed(path, is_removal(&touched.what))?;
        let hidden = self.workspace.is_hidden(path);
        if self.is_redacted(gathered, path, &delta) {
            return Ok(());
        }
        if self.sides.is_too_large(&delta) {
            gathered.list(path, &delta, Class::Sensitive, TOO_LARGE);
            return Ok(());
        }
        if delta.new == Some(Node::Special) {
            if delta.old.is_none() || delta.old == delta.new || hidden {
                gathered.list(path, &delta, Class::Scratch, "a special file; it never lands");
                return Ok(());
            }
            delta.new = None;
        }
        // The job never saw a hidden file, so it cannot have meant to delete it.
        if delta.new.is_none() && hidden {
            return Ok(());
        }
        let Compared { delta, mut secret, marked, stand_in, effect } =
            self.sides.read(path, delta, self.detector, self.stand_ins)?;
        // Git can bring back a hidden file, in a mode that the job had no way to know.
        let same = hidden && same_content(delta.old.as_ref(), delta.new.as_ref());
        if delta.old == delta.new || same || self.kept_its_mode(path, &delta)? {
            return Ok(());
        }
        let overwrites_unseen = hidden && delta.old.is_some();
        let person_changed = !ignored && !overwrites_unseen && self.person_changed(path, &delta)?;
        if person_changed && !delta.only_folders() {
            let mut base = BaseVersion::read(self.workspace.base_entry(path)?)?;
            match base.version(path) {
                // The job only touched it.
                Some(version) if version.node == delta.new.as_ref() => return Ok(()),
                // The job replaced a save that it had been given but had not read.
                Some(version) if version.node == delta.old.as_ref() => base = BaseVersion::NotKept,
                Some(version) => secret = secret || self.adds_secret(version, &delta)?,
                None => {}
            }
            gathered.found.bases.insert(path.clone(), base);
        }
        let conflict = overwrites_unseen || person_changed;
        let facts = Facts { secret, marked, hidden, conflict, ignored, effect, ..Facts::default() };
        let facts = Facts { stand_in, uncovers: self.uncovers(path, &delta)?, ..facts };
        gathered.facts.insert(path.clone(), facts);
        gathered.found.deltas.insert(path.clone(), delta);
        Ok(())
    }

    /// Lists a change to a redacted file as one that cannot land: it has stand-ins for real values.
    fn is_redacted(&self, gathered: &mut Gathered, path: &ProjectPath, delta: &Delta) -> bool {
        let is_redacted = self.workspace.is_redacted(path)
            || is_leaf(&delta.old) && hidden::is_redacted(&self.gate.plan().files, path);
        if is_redacted && !self.workspace.has_redacted_copy(path) {
            gathered.list(path, delta, Class::Scratch, REDACTED);
        }
        is_redacted
    }

    /// Later jobs would get a settings file that is hidden only while git ignores it.
    fn uncovers(&self, path: &ProjectPath, delta: &Delta) -> Result<bool, Error> {
        if path.name() != b".gitignore" {
            return Ok(false);
        }
        let new = Version { path, node: delta.new.as_ref(), place: Place::Job(self.sides.new) };
        // Git does not follow a link of this name.
        let text = new.filter(|node| matches!(node, Node::File { .. })).bytes()?;
        let folder = path.parent().unwrap_or_default();
        Ok(self.workspace.would_uncover(&folder, text.unwrap_or_default())?)
    }

    /// The project may have the secret already, but a diff against the base would show it.
    fn adds_secret(&self, base: Version, delta: &Delta) -> Result<bool, Error> {
        let new = Version { node: delta.new.as_ref(), place: Place::Job(self.sides.new), ..base };
        let [old, new] = [base.bytes()?, new.bytes()?].map(Option::unwrap_or_default);
        Ok(self.detector.newly_in(&old, &new))
    }

    /// A layer holds each folder above a change, with the mode that it had then.
    fn kept_its_mode(&self, path: &ProjectPath, delta: &Delta) -> Result<bool, Error> {
        Ok(match (&self.against, &delta.new) {
            (Against::Project { .. }, Some(Node::Folder { mode })) if delta.keeps_folder() => {
                self.workspace.base(path)?.folder_mode == Some(*mode)
            }
            _ => false,
        })
    }

    fn person_changed(&self, path: &ProjectPath, delta: &Delta) -> Result<bool, Error> {
        let Against::Project { known, .. } = &self.against else { return Ok(false) };
        Ok(match known.get(path) {
            Some(base) => *base != delta.old,
            None => {
                // A file is also gone if a folder above it has become a link.
                let base = self.workspace.base(path)?;
                base.person_changed || base.existed && delta.old.is_none()
            }
        })
    }

    fn gather_scratch(
        &self,
        gathered: &mut Gathered,
        touched: &Touched,
        wanted: &[&ProjectPath],
    ) -> Result<(), Error> {
        let path = &touched.path;
        let delta = self.sides.unhashed(path, is_removal(&touched.what))?;
        let has_more = is_folder(&delta.old) || is_folder(&delta.new);
        if self.is_redacted(gathered, path, &delta)
            || !has_more && !self.sides.differ(path, &delta)?
        {
            return Ok(());
        }
        if path.in_git() {
            if matches!(touched.what, Touch::Scratch { .. }) {
                gathered.list(path, &delta, Class::Scratch, "git's own files; they never land");
            } else {
                gathered.list(path, &delta, Class::Sensitive, "a git hook; it never lands");
            }
            return Ok(());
        }

        let is_wanted = |path: &ProjectPath| wanted.iter().any(|named| path.starts_with(named));
        if !is_wanted(path) {
            gathered.list(path, &delta, Class::Scratch, classify::IGNORED);
            if !wanted.iter().any(|named| named.starts_with(path)) {
                return Ok(());
            }
        }
        for touched in &self.workspace.touched_below(path)? {
            if is_wanted(&touched.path) && !touched.path.in_git() {
                self.gather(gathered, touched, true)?;
            }
        }
        Ok(())
    }

    /// Pairs deletions with additions, and adds what has to land with them for a move to be whole.
    fn complete_moves(&self, gathered: &mut Gathered, selection: &Selection) -> Result<(), Error> {
        let Found { deltas, moves, .. } = &mut gathered.found;
        if !deltas.values().any(|delta| delta.removes_folder() || delta.removes_leaf()) {
            return Ok(());
        }
        let Self { gate, workspace, sides, .. } = self;
        *moves = moves::identical(deltas);
        let (removed, added) = (moves::removed(deltas, moves), moves::added(deltas, moves));
        moves.extend(moves::pair_similar((sides.old, &removed), (sides.new, &added))?);
        for (from, to) in self.moves_to_unread_paths(gathered)? {
            self.add_move(gathered, from, to)?;
        }

        // What a moved folder has under the same name has moved too, however it was changed.
        let Found { deltas, moves, .. } = &gathered.found;
        let folders = moves::moved_folders(moves, deltas, sides.old)?;
        let taken: BTreeSet<_> = moves.values().collect();
        let follow = |(from, _): moves::Candidate| {
            let (top, new_top) = ancestors(from).find_map(|it| folders.get_key_value(&it))?;
            Some((from.clone(), rebased(from, top, new_top).filter(|to| !taken.contains(to))?))
        };
        let rest: Moves = moves::removed(deltas, moves).into_iter().filter_map(follow).collect();
        for (from, to) in rest {
            if is_leaf(&sides.new.unhashed(&to)?) && !to.in_git() {
                self.add_move(gathered, from, to)?;
            }
        }
        Ok(Carrier { gate, workspace, sides, selection }.run(gathered, folders)?)
    }

    /// Looks for deleted files where git ignores them, and among those that are too large to read.
    fn moves_to_unread_paths(&self, gathered: &Gathered) -> Result<Moves, Error> {
        let Found { deltas, moves, .. } = &gathered.found;
        let (removed, mut found) = (moves::removed(deltas, moves), Moves::new());
        let unread = |why| {
            gathered.listed.values().filter(move |it| it.why == why && it.kind != Kind::Deleted)
        };
        if !removed.is_empty() && unread(classify::IGNORED).next().is_some() {
            let all = self.workspace.touched_below(&ProjectPath::root())?.into_iter();
            let ignored =
                all.filter(|it| it.what == Touch::Present && !deltas.contains_key(&it.path));
            found = moves::pair_with_ignored(&removed, ignored.map(|it| it.path), &self.sides)?;
        }
        for Change { path: to, .. } in unread(TOO_LARGE) {
            let bytes = size(self.sides.new.unhashed(to)?.as_ref());
            let from = removed.iter().find(|(_, node)| size(Some(node)) == bytes);
            found.extend(from.map(|(from, _)| ((*from).clone(), to.clone())));
        }
        Ok(found)
    }

    /// Makes `to` a change, if it was scratch.
    fn add_move(
        &self,
        gathered: &mut Gathered,
        from: ProjectPath,
        to: ProjectPath,
    ) -> Result<(), Error> {
        if !gathered.facts.contains_key(&to) {
            gathered.listed.remove(&to);
            self.gather(gathered, &Touched { path: to.clone(), what: Touch::Present }, false)?;
            gathered.facts.entry(to.clone()).and_modify(|facts| facts.moved_to_ignored = true);
        }
        if gathered.facts.contains_key(&to) || gathered.listed.contains_key(&to) {
            gathered.found.moves.insert(from, to);
        }
        Ok(())
    }

    fn classify(&self, gathered: Gathered) -> Result<Found, Error> {
        let Gathered { mut found, facts, listed } = gathered;
        let Found { deltas, entries, folders, implied, secrets, suspect, moves, .. } = &mut found;
        entries.extend(listed.into_values());
        let landed = Landed { root: self.gate.root(), project: self.sides.old, deltas };
        for (path, facts) in facts {
            let Some(delta) = deltas.get(&path) else { continue };
            let comes_or_goes = delta.only_folders() && !delta.keeps_folder();
            let side = if delta.new.is_some() { self.sides.new } else { self.sides.old };
            if comes_or_goes && !side.children(&path)?.is_empty() {
                implied.push(path);
                continue;
            }
            secrets.extend(facts.secret.then(|| path.clone()));
            let link = classify::link_fault(self.gate, &landed, &path, delta)?;
            let effect = classify::effect(&landed, &path, delta, facts.effect)?;
            let suspect = !delta.only_folders() && suspect.contains(&path);
            let facts = Facts { link, effect, suspect, ..facts };
            let list = if delta.only_folders() { &mut *folders } else { &mut *entries };
            list.push(classify::classify(self.gate, &path, delta, facts));
        }
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        let origins: BTreeMap<_, _> = moves.iter().map(|(from, to)| (to, from)).collect();
        for entry in entries {
            entry.moved_from = origins.get(&entry.path).map(|&from| from.clone());
        }
        for entry in found.entries.iter_mut().chain(&mut found.folders).filter(|it| it.conflict) {
            let is_clean = found.merges.contains_key(&entry.path);
            entry.merge = Some(if is_clean { Mergeable::Clean } else { Mergeable::Overlap });
        }
        Ok(found)
    }
}
