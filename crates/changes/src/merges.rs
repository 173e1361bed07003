//! Which conflicts merge cleanly, and into what. A merge follows a move of either side's.

use crate::change::Change;
use crate::classify::{self, Facts, classify};
use crate::compare::Sides;
use crate::found::{Found, Gathered, Merge};
use crate::links::Landed;
use crate::moves::{self, Candidate, Moves};
use crate::node::{Delta, Node, is_folder, size};
use crate::sensitive;
use crate::three_way::{Merged, merge_text};
use crate::version::{MAX_TEXT_BYTES, Place, Version};
use pinion_error::Error;
use pinion_gate::hidden::Entry;
use pinion_gate::secrets::Detector;
use pinion_gate::{Gate, ProjectPath};
use pinion_view::Workspace;
use std::collections::{BTreeMap, BTreeSet};

/// Bounds the search for where the person moved a file.
const MAX_NEW_BYTES: u64 = 256 << 20;

pub(crate) struct Merger<'a> {
    pub gate: &'a Gate,
    pub workspace: &'a Workspace,
    pub detector: &'a Detector,
    pub sides: &'a Sides<'a>,
}

impl Merger<'_> {
    pub fn run(&self, Gathered { found, facts, .. }: &mut Gathered) -> Result<(), Error> {
        add_moves_of_bases(found);
        let moved_by_person = self.moves_of_person(found)?;
        for path in found.bases.keys().cloned().collect::<Vec<_>>() {
            let Some(facts) = facts.get(&path).filter(|facts| !facts.hidden) else { continue };
            let facts = Facts { conflict: false, suspect: found.suspect.contains(&path), ..*facts };
            let merge = self.merge(found, &path, moved_by_person.get(&path), facts)?;
            found.merges.extend(merge.map(|merge| (path, merge)));
        }
        Ok(())
    }

    /// `None` for an overlap. `moved` is the project's file, if it is at another path now.
    fn merge(
        &self,
        found: &mut Found,
        path: &ProjectPath,
        moved: Option<&(ProjectPath, Node)>,
        facts: Facts,
    ) -> Result<Option<Merge>, Error> {
        let base = found.bases.get(path).and_then(|base| base.version(path));
        let Some((base, delta)) = base.zip(found.deltas.get(path)) else { return Ok(None) };
        // A move onto a file that the project has would need a second merge.
        let moved_by_job = found.moves.get(path).and_then(|to| found.deltas.get_key_value(to));
        let moved_by_job = moved_by_job.filter(|(to, it)| {
            it.old.is_none() && delta.new.is_none() && !found.bases.contains_key(to)
        });
        let (jobs_path, jobs) = moved_by_job.unwrap_or((path, delta));
        let job =
            Version { path: jobs_path, node: jobs.new.as_ref(), place: Place::Job(self.sides.new) };
        let project = Version {
            path: moved.map_or(path, |(to, _)| to),
            node: moved.map(|(_, node)| node).or(delta.old.as_ref()),
            place: Place::Project(self.sides.old),
        };
        let (Some(mode), Some(old), Some(jobs), Some(yours)) =
            (merged_mode([base, job, project]), base.bytes()?, job.bytes()?, project.bytes()?)
        else {
            return Ok(None);
        };
        let Some(Merged::Clean(text)) = merge_text(&old, &jobs, &yours) else { return Ok(None) };

        let secret = facts.secret || self.detector.newly_in(&yours, &text);
        let (target, old) = match moved_by_job {
            Some((to, _)) => (to.clone(), None),
            None => (project.path.clone(), project.node.cloned()),
        };
        let effect = sensitive::by_content(&target, old.as_ref().map(|_| &*yours), Some(&text));
        let merged = Delta { old, new: Some(found.copies.add_text(mode, text)) };
        let (root, deltas) = (self.gate.root(), &found.deltas);
        let landed = Landed { root, project: self.sides.old, deltas };
        let effect = classify::effect(&landed, &target, &merged, effect)?;
        let facts = Facts { secret, effect, ..facts };
        let own = classify(self.gate, path, if moved.is_some() { &merged } else { delta }, facts);
        let there = moved.map(|_| classify(self.gate, &target, &merged, facts));
        let change = Change {
            path: path.clone(),
            conflict: true,
            merged_into: Some(target.clone()),
            ..there.filter(|there| there.held).unwrap_or(own)
        };
        Ok(Some(Merge { target, delta: merged, secret, change }))
    }

    /// Where the project has the files that the job edited, and that are gone from their paths.
    fn moves_of_person(
        &self,
        found: &Found,
    ) -> Result<BTreeMap<ProjectPath, (ProjectPath, Node)>, Error> {
        let mut gone = bases_where(found, |delta| delta.old.is_none() && delta.new.is_some());
        if gone.is_empty() {
            return Ok(BTreeMap::new());
        }
        let new_files = self.new_files(found)?;
        let mut new: Vec<_> = new_files.iter().collect();
        let mut pairs = moves::pair_identical(&gone, &new);
        let taken: BTreeSet<_> = pairs.values().collect();
        gone.retain(|(path, _)| !pairs.contains_key(path));
        new.retain(|(path, _)| !taken.contains(path));
        let jobs = |&(path, _): &Candidate| {
            let (path, delta) = found.deltas.get_key_value(path)?;
            Some((path, delta.new.as_ref()?))
        };
        let gone: Vec<_> = gone.iter().filter_map(jobs).collect();
        pairs.extend(moves::pair_similar((self.sides.new, &gone), (self.sides.old, &new))?);
        let with_node = |(from, to): (ProjectPath, ProjectPath)| {
            let node = new_files.get(&to)?.clone();
            Some((from, (to, node)))
        };
        Ok(pairs.into_iter().filter_map(with_node).collect())
    }

    /// The files that the project has gained since the job began, and that the job has left alone.
    fn new_files(&self, found: &Found) -> Result<BTreeMap<ProjectPath, Node>, Error> {
        let (project, view) = (self.sides.old, self.workspace);
        let (mut files, mut bytes, mut waiting) = (BTreeMap::new(), 0, vec![ProjectPath::root()]);
        while let Some(folder) = waiting.pop() {
            // A folder that cannot be read offers no place.
            for path in project.children(&folder).unwrap_or_default() {
                let node = project.unhashed(&path).unwrap_or_default();
                let entry = if is_folder(&node) { Entry::Folder } else { Entry::File };
                let is_known = entry == Entry::File
                    && (view.was_at_start(&path) || found.deltas.contains_key(&path));
                if is_known || path.in_git() || view.is_ignored(&path, entry) {
                    continue;
                }
                let size = size(node.as_ref());
                if entry == Entry::Folder {
                    waiting.push(path);
                } else if (1..=MAX_TEXT_BYTES).contains(&size)
                    && bytes < MAX_NEW_BYTES
                    && !view.is_hidden(&path)
                {
                    bytes += size;
                    files.extend(project.node(&path)?.map(|node| (path, node)));
                }
            }
        }
        Ok(files)
    }
}

