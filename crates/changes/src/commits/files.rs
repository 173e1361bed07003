//! A commit's files on disk, so that they are searched and verified as a job's files are.

use super::history::History;
use crate::change::{Change, Class, INSIDE_WRITE, Kind};
use crate::changes::Changes;
use crate::compare::{Compared, Sides};
use crate::node::{self, Delta, Node, is_folder};
use crate::selection::Selection;
use crate::tree::Tree;
use pinion_error::{Context, Error};
use pinion_fs::Unreadable;
use pinion_gate::ProjectPath;
use pinion_git::{LfsPointer, ObjectId, Version};
use pinion_view::Workspace;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::Path;

/// Some files of one commit, each compared with the project's. They last until the next are written.
pub(super) struct Files {
    tree: Tree,
    pub compared: BTreeMap<ProjectPath, Compared>,
}

impl History {
    /// Submodules are left out.
    pub fn write_files(
        &mut self,
        list: &[(ProjectPath, pinion_git::Change)],
        changes: &Changes,
    ) -> Result<Files, Error> {
        let folder = self.git.folder().join("files");
        let is_plain = |it: &Option<Version>| !it.is_some_and(|it| it.is_submodule());
        let plain = list
            .iter()
            .filter(|(_, it)| is_plain(&it.new) && (it.new.is_some() || is_plain(&it.old)));
        let present = plain.clone().filter_map(|(path, change)| Some((path, change.new?)));
        // The folders come first, so that none is reached through a link.
        let prepare = || {
            pinion_fs::remove_tree(&folder).and_then(|()| fs::create_dir(&folder))?;
            let mut parents = present.clone().filter_map(|(path, _)| path.parent());
            parents.try_for_each(|parent| fs::create_dir_all(folder.join(parent.as_path())))
        };
        prepare().context("write a commit's files")?;
        for (path, version) in present {
            let written = self.write_file(version, &folder.join(path.as_path()), changes);
            written.map_err(|error| error.within(path))?;
        }

        let tree = Tree::open(&folder, Unreadable::Open)?;
        let sides = Sides { old: &changes.project, new: &tree, max_bytes: u64::MAX };
        let compare = |(path, change): &(ProjectPath, pinion_git::Change)| {
            let delta = sides.unhashed(path, change.new.is_none())?;
            Ok((path.clone(), sides.read(path, delta, &changes.detector, &changes.stand_ins)?))
        };
        let compared = plain.map(compare).collect::<Result<_, Error>>()?;
        Ok(Files { tree, compared })
    }

    fn write_file(&mut self, version: Version, to: &Path, changes: &Changes) -> Result<(), Error> {
        let step = "write a commit's file";
        let content = self.git.objects.read(version.id);
        if version.mode == Version::LINK {
            return symlink(OsStr::from_bytes(&content?), to).context(step);
        }
        let mut file = File::options()
            .write(true)
            .create_new(true)
            .mode(version.mode & 0o777)
            .open(to)
            .context(step)?;
        let Ok(content) = content else { return self.git.write_blob(version.id, &file) };
        match LfsPointer::parse(&content) {
            Some(pointer) if self.fetch_lfs(&pointer, changes)? => {
                let from = File::open(self.git.folder().join(pointer.path()));
                self.pointers.insert(version.id, pointer);
                from.and_then(|mut from| std::io::copy(&mut from, &mut file)).map(drop)
            }
            _ => file.write_all(&content),
        }
        .context(step)
    }

    /// Brings the content into the quarantine. False if the job has none of its own.
    fn fetch_lfs(&self, pointer: &LfsPointer, changes: &Changes) -> Result<bool, Error> {
        if self.git.folder().join(pointer.path()).exists() {
            return Ok(true);
        }
        let path = self.job.common_dir.join(pointer.path());
        let path = path.strip_prefix(&self.job.written).ok();
        let Some(path) = path.and_then(|path| ProjectPath::new(path.as_os_str().as_bytes())) else {
            return Ok(false);
        };
        let Some(from) = Tree::open(&self.job.written, Unreadable::Open)?.file(&path)? else {
            return Ok(false);
        };
        if pointer.size > changes.max_bytes() {
            return Err(Error::refusal("its LFS content is larger than limits.disk_mb"));
        }
        self.keep_lfs(pointer, &from).map(|()| true)
    }

    pub fn keep_lfs(&self, pointer: &LfsPointer, from: &File) -> Result<(), Error> {
        let to = self.git.folder().join(pointer.path());
        let node = Node::File { mode: 0, size: pointer.size, hash: Some(pointer.oid.clone()) };
        let copy = || {
            to.parent().map(fs::create_dir_all).transpose()?;
            node::copy(from, &File::create(&to)?, &node)
        };
        match copy().context("copy an LFS object")? {
            true => Ok(()),
            false => Err(Error::refusal("its LFS content is not what its pointer names")
                .with_help("add the file again in the job")),
        }
    }

    /// The changes that give the project the content of `tree`, for verifiers to look at.
    pub fn as_changes(
        &mut self,
        tree: ObjectId,
        changes: &Changes,
        view: &Workspace,
    ) -> Result<Changes, Error> {
        let objects = &self.git.objects;
        let differing = objects.changes(objects.tree_of(self.person.commit)?, tree)?.into_iter();
        let placed = differing.filter_map(|it| Some((self.job.repo.in_project(&it.path)?, it)));
        let shown =
            placed.filter(|(path, it)| self.paths.contains_key(&it.path) || !view.is_hidden(path));
        let list: Vec<_> = shown.collect();
        let Files { tree, compared } = self.write_files(&list, changes)?;

        let mut all = Changes::none(&changes.gate, &changes.job_dir)?;
        all.job = tree;
        let mut waiting: Vec<_> = compared.into_iter().map(|(path, it)| (path, it.delta)).collect();
        waiting.retain(|(_, delta)| !delta.only_folders());
        while let Some((path, delta)) = waiting.pop() {
            // A folder in a file's place goes with all that it holds.
            if is_folder(&delta.old) {
                for child in all.project.children(&path)? {
                    let old = all.project.unhashed(&child)?;
                    waiting.push((child, Delta { old, new: None }));
                }
            }
            all.found.deltas.insert(path, delta);
        }
        let entry = |(path, delta)| {
            Change::new(path, Kind::of(delta), Class::Expected, false, INSIDE_WRITE)
        };
        all.found.entries = all.found.deltas.iter().map(entry).collect();
        all.landing(&Selection::default())?.whole()?;
        Ok(all)
    }
}
