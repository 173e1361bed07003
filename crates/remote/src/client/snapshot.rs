//! The job's base as it is sent: no hidden, revealed or ignored file, no `.git`, and not the plan.

use super::link::Link;
use crate::Fault;
use crate::tree::{self, Change};
use crate::wire::{Node, PIECE_BYTES};
use pinion_error::{Context, Error};
use pinion_gate::hidden::{Entry, Secrecy, secrecy};
use pinion_gate::{Gate, ProjectPath};
use pinion_view::{BaseEntry, Workspace, lineage};
use rustix::fs::{OFlags, fstat, readlinkat};
use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// How much of a project a runner is expected to lay out in a second.
const ENTRIES_PER_SECOND: usize = 200;
const BYTES_PER_SECOND: u64 = 8 << 20;

pub(super) struct Snapshot<'a> {
    gate: &'a Gate,
    workspace: &'a Workspace,
    home: &'a Path,
    project: File,
    /// Sorted. Some are secret only by their content, which no name tells.
    revealed: Vec<ProjectPath>,
    /// The base's copies of the files that were read. The others are live.
    copies: HashMap<ProjectPath, PathBuf>,
}

impl<'a> Snapshot<'a> {
    pub fn new(gate: &'a Gate, workspace: &'a Workspace, home: &'a Path) -> io::Result<Self> {
        let (project, revealed) = (File::open(gate.root())?, workspace.revealed());
        Ok(Self { gate, workspace, home, project, revealed, copies: HashMap::new() })
    }

    /// The whole base. What it leaves live, and `live` with all below, comes from the project.
    pub fn take(&mut self, live: &BTreeSet<ProjectPath>) -> Result<Vec<Change>, Fault> {
        let (mut entries, mut waiting) = (Vec::new(), vec![ProjectPath::root()]);
        while let Some(folder) = waiting.pop() {
            for path in self.names(&folder)? {
                let is_live =
                    lineage(&path).any(|it| live.contains(&it)) || self.workspace.is_live(&path)?;
                let node = if is_live { self.live_node(&path)? } else { self.node(&path)? };
                waiting.extend(matches!(node, Node::Folder { .. }).then(|| path.clone()));
                entries.extend((node != Node::Gone).then_some((path, node)));
            }
        }
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(entries)
    }

    /// What the base or the project has in `folder`.
    fn names(&self, folder: &ProjectPath) -> Result<BTreeSet<ProjectPath>, Error> {
        let present = tree::beneath(&self.project, folder, OFlags::DIRECTORY);
        let present = match present.and_then(pinion_fs::names) {
            Err(error) if is_out_of_reach(&error) => Vec::new(),
            names => names.context(format_args!("read {folder}"))?,
        };
        let present = present.iter().filter_map(|name| folder.join(&name.bytes));
        Ok(self.workspace.base_names(folder)?.into_iter().chain(present).collect())
    }

    /// What the base has at `path`, if that may be sent.
    pub fn node(&mut self, path: &ProjectPath) -> Result<Node, Error> {
        if path.in_git() {
            return Ok(Node::Gone);
        }
        Ok(match self.workspace.base_entry(path)? {
            BaseEntry::Folder { mode } if self.may_go(path, Entry::Folder) => Node::Folder { mode },
            BaseEntry::Absent | BaseEntry::Special | BaseEntry::Folder { .. } => Node::Gone,
            _ if !self.may_go(path, Entry::File) => Node::Gone,
            BaseEntry::Link { target: Some(target) } => {
                link(self.gate.root(), self.home, path, &target)
            }
            BaseEntry::File { mode, size, content: Some(copy) }
                if copy != self.gate.root().join(path.as_path()) =>
            {
                let read =
                    File::open(&copy).and_then(|it| tree::copy_hashed(it, size, &mut io::sink()));
                let (size, sha256) = read.context(format_args!("read the base's {path}"))?;
                self.copies.insert(path.clone(), copy);
                Node::File { mode, size, sha256 }
            }
            BaseEntry::File { .. } | BaseEntry::Link { .. } => self.live_node(path)?,
        })
    }