/// Moves are looked for by the project's content, which the person may have changed past likeness.
fn add_moves_of_bases(found: &mut Found) {
    let mut removed = bases_where(found, Delta::removes_leaf);
    removed.retain(|(path, _)| !found.moves.contains_key(path));
    if !removed.is_empty() {
        let pairs: Moves =
            moves::pair_identical(&removed, &moves::added(&found.deltas, &found.moves));
        found.moves.extend(pairs);
    }
}

/// What the job started from, for the conflicts whose delta is `wanted`.
fn bases_where(found: &Found, wanted: impl Fn(&Delta) -> bool) -> Vec<Candidate<'_>> {
    let bases = found.bases.iter().filter(|(path, _)| found.deltas.get(path).is_some_and(&wanted));
    bases.filter_map(|(path, base)| Some((path, base.version(path)?.node?))).collect()
}

/// `None` unless the base, the job's and the project's are all files, with one change of mode at most.
pub(crate) fn merged_mode(versions: [Version; 3]) -> Option<u32> {
    let [base, job, project] = versions.map(|version| match version.node {
        Some(Node::File { mode, .. }) => Some(*mode),
        _ => None,
    });
    match (base?, job?, project?) {
        (base, job, project) if job == base => Some(project),
        (base, job, project) => (project == base || project == job).then_some(job),
    }
}
