//! The project as it is sent: no hidden, revealed or ignored file, no `.git`, and not the plan.

use super::link::Link;
use crate::Fault;
use crate::tree::{self, Change};
use crate::wire::{Node, PIECE_BYTES};
use pinion_error::Error;
use pinion_gate::hidden::{Entry, Secrecy, secrecy};
use pinion_gate::{Gate, ProjectPath};
use pinion_view::Workspace;
use rustix::fs::{Dir, FileType, OFlags, fstat, readlinkat};
use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub(super) fn take(gate: &Gate, workspace: &Workspace, home: &Path) -> Result<Vec<Change>, Fault> {
    let top = File::open(gate.root())?;
    let (mut entries, mut waiting) = (Vec::new(), vec![ProjectPath::root()]);
    let mut visit = |path: &ProjectPath| {
        let handle = tree::beneath(&top, path, OFlags::PATH)?;
        let found = fstat(&handle)?;
        let kind = FileType::from_raw_mode(found.st_mode);
        let entry = if kind.is_dir() { Entry::Folder } else { Entry::File };
        let revealed =
            entry == Entry::File && secrecy(&gate.plan().files, path, entry) == Secrecy::Revealed;
        if revealed || workspace.is_ignored(path, entry) || workspace.is_hidden(path) {
            return Ok(false);
        }
        let node = if kind.is_symlink() {
            link(gate.root(), home, path, readlinkat(&handle, "", Vec::new())?.as_bytes())
        } else {
            tree::read_node(&handle, &found, &mut io::sink())?
        };
        entries.extend((node != Node::Gone).then(|| (path.clone(), node)));
        io::Result::Ok(kind.is_dir())
    };
    while let Some(folder) = waiting.pop() {
        for name in
            Dir::new(tree::beneath(&top, &folder, OFlags::DIRECTORY)?).map_err(io::Error::from)?
        {
            let path = folder.join(name.map_err(io::Error::from)?.file_name().to_bytes());
            let Some(path) = path.filter(|path| !path.in_git() && !gate.is_plan_file(path)) else {
                continue;
            };
            match visit(&path) {
                Ok(is_folder) => waiting.extend(is_folder.then_some(path)),
                // A local job could not read it either.
                Err(error) if is_out_of_reach(&error) => {}
                Err(error) => {
                    return Err(Fault::Local(Error::failed(format_args!("read {path}"), error)));
                }
            }
        }
    }
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(entries)
}

fn is_out_of_reach(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied)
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

/// Sends the content that the runner lacks. It can ask only for what `trees` offered, once each.
pub(super) fn upload(
    link: &Link,
    missing: &[String],
    trees: [(&Path, &[Change]); 2],
) -> Result<(), Fault> {
    let tops = [File::open(trees[0].0)?, File::open(trees[1].0)?];
    let mut offered = HashMap::new();
    for (top, (_, changes)) in tops.iter().zip(trees) {
        offered
            .extend(tree::files(changes).map(|(path, size, digest)| (digest, (top, path, size))));
    }
    let mut pieces = Pieces { link, piece: Vec::new(), fault: None };
    for digest in missing {
        let (top, path, size) = (offered.remove(digest.as_str()))
            .ok_or_else(|| Fault::schema("it asks for content that was not offered"))?;
        let sent = tree::beneath(top, path, OFlags::NONBLOCK)
            .and_then(|file| tree::copy_hashed(File::from(file), size, &mut pieces));
        if !sent.is_ok_and(|(_, sent)| sent == *digest) {
            return Err(pieces.fault.unwrap_or_else(|| {
                Fault::Local(
                    Error::new(format!("{path} changed while it was being sent"))
                        .with_help("run this again"),
                )
            }));
        }
    }
    pieces.send()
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