    fn live_node(&self, path: &ProjectPath) -> Result<Node, Error> {
        let read = || {
            let handle = tree::beneath(&self.project, path, OFlags::PATH)?;
            let found = fstat(&handle)?;
            let entry = if pinion_fs::is_folder(&found) { Entry::Folder } else { Entry::File };
            if !self.may_go(path, entry) {
                return Ok(Node::Gone);
            }
            match readlinkat(&handle, "", Vec::new()) {
                Ok(target) => Ok(link(self.gate.root(), self.home, path, target.as_bytes())),
                Err(_) => tree::read_node(&handle, &found, &mut io::sink()),
            }
        };
        match read() {
            // A local job could not read it either.
            Err(error) if is_out_of_reach(&error) => Ok(Node::Gone),
            node => node.context(format_args!("read {path}")),
        }
    }

    fn may_go(&self, path: &ProjectPath, entry: Entry) -> bool {
        let revealed = entry == Entry::File
            && (self.revealed.binary_search(path).is_ok()
                || secrecy(&self.gate.plan().files, path, entry) == Secrecy::Revealed);
        !(revealed
            || path.in_git()
            || self.gate.is_plan_file(path)
            || self.workspace.is_ignored(path, entry)
            || self.workspace.is_hidden(path))
    }

    /// Sends the content that the runner lacks. It can ask only for what was offered, once each:
    /// `base`, which was read from here, and the job's `own` changes.
    pub fn upload(
        &self,
        link: &Link,
        missing: &[String],
        base: &[Change],
        own: &[Change],
    ) -> Result<(), Fault> {
        let written = File::open(self.workspace.content_root())?;
        let base = tree::files(base).map(|file| (file, &self.project, self.copies.get(file.0)));
        let own = tree::files(own).map(|file| (file, &written, None));
        let mut offered: HashMap<_, _> = base.chain(own).map(|it| (it.0.2, it)).collect();
        let mut pieces = Pieces { link, piece: Vec::new(), fault: None };
        for digest in missing {
            let ((path, size, _), top, copy) = (offered.remove(digest.as_str()))
                .ok_or_else(|| Fault::schema("it asks for content that was not offered"))?;
            let file = match copy {
                Some(copy) => File::open(copy),
                None => tree::beneath(top, path, OFlags::NONBLOCK).map(File::from),
            };
            let sent = file.and_then(|file| tree::copy_hashed(file, size, &mut pieces));
            if !sent.is_ok_and(|(_, sent)| sent == *digest) {
                let changed = Error::new(format!("{path} changed while it was being sent"));
                return Err(pieces.fault.unwrap_or(changed.with_help("run this again").into()));
            }
        }
        pieces.send()
    }
}

pub(super) fn time_to_lay_out(link: &Link, trees: &[&[Change]]) -> Duration {
    let bytes: u64 = trees.iter().flat_map(|it| tree::files(it)).map(|it| it.1).sum();
    let entries = trees.iter().map(|it| it.len()).sum::<usize>() / ENTRIES_PER_SECOND;
    link.patience + Duration::from_secs(entries as u64 + bytes / BYTES_PER_SECOND)
}

fn is_out_of_reach(error: &io::Error) -> bool {
    pinion_fs::is_gone(error) || error.kind() == io::ErrorKind::PermissionDenied
}

/// An absolute link into the project becomes a relative one, and one into the home stays here.
fn link(root: &Path, home: &Path, path: &ProjectPath, target: &[u8]) -> Node {
    let whole = Path::new(OsStr::from_bytes(target));
    match whole.strip_prefix(root) {
        Ok(rest) => {
            let up = "../".repeat(path.parts().count().saturating_sub(1));
            Node::Link { target: format!("./{up}{}", tree::escape(rest.as_os_str().as_bytes())) }
        }
        Err(_) if home.parent().is_some() && whole.starts_with(home) => Node::Gone,
        Err(_) => Node::Link { target: tree::escape(target) },
    }
}

struct Pieces<'a> {
    link: &'a Link,
    piece: Vec<u8>,
    fault: Option<Fault>,
}

impl Pieces<'_> {
    fn send(&mut self) -> Result<(), Fault> {
        let piece = std::mem::take(&mut self.piece);
        if !piece.is_empty() {
            self.link.post("upload", &piece, self.link.time_for(piece.len() as u64), 0)?;
        }
        Ok(())
    }
}

impl Write for Pieces<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if (self.piece.len() + bytes.len()) as u64 > PIECE_BYTES
            && let Err(fault) = self.send()
        {
            self.fault = Some(fault);
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        self.piece.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
