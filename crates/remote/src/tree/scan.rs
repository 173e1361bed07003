//! What a job changed since the last look. Its processes may be writing meanwhile.

use super::{Base, Change, beneath, copy_hashed, escape};
use crate::Fault;
use crate::wire::Node;
use pinion_fs::{by_handle, is_gone};
use pinion_gate::ProjectPath;
use pinion_gate::subtree::below;
use pinion_view::{Events, Touch, Touched, Workspace};
use rustix::fs::{self, FileType, Mode, OFlags, Stat};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::os::fd::OwnedFd;
use std::time::Duration;

/// The ignored folders that come back at a job's end, together.
const IGNORED_BYTES: u64 = 64 << 20;
const IGNORED_ENTRIES: usize = 50_000;
/// File times advance in ticks, so a file this fresh could change again and keep its stamp.
const TICK: Duration = Duration::from_millis(20);

/// Below this many changes, looking at all of them is cheaper than starting inotify.
pub const WORTH_WATCHING: usize = 256;

/// How far a look goes into ignored folders, which can be huge.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    Shallow,
    Bounded,
    Whole,
}

type Stamp = (u64, u32, i64, Duration);

#[derive(Default)]
pub struct Scanner {
    known: BTreeMap<ProjectPath, (Node, Option<Stamp>)>,
    /// The ignored folders that the last look found too large.
    pub left_out: Vec<ProjectPath>,
    events: Option<Events>,
    /// Whether every listed folder was watched before the last whole look began.
    is_watching: bool,
}

impl Scanner {
    /// The changes, in order. Their files' bytes are appended to `pack`, up to its limit. A job without a
    /// workspace has changed nothing.
    pub fn look(
        &mut self,
        workspace: Option<&Workspace>,
        base: &Base,
        depth: Depth,
        mut pack: Option<(&mut File, u64)>,
    ) -> Result<Vec<Change>, Fault> {
        let top = workspace.map(|it| File::open(it.content_root())).transpose()?;
        let mut paths = BTreeMap::new();
        if let (Some(workspace), Some(top)) = (workspace, &top) {
            let heard = self.events.as_mut().map(Events::take);
            if let Some(heard) = heard.filter(|_| self.is_watching && depth == Depth::Shallow)
                && heard.iter().all(|path| self.is_plain_edit(top, base, path))
            {
                return self.reread_only(top, heard, pack);
            }
            paths = self.list(workspace, top, base, depth)?;
        }
        // What the job made and removed again leaves no trace in its layer.
        for (path, (node, _)) in &self.known {
            match node {
                _ if paths.contains_key(path) => {}
                _ if base.contains(path) => drop(paths.insert(path.clone(), Step::Keep)),
                Node::Gone => {}
                _ => drop(paths.insert(path.clone(), Step::Remove)),
            }
        }
        let (mut now, mut changes) = (BTreeMap::new(), Vec::new());
        for (path, step) in paths {
            let in_folder = path.parent().is_none_or(|parent| {
                parent.is_root() || matches!(now.get(&parent), Some((Node::Folder { .. }, _)))
            });
            if !in_folder {
                continue;
            }
            let before = self.known.get(&path);
            let found = match (step, &top, before) {
                (Step::Keep, _, Some(before)) => before.clone(),
                (Step::Read, Some(top), _) => reread(top, &path, before, pack.as_mut())?,
                _ => (Node::Gone, None),
            };
            if before.is_none_or(|(node, _)| *node != found.0) {
                changes.push((path.clone(), found.0.clone()));
            }
            now.insert(path, found);
        }
        self.known = now;
        Ok(changes)
    }

    /// Whether what happened at `path` can have changed no other path, nor how any is listed.
    fn is_plain_edit(&self, top: &File, base: &Base, path: &ProjectPath) -> bool {
        let is_folder = |path| matches!(self.known.get(path), Some((Node::Folder { .. }, _)));
        let parent = path.parent().unwrap_or_default();
        let in_folder = parent.is_root() || is_folder(&parent);
        let is_special =
            path.is_root() || path.in_git() || matches!(path.name(), b".gitignore" | b"pyvenv.cfg");
        if !in_folder || is_special || is_folder(path) {
            return false;
        }
        match beneath(top, path, OFlags::PATH).and_then(|it| Ok(fs::fstat(it)?)) {
            Ok(found) => FileType::from_raw_mode(found.st_mode).is_file() && found.st_nlink == 1,
            // A temporary file, as an editor renames over the real one.
            Err(error) => is_gone(&error) && !self.known.contains_key(path) && !base.contains(path),
        }
    }

