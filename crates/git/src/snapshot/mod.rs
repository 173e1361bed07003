//! A job's own git folder: the person's at one moment, less credentials, and with borrowed objects.

mod capture;
mod listing;
mod part;

pub use part::{Content, Part};

use crate::config::{self, Includes};
use crate::index::Index;
use crate::objects::{Placement, Shown, kept_folder, object_folders};
use crate::refs::Position;
use crate::repo::Repo;
use capture::Contents;
use listing::{Listing, Role};
use pinion_error::{Context, Error};
use pinion_gate::ProjectPath;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub root: &'a Path,
    pub home: &'a Path,
    /// All of the project's.
    pub repos: &'a [Repo],
    pub hidden: &'a [ProjectPath],
    /// The folder for [`keep_objects`](crate::keep_objects).
    pub kept: Option<&'a Path>,
    /// Whether the job's cells can show a folder at another path than its own.
    pub mounts: bool,
}

pub struct Snapshot {
    /// Each folder comes before what is in it.
    pub parts: Vec<Part>,
    pub shown: Vec<Shown>,
    /// By git folder, for the repositories whose `HEAD` could be read.
    pub positions: Vec<(PathBuf, Position)>,
    pub stamp: String,
}

/// A digest of the status of all that a snapshot of `folder` would read there.
pub fn stamp(folder: &Path, repos: &[Repo]) -> Result<String, Error> {
    let listing = Listing::of(folder, &git_dirs(repos));
    Ok(listing.context(format_args!("read {}", folder.display()))?.stamp())
}

fn git_dirs(repos: &[Repo]) -> Vec<&Path> {
    repos.iter().map(|repo| &*repo.git_dir).collect()
}

impl Snapshot {
    /// Takes a repository's common folder, with the submodules and the used worktrees in it.
    pub fn take(folder: &Path, wanted: &Wanted) -> Result<Self, Error> {
        let positions = || {
            let here = wanted.repos.iter().filter(|repo| repo.git_dir.starts_with(folder));
            here.filter_map(|repo| Some((repo.git_dir.clone(), repo.position().ok()?))).collect()
        };
        let (listing, mut contents, positions) =
            capture::capture(folder, &git_dirs(wanted.repos), positions)
                .context(format_args!("copy {}", folder.display()))
                .map_err(|error| error.or_help("let git finish, and try again"))?;
        let mut snapshot =
            Self { parts: Vec::new(), shown: Vec::new(), positions, stamp: listing.stamp() };
        for (path, _) in listing.with(Role::GitFolder) {
            rewrite_index(&mut contents, folder, path, wanted);
            snapshot
                .borrow_objects(folder, path, wanted)
                .context("make a folder for git's objects")?;
        }
        for (path, (found, mut content)) in contents {
            if let (Role::Config, Content::File(text)) = (found.role, &mut content) {
                *text = rewrite_config(text, &folder.join(&path), folder, wanted);
            }
            let (mode, modified) = (found.mode & 0o777, found.modified);
            snapshot.parts.push(Part { path, mode, modified, content });
        }
        snapshot.finish(folder, wanted);
        Ok(snapshot)
    }

    /// `to` is new or empty.
    pub fn write(&self, to: &Path) -> Result<(), Error> {
        std::fs::create_dir_all(to)
            .and_then(|()| self.parts.iter().try_for_each(|part| part.write(to)))
            .context(format_args!("write {}", to.display()))
    }

