//! What a cell is made of.

use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::Path;

/// For init and the reapers, and for a watcher to see a limit on processes passed and name it.
pub(crate) const PROCESS_SLACK: u64 = 32;

/// How a cell is confined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Namespaces, an overlay and seccomp, with Landlock as a second layer.
    #[default]
    Namespaces,
    /// Landlock and seccomp alone. Nothing is mounted: a cell may use its mounts' sources where
    /// they are, and the paths in a [`Program`](crate::Program)'s folder and environment follow.
    Landlock,
}

/// A cell sees `/proc`, a minimal `/dev` and these mounts, and nothing else.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Spec {
    /// In any order. Of two at one path, the later is on top.
    pub mounts: Vec<Mount>,
    /// A hard limit on processes and threads. The kernel exempts root.
    pub processes: Option<u64>,
    /// Ports of the cell's loopback for the host to serve; 0 picks a free one.
    pub listen: Vec<u16>,
    /// The size of `/dev/shm`.
    pub shared_memory_bytes: Option<u64>,
    /// Filled in by the cell: the host's terminals that are its own.
    pub terminals: Vec<OsString>,
    /// Held until the cell's last process is gone, even if the host's end dies first.
    #[serde(skip)]
    pub lock: Option<OwnedFd>,
}

/// Something at a path of the cell. That path must be absolute, and is never reached by a link.
#[derive(Debug, Serialize, Deserialize)]
pub struct Mount {
    pub(crate) at: OsString,
    pub(crate) kind: Kind,
    /// See [`Mount::without`].
    pub(crate) absent: Vec<OsString>,
    #[serde(skip)]
    pub(crate) lent: Option<OwnedFd>,
}

/// Paths are `OsString`, as serde refuses a `PathBuf` that is not UTF-8.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Kind {
    ReadOnly(OsString),
    Writable(OsString),
    Layers { lower: Vec<OsString> },
    Overlay { lower: Vec<OsString>, upper: OsString, work: OsString },
    InMemory { lower: OsString, hidden: Vec<OsString>, bytes: Option<u64> },
    Memory,
    Lent { writable: bool },
    File(Vec<u8>),
    Blank,
    Link(OsString),
}

fn name(path: impl AsRef<Path>) -> OsString {
    path.as_ref().into()
}

impl Mount {
    fn new(at: impl AsRef<Path>, kind: Kind) -> Self {
        Self { at: name(at), kind, absent: Vec::new(), lent: None }
    }

    /// A file or folder of the host. Sockets in it stay live, so prefer [`Mount::layers`].
    pub fn read_only(source: impl AsRef<Path>, at: impl AsRef<Path>) -> Self {
        Self::new(at, Kind::ReadOnly(name(source)))
    }

    /// A folder of the host, read-only and with no file that is root's own, so that root reads only
    /// what everyone can. `None` where the kernel or the file system cannot show it so.
    pub fn public(source: &Path) -> Option<Self> {
        let tree = crate::sys::disowned_mount(source).ok()?;
        Some(Self { lent: Some(tree), ..Self::new(source, Kind::Lent { writable: false }) })
    }

    /// A file or folder of the host, written in place.
    pub fn writable(source: impl AsRef<Path>, at: impl AsRef<Path>) -> Self {
        Self::new(at, Kind::Writable(name(source)))
    }

    /// Folders merged read-only, the top one first. Sockets and pipes in them are dead.
    pub fn layers(lower: &[impl AsRef<Path>], at: impl AsRef<Path>) -> Self {
        Self::new(at, Kind::Layers { lower: lower.iter().map(name).collect() })
    }

    /// A copy-on-write view. `work` is a new empty folder on the file system of `upper`.
    pub fn overlay(lower: &[impl AsRef<Path>], upper: &Path, work: &Path, at: &Path) -> Self {
        let lower = lower.iter().map(name).collect();
        Self::new(at, Kind::Overlay { lower, upper: name(upper), work: name(work) })
    }

    /// A folder of the host, read-only and without the relative paths `hidden`.
    pub fn hiding(folder: &Path, hidden: &[impl AsRef<Path>]) -> Self {
        if hidden.is_empty() {
            return Self::layers(&[folder], folder);
        }
        let hidden = hidden.iter().map(name).collect();
        Self::new(folder, Kind::InMemory { lower: name(folder), hidden, bytes: None })
    }

    /// A copy-on-write view without the relative paths `hidden`. Its changes are kept in `bytes`
    /// of memory, which [`Cell::upper`](crate::Cell::upper) shows.
    pub fn in_memory(lower: &Path, hidden: &[impl AsRef<Path>], bytes: u64, at: &Path) -> Self {
        let hidden = hidden.iter().map(name).collect();
        Self::new(at, Kind::InMemory { lower: name(lower), hidden, bytes: Some(bytes) })
    }

    /// Keeps relative paths that the bottom layer lacks from showing if the host makes them later.
    /// Their folders must exist. It does nothing for a mount that has no layers.
    pub fn without(self, paths: &[impl AsRef<Path>]) -> Self {
        Self { absent: paths.iter().map(name).collect(), ..self }
    }

    /// An empty writable folder that is gone with the cell.
    pub fn memory(at: impl AsRef<Path>) -> Self {
        Self::new(at, Kind::Memory)
    }

    /// A read-only file with this content.
    pub fn file(content: Vec<u8>, at: impl AsRef<Path>) -> Self {
        Self::new(at, Kind::File(content))
    }

    /// Covers whatever another mount shows at `at` with an empty file or folder.
    pub fn blank(at: impl AsRef<Path>) -> Self {
        Self::new(at, Kind::Blank)
    }

    /// A symbolic link, unless something is there already.
    pub fn link(target: impl AsRef<Path>, at: impl AsRef<Path>) -> Self {
        Self::new(at, Kind::Link(name(target)))
    }

    pub(crate) fn lent(tree: OwnedFd, at: &Path) -> Self {
        Self { lent: Some(tree), ..Self::new(at, Kind::Lent { writable: true }) }
    }

    /// A mount from [`Cell::lend`](crate::Cell::lend), but read-only and at another path.
    pub fn read_only_at(self, at: impl AsRef<Path>) -> Self {
        let kind = match self.kind {
            Kind::Writable(source) => Kind::ReadOnly(source),
            _ => Kind::Lent { writable: false },
        };
        Self { at: name(at), kind, ..self }
    }

    pub fn at(&self) -> &Path {
        Path::new(&self.at)
    }

    /// The path in the cell and the one on the host.
    pub(crate) fn written_in_place(&self) -> Option<(&Path, &Path)> {
        let Kind::Writable(source) = &self.kind else { return None };
        Some((self.at(), Path::new(source)))
    }

    pub(crate) fn is_writable(&self) -> bool {
        matches!(
            self.kind,
            Kind::Writable(_)
                | Kind::Overlay { .. }
                | Kind::InMemory { bytes: Some(_), .. }
                | Kind::Memory
                | Kind::Lent { writable: true }
        )
    }
}
