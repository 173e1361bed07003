//! What each kind of cell sees. The sandbox knows no plan, so the plan becomes mounts here.

pub(crate) mod cure;
mod git_config;
mod home_links;
mod landing;
pub mod level;
mod outside;
mod system;
mod throwaway;
mod tmp;
mod view;

pub use landing::Landing;
use pinion_fs::remove_tree;
pub use system::{shell, system_mounts};
pub use throwaway::{Throwaway, medium};
pub use tmp::{TMP, top_in_tmp};
pub(crate) use view::git_objects;
pub use view::open_view;

use cure::cannot_build;
use pinion_error::{Context, Error};
use pinion_fs::random_hex;
use pinion_gate::Plan;
use pinion_sandbox::{Cell, Mount, Spec, Starting};
use pinion_store::log::Medium;
use pinion_store::{Level, Record, Site};
use pinion_view::{Source, Tree};
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// Folders of a job that last from one supervisor to the next.
const KEPT: [&str; 3] = ["home", "tmp", "cache"];
/// The folder for what lasts as long as a cell.
const SCRATCH: &str = "cells";

/// Starts a cell's first process. Its mounts can be worked out meanwhile.
pub fn begin(level: Level) -> Result<Starting, Error> {
    Starting::new(level).map_err(|error| cannot_build(level, &error))
}

pub fn finish(starting: Starting, spec: Spec) -> Result<Cell, Error> {
    finish_while(starting, spec, || {})
}

pub(crate) fn finish_while(
    starting: Starting,
    spec: Spec,
    meanwhile: impl FnOnce(),
) -> Result<Cell, Error> {
    let level = starting.level();
    starting.finish_while(spec, meanwhile).map_err(|error| cannot_build(level, &error))
}

/// The variable that lets git find a repository above the root, where the view's mount ends.
pub fn git_looks_above() -> (OsString, OsString) {
    ("GIT_DISCOVERY_ACROSS_FILESYSTEM".into(), "1".into())
}

/// A cell's own folder in the job. Drop it after the cell.
pub struct Scratch {
    dir: PathBuf,
    next: u32,
    medium: Medium,
    /// For a layer in memory.
    memory_bytes: u64,
}

impl Scratch {
    pub fn new(record: &Record) -> Result<Self, Error> {
        let dir = record.dir().join(format!("{SCRATCH}-{}", random_hex(4)?));
        let medium = medium(record);
        let memory_bytes =
            if medium == Medium::Memory { throwaway::memory_bytes(record)? } else { 0 };
        Ok(Self { dir, next: 0, medium, memory_bytes })
    }

    /// A path that nothing has yet. Its parent may not exist either.
    pub fn path(&mut self) -> PathBuf {
        self.next += 1;
        self.dir.with_extension(self.next.to_string())
    }

    /// All that were handed out.
    pub fn paths(&self) -> Vec<PathBuf> {
        (1..=self.next).map(|number| self.dir.with_extension(number.to_string())).collect()
    }

    pub fn folder(&mut self) -> Result<PathBuf, Error> {
        let path = self.path();
        fs::create_dir(&path).context(format_args!("create {}", path.display()))?;
        Ok(path)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        for number in 1..=self.next {
            // What stays is swept when the job next starts, or is discarded.
            let _ = remove_tree(&self.dir.with_extension(number.to_string()));
        }
    }
}

/// Removes what the cells of a killed supervisor left. The caller holds the job's lock.
pub(crate) fn sweep(record: &Record) {
    for entry in fs::read_dir(record.dir()).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(SCRATCH.as_bytes()) {
            let _ = remove_tree(&entry.path());
        }
    }
}

/// The folder that the job's commands have as `/tmp`. They can put anything in it.
pub fn shared_tmp(record: &Record) -> PathBuf {
    record.dir().join("tmp")
}

/// Removes the job's home, `/tmp` and caches.
pub(crate) fn forget(record: &Record) {
    for name in KEPT {
        let _ = remove_tree(&record.dir().join(name));
    }
}

/// Whether commands left a file in the job's home, `/tmp` or caches.
pub(crate) fn hold_files(record: &Record) -> bool {
    KEPT.iter().any(|name| {
        let (top, mut found) = (record.dir().join(name), false);
        let walked = pinion_fs::walk_paths(&top, |path, stat| {
            found |= !pinion_fs::is_folder(stat) && !git_config::is_ours(&top.join(path));
            Ok(!found)
        });
        found || walked.is_err_and(|error| !pinion_fs::is_gone(&error))
    })
}

/// The parts that a job's cells are put together from.
pub struct Parts<'a> {
    pub record: &'a Record,
    pub plan: &'a Plan,
    /// Free of links. The private home is mounted here.
    pub home: PathBuf,
}

impl<'a> Parts<'a> {
    pub fn new(record: &'a Record, plan: &'a Plan) -> Self {
        let spelled = &record.site().home;
        let home = spelled.canonicalize().unwrap_or_else(|_| spelled.components().collect());
        // Some service accounts have the root folder as their home.
        let home = if home.parent().is_none() { "/home/user".into() } else { home };
        Self { record, plan, home }
    }