    fn reread_only(
        &mut self,
        top: &File,
        paths: BTreeSet<ProjectPath>,
        mut pack: Option<(&mut File, u64)>,
    ) -> Result<Vec<Change>, Fault> {
        let mut changes = Vec::new();
        for path in paths {
            let before = self.known.get(&path);
            let found = reread(top, &path, before, pack.as_mut())?;
            if before.is_none() && found.0 == Node::Gone {
                continue;
            }
            if before.is_none_or(|(node, _)| *node != found.0) {
                changes.push((path.clone(), found.0.clone()));
            }
            self.known.insert(path, found);
        }
        Ok(changes)
    }

    /// A folder that is watched only from now on may have changed since it was listed.
    fn watch(&mut self, workspace: &Workspace, folders: &[ProjectPath]) {
        if self.events.is_none() && self.known.len() > WORTH_WATCHING {
            self.events = workspace.layer_events();
        }
        let Some(events) = &mut self.events else { return };
        let fresh = folders.iter().filter(|folder| events.watch_again(folder) != Some(true));
        self.is_watching = fresh.count() == 0;
    }

    /// Inotify cannot tell the person's saves from the job's writes.
    pub(crate) fn look_at_all_next(&mut self) {
        self.is_watching = false;
    }

    /// The file, link or removal that the client was last told of at `path`.
    pub(crate) fn reported(&self, path: &ProjectPath) -> Option<&Node> {
        let node = self.known.get(path).map(|(node, _)| node);
        node.filter(|node| !matches!(node, Node::Folder { .. }))
    }

    /// The job has a save of the person's at `path`, in place of any file of its own.
    pub(crate) fn forget(&mut self, path: &ProjectPath) {
        if !matches!(self.known.get(path), Some((Node::Folder { .. }, _))) {
            self.known.remove(path);
        }
    }

    fn list(
        &mut self,
        workspace: &Workspace,
        top: &File,
        base: &Base,
        depth: Depth,
    ) -> Result<BTreeMap<ProjectPath, Step>, Fault> {
        let step = |Touched { path, what }| match what {
            Touch::Removed | Touch::RemovedFolder | Touch::Scratch { removed: true } => {
                (path, Step::Remove)
            }
            _ => (path, Step::Read),
        };
        let size = |touched: &Touched| {
            let found = beneath(top, &touched.path, OFlags::PATH).and_then(|it| Ok(fs::fstat(it)?));
            found.map_or(0, |found| found.st_size.unsigned_abs())
        };
        let (mut paths, mut bytes, mut entries) = (BTreeMap::new(), 0_u64, 0);
        let mut folders = vec![ProjectPath::root()];
        self.left_out.clear();
        for touched in workspace.touched()? {
            let path = &touched.path;
            if touched.what == (Touch::Scratch { removed: false }) && !path.in_git() {
                // A folder that was sent holds files that git tracks in spite of its rules.
                if base.contains(path) || depth == Depth::Whole {
                    let inside = workspace.touched_below(path)?;
                    folders.extend(
                        inside
                            .iter()
                            .filter(|it| it.what == Touch::Folder)
                            .map(|it| it.path.clone()),
                    );
                    folders.push(path.clone());
                    paths.extend(inside.into_iter().map(step));
                } else if depth == Depth::Shallow {
                    paths.extend(below(&self.known, path).map(|(it, _)| (it.clone(), Step::Keep)));
                } else {
                    let inside = workspace.touched_below(path)?;
                    let more = inside.iter().map(size).fold(bytes, u64::saturating_add);
                    if more > IGNORED_BYTES || entries + inside.len() > IGNORED_ENTRIES {
                        self.left_out.push(path.clone());
                        paths.insert(touched.path, Step::Remove);
                        continue;
                    }
                    (bytes, entries) = (more, entries + inside.len());
                    paths.extend(inside.into_iter().map(step));
                }
            }
            folders.extend((touched.what == Touch::Folder).then(|| path.clone()));
            paths.extend([step(touched)]);
        }
        if depth == Depth::Shallow {
            self.watch(workspace, &folders);
        }
        paths.retain(|path, _| !path.in_git() && !path.is_root());
        Ok(paths)
    }
}

