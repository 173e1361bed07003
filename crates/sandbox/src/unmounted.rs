//! The host's side of a cell without namespaces, where nothing can be shown at another path.

use crate::spec::Kind;
use crate::{Program, Spec, Usage, process_tree};
use pinion_error::{Context, Error};
use rustix::pty::{OpenptFlags, ptsname};
use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

/// `/dev/pts` holds the person's terminals too, so the rules name a few that are opened
/// beforehand. Later ones work as well, but cannot be opened again as `/dev/stderr`.
const TERMINALS: usize = 4;

pub(crate) struct Unmounted {
    /// Where each mount would be and where it really is, the topmost last.
    places: Vec<(PathBuf, PathBuf)>,
    /// The read-only ones that are elsewhere, such as a verifier's tree. Arguments name them.
    read_only: Vec<(PathBuf, PathBuf)>,
    terminals: Mutex<Vec<(OwnedFd, OwnedFd)>>,
}

impl Unmounted {
    /// The mounts are sorted.
    pub fn prepare(spec: &mut Spec) -> Result<Self, Error> {
        if !spec.listen.is_empty() {
            return Err(Error::failed("open a port", "the landlock level has no network"));
        }
        let terminals: Vec<_> = (0..TERMINALS).map_while(|_| terminal().ok()).collect();
        let names = terminals.iter().filter_map(|(ours, _)| ptsname(ours, Vec::new()).ok());
        spec.terminals = names.map(|name| OsString::from_vec(name.into_bytes())).collect();

        let (mut places, mut read_only) = (Vec::<(PathBuf, PathBuf)>::new(), Vec::new());
        for mount in &spec.mounts {
            let source = match &mount.kind {
                Kind::ReadOnly(source) | Kind::Writable(source) => source,
                Kind::InMemory { lower, .. } => lower,
                Kind::Layers { lower } => lower.last().unwrap_or(&mount.at),
                _ => continue,
            };
            places.push((mount.at().into(), source.into()));
            read_only.extend(
                places.last().filter(|_| !mount.is_writable() && *source != mount.at).cloned(),
            );
        }
        // A link to a writable folder, as `$HOME` may be, stands for that folder.
        for mount in &spec.mounts {
            let Kind::Link(target) = &mount.kind else { continue };
            let mut writable = spec.mounts.iter().filter_map(crate::Mount::written_in_place);
            if let Some((_, source)) = writable.find(|(at, _)| at == target) {
                places.push((mount.at().into(), source.into()));
            }
        }
        places.sort_by_key(|(at, _)| at.components().count());
        Ok(Self { places, read_only, terminals: Mutex::new(terminals) })
    }

    /// Where a path of the cell really is.
    pub fn locate(&self, path: &Path) -> PathBuf {
        let found = self
            .places
            .iter()
            .rev()
            .find_map(|(at, source)| moved(path.as_os_str(), at, source).map(PathBuf::from));
        found.unwrap_or_else(|| path.into())
    }

    /// The program, with its folder and the paths in its environment where they really are.
    pub fn relocate(&self, program: &Program) -> Program {
        let mut program = program.clone();
        program.cwd = self.locate(program.cwd.as_ref()).into();
        for word in &mut program.args {
            let found = self.read_only.iter().find_map(|(at, source)| moved(word, at, source));
            *word = found.unwrap_or_else(|| word.clone());
        }
        program.env.retain(|(name, _)| name != "TMPDIR");
        program.env.push(("TMPDIR".into(), "/tmp".into()));
        for (name, value) in &mut program.env {
            if name.as_encoded_bytes().ends_with(b"PATH") {
                let folders = std::env::split_paths(value).map(|folder| self.locate(&folder));
                if let Ok(joined) = std::env::join_paths(folders) {
                    *value = joined;
                }
            } else if name == "HOME" {
                // The private one, even where the real home can be read.
                let home = Path::new(value);
                let moved = self.places.iter().find(|(at, source)| at == home && at != source);
                *value = moved.map_or(home, |(_, source)| source).into();
            } else {
                *value = self.locate(Path::new(value)).into();
            }
        }
        program
    }

    pub fn terminal(&self) -> Result<(OwnedFd, OwnedFd), Error> {
        let spare = self.terminals.lock().unwrap_or_else(PoisonError::into_inner).pop();
        spare.map_or_else(|| terminal().context("open a terminal"), Ok)
    }
}

/// `text` with `source` in place of a leading folder `at`. The rest may be no path, and stays as is.
fn moved(text: &OsStr, at: &Path, source: &Path) -> Option<OsString> {
    let rest = text.as_encoded_bytes().strip_prefix(at.as_os_str().as_encoded_bytes())?;
    matches!(rest, [] | [b'/', ..])
        .then(|| OsString::from_vec([source.as_os_str().as_encoded_bytes(), rest].concat()))
}

/// A new pseudo-terminal's two ends.
pub(crate) fn terminal() -> rustix::io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let ours = rustix::pty::openpt(flags)?;
    rustix::pty::unlockpt(&ours)?;
    let theirs = rustix::pty::ioctl_tiocgptpeer(&ours, flags)?;
    Ok((ours, theirs))
}

/// What the commands below a monitor use. Init and the reapers are Pinion's own.
pub(crate) fn usage(proc: BorrowedFd<'_>, monitor: i32) -> Usage<'_> {
    let processes =
        below(proc, monitor).into_iter().filter_map(|pid| process_tree::status(proc, pid));
    let processes: Vec<_> = processes.collect();
    let init = processes.iter().find(|process| process.parent == monitor).map(|init| init.pid);
    let commands =
        processes.into_iter().filter(|it| it.parent != monitor && Some(it.parent) != init);
    Usage::of(proc, commands)
}

/// This is asked many times a second, so it avoids reading every process of the host.
fn below(proc: BorrowedFd<'_>, monitor: i32) -> Vec<i32> {
    let listed =
        |pid, thread| std::fs::read_to_string(format!("/proc/{pid}/task/{thread}/children"));
    if listed(monitor, monitor).is_err() {
        return process_tree::descendants(proc, monitor, &HashSet::new());
    }
    let (mut found, mut waiting) = (HashSet::new(), vec![monitor]);
    while let Some(pid) = waiting.pop() {
        let Ok(threads) = process_tree::open_folder(proc, &format!("{pid}/task")) else { continue };
        for thread in process_tree::numbers(std::os::fd::AsFd::as_fd(&threads)) {
            let children = listed(pid, thread).unwrap_or_default();
            let children = children.split(' ').filter_map(|child| child.parse::<i32>().ok());
            waiting.extend(children.filter(|&child| found.insert(child)));
        }
    }
    found.into_iter().collect()
}