    fn site(&self) -> &Site {
        self.record.site()
    }

    /// A cell with the system, `files.outside` and the plan's limits. `own` are its home, `/tmp`,
    /// view and caches.
    pub fn spec(&self, own: Vec<Mount>, scratch: &mut Scratch) -> Result<Spec, Error> {
        let mut mounts = system::system_mounts_at(self.record.level());
        let outside = self.outside(scratch)?;
        // Neither may show through a system folder or `files.outside`. The view has its own mount.
        for private in [&self.site().state, &self.site().root] {
            let shown = mounts.iter().chain(&outside).any(|mount| private.starts_with(mount.at()));
            if shown && !own.iter().any(|mount| mount.at() == private) {
                mounts.push(Mount::blank(private));
            }
        }
        // Of two mounts at one path the later wins: `outside` over the home, the view over both.
        let (homes, rest): (Vec<_>, Vec<_>) = own
            .into_iter()
            .partition(|mount| mount.at() == self.home || mount.at() == Path::new("/tmp"));
        mounts.extend(homes.into_iter().chain(outside).chain(rest));
        mounts.push(Mount::link("/tmp", "/var/tmp"));
        if self.site().home != self.home {
            mounts.push(Mount::link(&self.home, &self.site().home));
        }
        let limits = &self.plan.limits;
        Ok(Spec {
            mounts,
            processes: Some(limits.processes.get()),
            shared_memory_bytes: limits.memory_mb.map(|size| size.get() << 20),
            ..Spec::default()
        })
    }

    /// The home and `/tmp` that the job's commands share.
    pub fn shared_home(&self) -> Result<Vec<Mount>, Error> {
        self.home_in(self.record.dir().join("home"), shared_tmp(self.record))
    }

    /// A home and `/tmp` that no earlier command has touched.
    pub fn fresh_home(&self, scratch: &mut Scratch) -> Result<Vec<Mount>, Error> {
        self.home_in(scratch.path(), scratch.path())
    }

    fn home_in(&self, home: PathBuf, tmp: PathBuf) -> Result<Vec<Mount>, Error> {
        if make_folder(&home, 0o755)? {
            git_config::seed(&self.site().home, &self.site().root, &home)
                .context("pass on git's settings")?;
            if self.record.level() == Level::Landlock {
                self.link_into(&home_links::NewHome(&home))?;
            }
        }
        make_folder(&tmp, 0o1777)?;
        Ok(vec![Mount::writable(tmp, "/tmp"), Mount::writable(home, &self.home)])
    }

    /// The job's view itself. Only one cell may mount it; others borrow it with `Cell::lend`.
    pub fn view(&self, trees: &[Tree], scratch: &mut Scratch) -> Result<Vec<Mount>, Error> {
        if scratch.medium == Medium::Copies {
            let copies = trees.iter().filter_map(|tree| match &tree.source {
                Source::Copy { tree: copy } => Some((&*tree.at, copy.clone())),
                Source::Overlay { .. } => None,
            });
            level::repoint_worktree(&copies.collect::<Vec<_>>())?;
        }
        let mount = |tree: &Tree| match &tree.source {
            Source::Overlay { lower, upper } => {
                Ok(Mount::overlay(lower, upper, &scratch.folder()?, &tree.at))
            }
            Source::Copy { tree: copy } => Ok(Mount::writable(copy, &tree.at)),
        };
        trees.iter().map(mount).chain(git_objects(trees).map(Ok)).collect()
    }

    /// The job's view under a throwaway layer, and where the project's changes will be.
    /// Nothing may write to the view meanwhile.
    pub fn throwaway_view(
        &self,
        trees: &[Tree],
        scratch: &mut Scratch,
    ) -> Result<(Vec<Mount>, Throwaway), Error> {
        let (mut mounts, mut copies, mut first) = (Vec::new(), Vec::new(), None);
        for tree in trees {
            let lower = match &tree.source {
                Source::Overlay { lower, upper } => [std::slice::from_ref(upper), lower].concat(),
                Source::Copy { tree } => vec![tree.clone()],
            };
            let (mount, upper) = scratch.throwaway(&lower, &tree.at)?;
            mounts.push(mount);
            if let Throwaway::Copy(copy) = &upper {
                copies.push((&*tree.at, copy.root().to_owned()));
            }
            first.get_or_insert(upper);
        }
        level::repoint_worktree(&copies)?;
        mounts.extend(git_objects(trees));
        Ok((mounts, first.ok_or_else(|| Error::new("the job has no view"))?))
    }
}

/// Whether the folder is new.
fn make_folder(path: &Path, mode: u32) -> Result<bool, Error> {
    match fs::create_dir(path) {
        Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => Ok(false),
        made => made
            .and_then(|()| fs::set_permissions(path, fs::Permissions::from_mode(mode)))
            .context(format_args!("create {}", path.display()))
            .map(|()| true),
    }
}
