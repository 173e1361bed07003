//! The layer that holds a project's git state, for each tree of the view: all but the objects.

use super::family::Family;
use super::layer::{KEPT_OBJECTS, Layer};
use crate::codec::{Reader, Writer};
use crate::error::Step;
use crate::mirror::{Mirror, make_opaque};
use crate::record::lineage;
use crate::tree::locate;
use pinion_error::{Context, Error};
use pinion_gate::ProjectPath;
use pinion_git::{Position, Repo, Shown, Snapshot, Wanted};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub const KIND: &str = "git";

/// A repository's branch and commit. Either is empty if it has none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Head {
    pub branch: Vec<u8>,
    pub commit: Vec<u8>,
}

/// By the folder of the repository's working tree.
pub type Heads = std::collections::BTreeMap<ProjectPath, Head>;

impl From<&Position> for Head {
    fn from(position: &Position) -> Self {
        Self {
            branch: position.branch.clone().unwrap_or_default(),
            commit: position.commit.map(|id| id.as_bytes().to_vec()).unwrap_or_default(),
        }
    }
}

/// What a job has to know about the layer.
#[derive(Clone, Debug, Default)]
pub struct GitState {
    pub objects: Vec<Shown>,
    /// By the repository's git folder.
    pub heads: Vec<(PathBuf, Head)>,
}

impl GitState {
    pub fn write(&self, out: &mut Writer) {
        out.list(&self.objects, |out, shown| {
            out.host_path(&shown.source);
            out.host_path(&shown.at);
        });
        out.list(&self.heads, |out, (git_dir, head)| {
            out.host_path(git_dir);
            out.bytes(&head.branch);
            out.bytes(&head.commit);
        });
    }

    pub fn read(from: &mut Reader) -> Option<Self> {
        let shown =
            |from: &mut Reader| Some(Shown { source: from.host_path()?, at: from.host_path()? });
        let head = |from: &mut Reader| {
            let git_dir = from.host_path()?;
            Some((git_dir, Head { branch: from.bytes()?.into(), commit: from.bytes()?.into() }))
        };
        Some(Self { objects: from.list(shown)?, heads: from.list(head)? })
    }
}

/// A folder of git's that a tree of the view shows.
pub struct GitFolder {
    pub host: PathBuf,
    pub tree: usize,
    pub path: ProjectPath,
}

/// The outermost git folders of `repos` that lie in the trees at `places`, and are not `hidden`.
pub fn folders(places: &[&Path], repos: &[Repo], hidden: &[ProjectPath]) -> Vec<GitFolder> {
    let mut all: Vec<_> = repos.iter().flat_map(|repo| [&repo.common_dir, &repo.git_dir]).collect();
    all.sort();
    all.dedup_by(|inner, outer| inner.starts_with(outer));
    let located = all.into_iter().filter_map(|host| {
        let (tree, path) = locate(places.iter().copied(), host)?;
        let is_shown = tree > 0 || !(path.is_root() || is_hidden(hidden, &path));
        is_shown.then(|| GitFolder { host: host.clone(), tree, path })
    });
    located.collect()
}

fn is_hidden(hidden: &[ProjectPath], path: &ProjectPath) -> bool {
    lineage(path).any(|path| hidden.binary_search(&path).is_ok())
}

/// The layer's part for one tree.
pub fn tree(layer: &Layer, number: usize) -> PathBuf {
    layer.tree().join(number.to_string())
}

/// Where the layer keeps objects that the person's `git gc` could remove.
pub fn kept_objects(layer: &Layer) -> PathBuf {
    layer.0.join(KEPT_OBJECTS)
}

/// The layer for `folders` as they are now, and whether it is new.
pub fn provide(
    family: &Family,
    folders: &[GitFolder],
    wanted: &Wanted,
    overlay: bool,
) -> Result<(Layer, GitState, bool), Error> {
    let stamp = |folder: &GitFolder| pinion_git::stamp(&folder.host, wanted.repos);
    let stamps = folders.iter().map(stamp).collect::<Result<Vec<_>, _>>()?;
    let reuse = |layer: Layer| {
        let details = layer.read().ok().filter(|_| layer.is_sound())?.details;
        let mut details = Reader(&details);
        let is_current = details.bytes()? == key(folders, &stamps, wanted);
        Some((layer, GitState::read(&mut details).filter(|_| is_current)?, false))
    };
    if let Some(found) = family.latest(KIND).pop().and_then(reuse) {
        return Ok(found);
    }
    let layer = family.new_layer(KIND)?;
    let kept = kept_objects(&layer);
    let state = layer.make(|| {
        let (mut state, mut stamps) = (GitState::default(), Vec::new());
        for folder in [kept.clone(), tree(&layer, 0)] {
            fs::create_dir(&folder).context(Step("create", &folder))?;
        }
        for folder in folders {
            let mut snapshot =
                Snapshot::take(&folder.host, &Wanted { kept: Some(&kept), ..*wanted })?;
            snapshot.parts.retain(|part| {
                let path = folder.path.join(part.path.as_os_str().as_bytes());
                folder.tree > 0 || !path.is_some_and(|path| is_hidden(wanted.hidden, &path))
            });
            let top = tree(&layer, folder.tree);
            let to: PathBuf = top.join(folder.path.as_path()).components().collect();
            if folder.tree == 0 {
                let mirror = Mirror { from: wanted.root, to: &top };
                mirror.copy(&folder.path).context(Step("create", &to))?;
                if overlay {
                    File::open(&to).and_then(make_opaque).context(Step("create", &to))?;
                }
            }
            snapshot.write(&to)?;
            state.heads.extend(snapshot.positions.iter().map(|it| (it.0.clone(), (&it.1).into())));
            state.objects.extend(snapshot.shown);
            stamps.push(snapshot.stamp);
        }
        state.objects.sort_by(|a, b| a.at.cmp(&b.at));
        state.objects.dedup();
        let mut details = Writer::default();
        details.bytes(&key(folders, &stamps, wanted));
        state.write(&mut details);
        layer.write_table(&details.0, &Vec::new()).map(|()| state)
    })?;
    family.set_latest(KIND, std::slice::from_ref(&layer))?;
    Ok((layer, state, true))
}

/// All that the layer depends on, besides what its family has in common.
fn key(folders: &[GitFolder], stamps: &[String], wanted: &Wanted) -> Vec<u8> {
    let mut out = Writer::default();
    out.list(folders, |out, folder| out.host_path(&folder.host));
    out.list(stamps, |out, stamp| out.bytes(stamp.as_bytes()));
    out.list(wanted.hidden, |out, path| out.bytes(path.as_bytes()));
    let mut git_dirs: Vec<_> = wanted.repos.iter().map(|repo| &repo.git_dir).collect();
    git_dirs.sort();
    out.list(&git_dirs, |out, folder| out.host_path(folder));
    out.0
}
