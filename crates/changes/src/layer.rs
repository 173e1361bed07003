//! The changes that would land, as a layer that an overlay can put on the project.

use crate::error::Error;
use crate::landing::Source;
use crate::node::{self, Delta, Deltas, Node, ancestors, is_folder};
use crate::tree::Tree;
use pinion_error::Context;
use pinion_fs::Unreadable;
use pinion_gate::ProjectPath;
use rustix::fs::{self, FileType, Mode, OFlags};
use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::AsFd;
use std::path::Path;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LayerTarget {
    /// An empty or missing folder.
    Nothing,
    /// A copy of the project, whose entries are replaced or removed.
    Copy,
}

pub(crate) fn write(
    deltas: &Deltas,
    project: &Tree,
    source: &dyn Source,
    dest: &Path,
    onto: LayerTarget,
) -> Result<(), Error> {
    std::fs::create_dir_all(dest).context(format_args!("make {}", dest.display()))?;
    let open = || Tree::open(dest, Unreadable::Open);
    let layer = open()?;

    // One whiteout or file covers all that a folder held.
    let covered = |path| {
        ancestors(path).any(|above| deltas.get(&above).is_some_and(|delta| !is_folder(&delta.new)))
    };
    // What is only renamed is the person's own, and may be hidden.
    let is_carried = |delta: &Delta| matches!(delta.new, Some(Node::Carried { .. }));
    let mut nodes: BTreeMap<ProjectPath, Option<Node>> = BTreeMap::new();
    for (path, delta) in deltas.iter().filter(|(path, delta)| !covered(path) && !is_carried(delta))
    {
        nodes.insert(path.clone(), delta.new.clone());
        for above in ancestors(path).filter(|above| !above.is_root()) {
            if nodes.contains_key(&above) {
                break;
            }
            nodes.insert(above.clone(), project.unhashed(&above)?);
        }
    }

    for (path, node) in &nodes {
        let folder = layer.parent(path)?.ok_or_else(|| Error::ProjectMoved(path.clone()))?;
        let name = path.name();
        if onto == LayerTarget::Copy {
            if is_folder(node)
                && let Some(kept) = open()?.folder(path)?
            {
                pinion_fs::set_mode(kept.as_fd(), 0o700).context(format_args!("copy {path}"))?;
                continue;
            }
            // The folders above it were just found to be no links.
            pinion_fs::remove_tree(&dest.join(path.as_path()))
                .context(format_args!("copy {path}"))?;
            if matches!(node, None | Some(Node::Special)) {
                continue;
            }
        }
        match node {
            Some(Node::Folder { .. }) => fs::mkdirat(&folder, name, Mode::RWXU),
            Some(Node::Link { target }) => fs::symlinkat(target.as_slice(), &folder, name),
            Some(node @ Node::File { mode, .. }) => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let to = File::from(
                    fs::openat(&folder, name, flags, Mode::RUSR)
                        .context(format_args!("copy {path}"))?,
                );
                let from = source.open(path, node)?;
                if !node::copy(&from, &to, node).context(format_args!("copy {path}"))? {
                    return Err(Error::JobMoved(path.clone()));
                }
                fs::fchmod(&to, Mode::from_raw_mode(*mode))
            }
            None | Some(Node::Special | Node::Carried { .. }) => {
                fs::mknodat(&folder, name, FileType::CharacterDevice, Mode::empty(), 0)
            }
        }
        .context(format_args!("copy {path}"))?;
    }
    for (path, node) in nodes.iter().rev() {
        if let Some(Node::Folder { mode }) = node
            && let Some(folder) = layer.folder(path)?
        {
            pinion_fs::set_mode(folder.as_fd(), *mode).context(format_args!("copy {path}"))?;
        }
    }
    Ok(())
}
