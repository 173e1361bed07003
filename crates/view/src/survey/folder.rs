//! Surveys one folder.

use super::{Checkout, Survey, Surveyor, Task};
use crate::error::Step;
use crate::record::{Record, Stamp, flag};
use pinion_error::{Context, Error};
use pinion_fs::{FOLDER, Name, is_gone, names, read_start, status};
use pinion_gate::ProjectPath;
use pinion_gate::hidden::{Entry, is_dependency_folder};
use pinion_git::ignore::{self, RuleFile, Scope};
use pinion_git::index::TrackedBelow;
use pinion_git::{MAX_TEXT_BYTES, Repo};
use rustix::fd::OwnedFd;
use rustix::fs::{Access, AtFlags, FileType, Mode, accessat, openat};
use std::io::{self, ErrorKind};
use std::sync::Arc;

impl Surveyor<'_> {
    /// Records the folder and its files, and gives the folders in it that are still to be listed.
    pub(super) fn list(&self, mut task: Task, survey: &mut Survey) -> Result<Vec<Task>, Error> {
        let found = match self.contents(&mut task, survey) {
            Ok(found) => found,
            Err(error) if !task.path.is_root() && is_gone(&error) => return Ok(Vec::new()),
            // A job could unlock its own copy of a folder that was never searched.
            Err(error) if !task.path.is_root() && is_out_of_reach(&error) => {
                task.record.flags |= flag::HIDDEN | flag::CLOSED;
                Vec::new()
            }
            Err(error) => {
                return Err(error).context(Step("read", &self.root.join(task.path.as_path())));
            }
        };
        survey.entries.push((task.path, task.record));
        Ok(found)
    }

    fn contents(&self, task: &mut Task, survey: &mut Survey) -> io::Result<Vec<Task>> {
        let folder = openat(self.handle, task.path.as_path(), FOLDER, Mode::empty())?;
        let names = names(&folder)?;
        let holds = |wanted: &[u8]| names.iter().any(|name| name.bytes == wanted);
        let tracked = task.record.has(flag::TRACKED);
        if !task.path.is_root() && !tracked && holds(b"pyvenv.cfg") && !self.plan_names(&task.path)
        {
            task.record.flags |= flag::CLOSED;
        }
        if holds(b".git") {
            self.enter_repo(task, survey);
        }
        // A virtual environment ignores itself with a file of its own, so closed folders count.
        if names.iter().any(|name| name.bytes == b".gitignore" && name.kind.is_file())
            && let Ok(text) = read_start(&folder, ".gitignore", MAX_TEXT_BYTES)
        {
            let file = RuleFile::new(task.path.clone(), ProjectPath::root(), Scope::Folder, text);
            Arc::make_mut(&mut task.rules).push(file.clone());
            survey.rules.push(file);
        }
        let mut found = Vec::new();
        if !task.record.has(flag::CLOSED) {
            let builds = holds(b"Cargo.toml") || holds(b"pom.xml") || holds(b"build.sbt");
            let checkout = task.checkout.clone();
            let tracked = checkout.as_ref().map(|it| it.tracked_in(&task.path)).unwrap_or_default();
            task.narrow_reach(&names, tracked);
            for name in &names {
                found.extend(self.entry(task, &folder, name, builds, tracked, survey)?);
            }
        }
        Ok(found)
    }

    fn enter_repo(&self, task: &mut Task, survey: &mut Survey) {
        let top: std::path::PathBuf = self.root.join(task.path.as_path()).components().collect();
        let Some(repo) = Repo::at(&top, task.path.clone(), ProjectPath::root()) else { return };
        survey.repos.push(repo.clone());
        if !task.excluded || task.record.has(flag::TRACKED) {
            let file = RuleFile::of_repo(&repo, &top, self.home);
            survey.rules.push(file.clone());
            (task.rules, task.excluded) = (Arc::new(vec![file]), false);
            task.checkout = Some(Checkout::new(repo));
        }
    }

    fn entry(
        &self,
        task: &Task,
        folder: &OwnedFd,
        name: &Name,
        builds: bool,
        tracked: TrackedBelow,
        survey: &mut Survey,
    ) -> io::Result<Option<Task>> {
        let Some(path) = task.path.join(&name.bytes) else { return Ok(None) };
        let entry = if name.kind.is_dir() { Entry::Folder } else { Entry::File };
        let is_tracked = match entry {
            Entry::File => tracked.has(&name.bytes),
            Entry::Folder => tracked.has_folder(&name.bytes),
        };
        let is_searched = !is_tracked && name.kind.is_file();
        let search = || if is_searched { task.search(folder, &path, tracked) } else { None };
        let mut flags = self.secrecy_flags(folder, name, &path, search, survey);
        if is_tracked {
            flags |= flag::TRACKED;
        }
        if task.excluded && flags == 0 && entry == Entry::File && !self.stamp_all {
            let stamp =
                Stamp { inode: name.inode, mode: name.kind.as_raw_mode(), ..Stamp::default() };
            survey.entries.push((path, Record { stamp, flags: flag::NAME_ONLY | flag::LIVE }));
            return Ok(None);
        }
        let Some(stat) = status(folder, &name.bytes[..])? else { return Ok(None) };
        if self.owner.is_some_and(|owner| owner != (stat.st_uid, stat.st_gid)) {
            flags |= flag::STAND_IN;
        }
        let mut record = Record { stamp: Stamp::of(&stat), flags };
        let ignored = task.excluded && !record.has(flag::TRACKED | flag::STAND_IN);
        if ignored || !can_be_copied(folder, name, &record) {
            record.flags |= flag::LIVE;
        }
        if record.stamp.is_folder() {
            let excluded = task.excluded || ignore::matches(&task.rules, &path, Entry::Folder);
            if excluded {
                record.flags |= flag::LIVE;
            }
            // `target` is also a common name for a folder of sources.
            let generated = is_dependency_folder(&name.bytes)
                && !record.has(flag::TRACKED)
                && (name.bytes != b"target" || excluded || builds);
            if record.has(flag::HIDDEN)
                || ((generated || name.bytes == b".git") && !self.plan_names(&path))
            {
                record.flags |= flag::CLOSED;
            } else if (self.wanted)(&path) {
                return Ok(Some(Task { path, record, excluded, ..task.clone() }));
            }
        }
        survey.entries.push((path, record));
        Ok(None)
    }

    /// Whether `files.hide` or `files.redact` spells out a path in this folder.
    fn plan_names(&self, folder: &ProjectPath) -> bool {
        let mut patterns = self.files.hide.iter().chain(&self.files.redact);
        patterns.any(|pattern| pattern.fixed_prefix().starts_with(folder))
    }
}

fn can_be_copied(folder: &OwnedFd, name: &Name, record: &Record) -> bool {
    let surely_readable = record.stamp.mode & 0o400 != 0 && !record.has(flag::STAND_IN);
    let readable = || accessat(folder, &name.bytes[..], Access::READ_OK, AtFlags::EACCESS).is_ok();
    match record.stamp.kind() {
        FileType::RegularFile => surely_readable || readable(),
        kind => kind.is_dir() || kind.is_symlink(),
    }
}

fn is_out_of_reach(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::InvalidFilename)
}
