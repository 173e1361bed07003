//! Builds a job's view: the survey, the shared base, the job's own layers, and last its table.

use crate::copy::copy_tree;
use crate::error::Step;
use crate::file_systems::{can_hold_layers, mount_points};
use crate::mirror::{Mirror, make_folder};
use crate::notes::Notes;
use crate::record::{Entries, Record, Stamp, file_clock, flag, next_tick};
use crate::redacted::{Redacted, Redactor};
use crate::shared::{self, Family, Layer, files, git};
use crate::start::{MASK, SharedBase, Start};
use crate::survey::{Survey, Surveyor, sole_owner};
use crate::table::Table;
use crate::tree::Layout;
use crate::workspace::{BASELINE, MANIFEST, NOTES, Workspace, credential_variables, remove_stored};
use pinion_error::{Context, Error};
use pinion_gate::{Gate, ProjectPath};
use pinion_git::{Repo, Wanted};
use rustix::fd::AsFd;
use std::fs::File;
use std::path::{Path, PathBuf};

/// Where a view is made.
#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub home: &'a Path,
    /// Pinion's state folder, which holds the job's.
    pub state: &'a Path,
    /// Whether a cell can show a folder at another path.
    pub mounts: bool,
    pub saving: Saving,
}

/// How the project's files come to change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Saving {
    InPlace,
    /// Only Pinion writes there, and always a new file, so a base can be made of hard links.
    ByReplacing,
}

impl Workspace {
    /// Stores a new view in `job_dir`, which exists. Where an overlay cannot work, the layout
    /// becomes [`Layout::Copy`].
    pub fn create(gate: &Gate, job_dir: &Path, host: Host, layout: Layout) -> Result<Self, Error> {
        let root = gate.root();
        let layered = layout == Layout::Overlay && can_hold_layers(job_dir);
        let holds_mount = |point: &PathBuf| point != root && point.starts_with(root);
        let layered = layered && !mount_points().iter().any(holds_mount);
        let (mut start, mut entries) =
            survey(gate, host, if layered { Layout::Overlay } else { Layout::Copy })?;
        // A process may have ended while it made or removed an earlier view.
        if start.trees(root, job_dir).iter().any(|tree| tree.written().exists())
            || job_dir.join(MASK).exists()
        {
            if Self::exists(job_dir) {
                return Err(Error::new("the job has a view already"));
            }
            remove_stored(job_dir, &start)?;
        }
        let mut build = || {
            start.base = Some(share_base(gate, job_dir, host, &start, &mut entries)?);
            let manifest = match start.layout {
                Layout::Overlay => make_layers(gate, job_dir, &start).map(|()| None)?,
                Layout::Copy => Some(make_copies(gate, job_dir, &start)?),
            };
            Notes::create(&job_dir.join(NOTES), &[])?;
            Ok((Table::create(&job_dir.join(BASELINE), &start.write(), &entries)?, manifest))
        };
        match build() {
            Ok((baseline, manifest)) => {
                Ok(Self::assemble(gate, job_dir, start, baseline, manifest))
            }
            Err(error) => {
                // The first failure is the one worth telling.
                let _ = remove_stored(job_dir, &start);
                Err(error)
            }
        }
    }
}

pub fn survey(gate: &Gate, host: Host, layout: Layout) -> Result<(Start, Entries), Error> {
    let (root, time) = (gate.root(), file_clock());
    let handle = File::open(root).context(Step("open the project", root))?;
    let Survey { entries, rules, repos, .. } = Surveyor {
        files: &gate.plan().files,
        root,
        handle: handle.as_fd(),
        home: host.home,
        stamp_all: layout == Layout::Copy,
        owner: sole_owner(),
        wanted: &|_| true,
    }
    .run()?;
    let flagged = |flag| {
        let flagged = entries.iter().filter(|(_, record)| record.has(flag));
        flagged.map(|(path, _)| path.clone()).collect()
    };
    let (hidden, revealed) = (flagged(flag::HIDDEN), flagged(flag::REVEALED));
    let (home, outer) = (host.home.into(), outer_git_folders(root, &repos));
    Ok((Start { layout, time, home, outer, repos, rules, hidden, revealed, base: None }, entries))
}