    /// Names the person's objects as alternates. Git touches a pack that it reuses, and an overlay
    /// would then copy the whole pack.
    fn borrow_objects(&mut self, top: &Path, path: &Path, wanted: &Wanted) -> io::Result<()> {
        let (git_dir, place) = (top.join(path), Placement { mounts: wanted.mounts });
        let sources = object_folders(&git_dir);
        if sources.is_empty() || wanted.hides(&git_dir.join("objects")) {
            return Ok(());
        }
        let mut alternates = Vec::new();
        for (number, source) in sources.iter().enumerate() {
            alternates.push(place.live(source).at);
            self.shown.push(place.live(source));
            // Git LFS looks for its own objects beside each alternate.
            self.shown.extend(real(source.with_file_name("lfs/objects")).map(|it| place.live(&it)));
            // The person's own list of alternates names it by this path.
            if number > 0 && !wanted.is_in_view(source) {
                self.shown.push(Shown { source: source.clone(), at: source.clone() });
            }
        }
        if let Some(kept) = wanted.kept {
            for source in &sources {
                std::fs::create_dir_all(kept_folder(kept, source))?;
                alternates.push(kept_folder(&place.kept(kept).at, source));
            }
            self.shown.push(place.kept(kept));
        }
        let lines = alternates.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\n"]);
        let list = Content::File(lines.collect::<Vec<_>>().concat());
        let folders = ["objects", "objects/info", "objects/pack"].map(|it| path.join(it));
        self.parts.extend(folders.map(|folder| Part::new(folder, Content::Folder)));
        self.parts.push(Part::new(path.join("objects/info/alternates"), list));
        if let Some(annex) = real(git_dir.join("annex/objects")).map(|it| place.live(&it)) {
            self.parts.push(Part::new(path.join("annex"), Content::Folder));
            self.parts.push(Part::new(path.join("annex/objects"), Content::Link(annex.at.clone())));
            self.shown.push(annex);
        }
        Ok(())
    }

    fn finish(&mut self, folder: &Path, wanted: &Wanted) {
        let is_top = |part: &Part| part.path.as_os_str().is_empty();
        self.parts.retain(|part| !is_top(part) && !wanted.hides(&folder.join(&part.path)));
        self.parts.sort_by(|a, b| a.path.cmp(&b.path));
        self.parts.dedup_by(|a, b| a.path == b.path);
        self.shown.retain(|shown| !wanted.hides(&shown.source));
        self.shown.sort();
        self.shown.dedup();
    }
}

impl Wanted<'_> {
    fn hides(&self, path: &Path) -> bool {
        let inside = path.strip_prefix(self.root);
        inside.is_ok_and(|path| self.hidden.iter().any(|hidden| path.starts_with(hidden.as_path())))
    }

    fn is_in_view(&self, path: &Path) -> bool {
        path.starts_with(self.root) || self.repos.iter().any(|it| path.starts_with(&it.common_dir))
    }
}

/// The folder, if it exists and no link leads to it.
fn real(folder: PathBuf) -> Option<PathBuf> {
    folder.canonicalize().ok().filter(|real| *real == folder && real.is_dir())
}

/// Joins a split index, and marks what the job lacks. One that cannot be understood stays as it is.
fn rewrite_index(contents: &mut Contents, top: &Path, path: &Path, wanted: &Wanted) {
    let repo = wanted.repos.iter().find(|repo| repo.git_dir == top.join(path));
    let Some(repo) = repo.filter(|repo| !(wanted.hidden.is_empty() && repo.lead.is_root())) else {
        return;
    };
    let file = |name: &str| match contents.get(&path.join(name)) {
        Some((_, Content::File(bytes))) => Some(bytes),
        _ => None,
    };
    let index =
        file("index").and_then(|it| Index::parse(it, repo.hash(), |name| file(name).cloned()));
    if let Some(mut index) = index
        && index.skip(repo.absent(wanted.hidden))
        && let Some((_, content)) = contents.get_mut(&path.join("index"))
    {
        *content = Content::File(index.to_bytes());
    }
}

fn rewrite_config(text: &[u8], file: &Path, top: &Path, wanted: &Wanted) -> Vec<u8> {
    if !file.ends_with("config") && !file.ends_with("config.worktree") {
        return config::without_credentials(text).unwrap_or_else(|| text.to_vec());
    }
    let folder = file.parent().unwrap_or(top);
    let repo = wanted.repos.iter().find(|repo| repo.git_dir == folder || repo.common_dir == folder);
    let repo = repo.map_or((folder, folder), |repo| (&repo.git_dir, &repo.common_dir));
    let includes = Includes { home: wanted.home, repo: Some(repo), remote_urls: Vec::new() };
    config::for_job(text, file, includes, |target| wanted.is_in_view(target))
}