enum Step {
    Read,
    Remove,
    Keep,
}

fn reread(
    top: &File,
    path: &ProjectPath,
    before: Option<&(Node, Option<Stamp>)>,
    pack: Option<&mut (&mut File, u64)>,
) -> io::Result<(Node, Option<Stamp>)> {
    let mut raised = RaisedModes::default();
    let handle = match beneath(top, path, OFlags::PATH) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => raised.reach(top, path),
        handle => handle,
    };
    let handle = match handle {
        Err(error) if is_gone(&error) => return Ok((Node::Gone, None)),
        handle => handle?,
    };
    let (looked, found) = (pinion_store::log::now(), fs::fstat(&handle)?);
    let changed = Duration::new(found.st_ctime.unsigned_abs(), found.st_ctime_nsec as u32);
    let stamp = (found.st_ino, found.st_mode, found.st_size, changed);
    if let Some(before) = before.filter(|before| before.1 == Some(stamp)) {
        return Ok(before.clone());
    }
    if FileType::from_raw_mode(found.st_mode).is_file() {
        raised.raise(&handle, 0o400)?;
    }
    let node = match pack {
        None => read_node(&handle, &found, &mut io::sink())?,
        Some((pack, most)) => {
            let start = pack.stream_position()?;
            // A sparse file costs the job nothing, and would fill the disk here.
            if start.saturating_add(found.st_size.unsigned_abs()) > *most {
                return Err(io::Error::other("the changed files are over limits.disk_mb"));
            }
            let node = read_node(&handle, &found, *pack)?;
            if before.is_some_and(|(known, _)| *known == node) {
                pack.seek(SeekFrom::Start(start))?;
            }
            node
        }
    };
    Ok((node, (changed + TICK < looked).then_some(stamp)))
}

/// What an `O_PATH` handle is. A file's bytes go to `content`. Special files do not travel.
pub fn read_node(handle: &OwnedFd, found: &Stat, content: &mut dyn Write) -> io::Result<Node> {
    let mode = found.st_mode & 0o777;
    Ok(match FileType::from_raw_mode(found.st_mode) {
        FileType::Directory => Node::Folder { mode },
        FileType::Symlink => {
            Node::Link { target: escape(fs::readlinkat(handle, "", Vec::new())?.as_bytes()) }
        }
        FileType::RegularFile => {
            let file = File::open(by_handle(handle))?;
            let (size, sha256) = copy_hashed(file, found.st_size.unsigned_abs(), content)?;
            Node::File { mode, size, sha256 }
        }
        _ => Node::Gone,
    })
}

/// Permissions that a job took from its own files, given back until this is dropped.
#[derive(Default)]
struct RaisedModes(Vec<(OwnedFd, u32)>);

impl RaisedModes {
    fn raise(&mut self, handle: &OwnedFd, needed: u32) -> io::Result<()> {
        let mode = fs::fstat(handle)?.st_mode;
        if mode & needed != needed && !rustix::process::geteuid().is_root() {
            self.0.push((handle.try_clone()?, mode));
            fs::chmod(by_handle(handle), Mode::from_raw_mode(mode | needed))?;
        }
        Ok(())
    }

    fn reach(&mut self, top: &File, path: &ProjectPath) -> io::Result<OwnedFd> {
        let above: Vec<_> = std::iter::successors(path.parent(), ProjectPath::parent).collect();
        for folder in above.iter().rev().skip(1) {
            self.raise(&beneath(top, folder, OFlags::PATH | OFlags::DIRECTORY)?, 0o100)?;
        }
        beneath(top, path, OFlags::PATH)
    }
}

impl Drop for RaisedModes {
    fn drop(&mut self) {
        for (handle, mode) in &self.0 {
            let _ = fs::chmod(by_handle(handle), Mode::from_raw_mode(*mode));
        }
    }
}