/// Finds or makes the layers that hold the project as it was surveyed, and holds them for the job.
pub fn share_base(
    gate: &Gate,
    job_dir: &Path,
    host: Host,
    start: &Start,
    entries: &mut Entries,
) -> Result<SharedBase, Error> {
    let (root, plan, overlay) = (gate.root(), &gate.plan().files, start.layout == Layout::Overlay);
    let alike = format!("{:?}", (root, host.home, host.mounts, overlay, &plan.hide, &plan.reveal));
    let alike = plan.redact.iter().fold(alike, |alike, it| format!("{alike} {:?}", it.as_str()));
    let name = &pinion_fs::sha256(alike.as_bytes())[..16];
    let family = Family::lock(shared::folder(host.state).join(name))?;

    let handle = File::open(root).context(Step("open the project", root))?;
    let linked = host.saving == Saving::ByReplacing;
    let source = files::Source { root, handle: handle.as_fd(), overlay, linked };
    let (files, mut is_new) = files::provide(&family, &source, entries)?;
    let mut base = SharedBase {
        family: relative(job_dir, &family.dir),
        files: files.iter().map(Layer::name).collect(),
        git: None,
        git_state: git::GitState::default(),
    };
    let folders = git::folders(&start.places(root), &start.repos, &start.hidden);
    if !folders.is_empty() {
        let (repos, hidden) = (&start.repos, &start.hidden);
        let wanted =
            Wanted { root, home: host.home, repos, hidden, kept: None, mounts: host.mounts };
        let (layer, state, is_new_git) = git::provide(&family, &folders, &wanted, overlay)?;
        layer.hold(job_dir)?;
        (base.git, base.git_state, is_new) = (Some(layer.name()), state, is_new || is_new_git);
    }
    files.iter().try_for_each(|layer| layer.hold(job_dir))?;
    drop(family);
    if is_new {
        shared::remove_unused_bases(host.state);
    }
    Ok(base)
}

fn relative(from: &Path, to: &Path) -> PathBuf {
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| std::path::Component::ParentDir);
    up.chain(to.components().skip(shared)).collect()
}

fn make_layers(gate: &Gate, job_dir: &Path, start: &Start) -> Result<(), Error> {
    make_mask(gate, job_dir, start)?;
    for tree in start.trees(gate.root(), job_dir) {
        // The view's root takes its mode and times from the upper layer.
        let stat = rustix::fs::stat(&tree.at).context(Step("read", &tree.at))?;
        make_folder(tree.written(), &stat).context(Step("create", tree.written()))?;
    }
    Ok(())
}

/// Even an empty mask is mounted, since a layer cannot be added when a secret appears later.
pub fn make_mask(gate: &Gate, job_dir: &Path, start: &Start) -> Result<(), Error> {
    let (root, mask) = (gate.root(), job_dir.join(MASK));
    rustix::fs::mkdir(&mask, 0o755.into()).context(Step("create", &mask))?;
    let mirror = Mirror { from: root, to: &mask };
    let mut hidden = start.hidden.iter();
    hidden.try_for_each(|path| mirror.whiteout(path).context(Step("hide", path.as_path())))?;
    redacted(gate, start).iter().try_for_each(|(path, copy)| copy.put_in_mask(root, job_dir, path))
}

fn redacted<'a>(gate: &Gate, start: &'a Start) -> Vec<(&'a ProjectPath, Redacted)> {
    let credentials = &credential_variables(gate);
    let redactor = Redactor { root: gate.root(), files: &gate.plan().files, credentials };
    start.hidden.iter().filter_map(|path| Some((path, redactor.read(path)?))).collect()
}

/// Gives the manifest of the project's copy.
fn make_copies(gate: &Gate, job_dir: &Path, start: &Start) -> Result<Table, Error> {
    let root = gate.root();
    let folders = git::folders(&start.places(root), &start.repos, &start.hidden);
    let mut manifest = Entries::new();
    for (number, tree) in start.trees(root, job_dir).iter().enumerate() {
        if number > 0 {
            copy_tree(Mirror { from: &tree.git_base, to: tree.written() }, &[], &[])?;
            continue;
        }
        let private = folders.iter().filter(|folder| folder.tree == 0);
        let private = private.map(|it| (it.path.clone(), tree.git_base.join(it.path.as_path())));
        let mirror = Mirror { from: root, to: tree.written() };
        manifest = copy_tree(mirror, &start.hidden, &private.collect::<Vec<_>>())?;
        for (path, copy) in redacted(gate, start) {
            copy.put_in_mask(root, job_dir, path)?;
            let placed = copy.write(mirror, path).and_then(|()| mirror.status(path));
            let stat = placed.context(Step("redact", path.as_path()))?;
            manifest.extend(stat.map(|stat| (path.clone(), Record::plain(Stamp::of(&stat)))));
        }
    }
    manifest.sort_by(|a, b| a.0.cmp(&b.0));
    next_tick();
    Table::create(&job_dir.join(MANIFEST), &[], &manifest)
}

fn outer_git_folders(root: &Path, repos: &[Repo]) -> Vec<PathBuf> {
    let mut outer: Vec<PathBuf> = Vec::new();
    for repo in repos.iter().filter(|repo| repo.folder.is_root()) {
        for folder in [&repo.common_dir, &repo.git_dir] {
            // A git folder that holds the project would bring its unsearched neighbours along.
            let apart = |root: &Path| !folder.starts_with(root) && !root.starts_with(folder);
            if apart(root)
                && root.canonicalize().is_ok_and(|root| apart(&root))
                && !outer.iter().any(|known| folder.starts_with(known))
            {
                outer.push(folder.clone());
            }
        }
    }
    outer
}
