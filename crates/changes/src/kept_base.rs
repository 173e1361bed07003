//! The base of a job that an apply left open: what landed joins it, and an undo takes that out.
//!
//! It takes the job's version rather than the merged text. The project then differs from the base
//! by the person's edit, which reaches the job like any save, or merges again.

use crate::node::{self, Node};
use crate::record::{Record, kept_applies};
use crate::stored;
use pinion_error::{Context, Error};
use pinion_gate::ProjectPath;
use pinion_view::{BaseEntry, Workspace};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

/// In a fork's folder, the record of how its parents' applies changed the base. Nothing undoes it.
const INHERITED: &str = "inherited";

/// Content is among the record's saved files. A file without a hash stands for one not kept.
#[derive(Serialize, Deserialize)]
pub(crate) struct BaseChange {
    #[serde(with = "stored::path")]
    pub path: ProjectPath,
    pub before: Option<Node>,
    pub after: Option<Node>,
}

pub(crate) fn advance(view: &Workspace, record: &Record, all: &[BaseChange]) -> Result<(), Error> {
    set(view, record, all.iter().map(|change| (&change.path, &change.after)))
}

/// Gives the paths that are `wanted` the base that they had before the apply of `record`.
pub(crate) fn take_back(
    view: &Workspace,
    record: &Record,
    wanted: impl Fn(&ProjectPath) -> bool,
) -> Result<(), Error> {
    let all = load(record)?;
    let changes = all.iter().filter(|change| wanted(&change.path));
    set(view, record, changes.map(|change| (&change.path, &change.before)))
}

/// For each path, the base before and after each apply that changed it, the latest first.
pub(crate) fn steps(job_dir: &Path) -> Result<BTreeMap<ProjectPath, Vec<[BaseEntry; 2]>>, Error> {
    let mut steps: BTreeMap<ProjectPath, Vec<[BaseEntry; 2]>> = BTreeMap::new();
    for record in records(job_dir) {
        let saved = record.old();
        for BaseChange { path, before, after } in load(&record)? {
            steps.entry(path).or_default().push([entry(&before, &saved), entry(&after, &saved)]);
        }
    }
    Ok(steps)
}

/// Gives a fork the job's [`steps`], which have to outlast the job.
pub(crate) fn copy(job_dir: &Path, fork_dir: &Path) -> Result<(), Error> {
    let (forks, mut all) = (Record::of(&fork_dir.join(INHERITED)), Vec::new());
    for record in records(job_dir) {
        forks.create()?;
        let changes = load(&record)?;
        let nodes = changes.iter().flat_map(|it| it.before.iter().chain(&it.after));
        for hash in nodes.filter_map(node::hash) {
            let (from, to) = (record.old().join(hash), forks.old().join(hash));
            if to.exists() {
                continue;
            }
            match fs::hard_link(&from, &to).or_else(|_| fs::copy(&from, &to).map(drop)) {
                // It then counts as not kept, as it does for the job.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                copied => copied.context("copy the job")?,
            }
        }
        all.extend(changes);
    }
    if forks.old().exists() { stored::write(&forks.base_changes(), b"", &all) } else { Ok(()) }
}

/// The latest first.
fn records(job_dir: &Path) -> impl Iterator<Item = Record> {
    let inherited = Some(job_dir.join(INHERITED)).filter(|folder| folder.exists());
    kept_applies(job_dir).chain(inherited).map(|folder| Record::of(&folder))
}

/// The earlier bases from which only the job's work led to `given`, by one path's `steps`.
/// `read` gives `None` for an entry whose content is not known.
pub(crate) fn earlier<T: Clone + PartialEq>(
    mut given: T,
    steps: Vec<[BaseEntry; 2]>,
    mut read: impl FnMut(BaseEntry) -> Result<Option<T>, Error>,
) -> Result<Vec<T>, Error> {
    let mut earlier = Vec::new();
    for [before, after] in steps {
        if read(after)?.as_ref() != Some(&given) {
            break;
        }
        let Some(before) = read(before)? else { break };
        earlier.push(before.clone());
        given = before;
    }
    Ok(earlier)
}

fn load(record: &Record) -> Result<Vec<BaseChange>, Error> {
    let file = record.base_changes();
    stored::load(&file)?.ok_or_else(|| stored::damaged(&file, "it is missing"))
}

fn set<'a>(
    view: &Workspace,
    record: &Record,
    nodes: impl Iterator<Item = (&'a ProjectPath, &'a Option<Node>)>,
) -> Result<(), Error> {
    let saved = record.old();
    let entries: Vec<_> = nodes.map(|(path, node)| (path.clone(), entry(node, &saved))).collect();
    if !view.set_base(&entries)? {
        return Ok(());
    }
    // What earlier applies knew of these paths would overrule the base.
    let jobs_record = Record::of(view.job_dir());
    let mut known = jobs_record.known_base()?;
    entries.iter().for_each(|(path, _)| drop(known.remove(path)));
    jobs_record.set_known_base(known)
}

fn entry(node: &Option<Node>, saved: &Path) -> BaseEntry {
    match node.clone() {
        None => BaseEntry::Absent,
        Some(Node::File { mode, size, hash }) => {
            let content = hash.map(|hash| saved.join(hash));
            let is_whole = |file: &Path| file.metadata().is_ok_and(|it| it.len() == size);
            BaseEntry::File { mode, size, content: content.filter(|file| is_whole(file.as_path())) }
        }
        Some(Node::Link { target }) => BaseEntry::Link { target: Some(target) },
        Some(Node::Folder { mode }) => BaseEntry::Folder { mode },
        Some(Node::Special | Node::Carried { .. }) => BaseEntry::Special,
    }
}
