//! Git's index: which paths it tracks, and changed copies of it.

mod format;
mod whole;

pub(crate) use format::Entry;
pub use format::Version;
use pinion_error::{Context, Error};
pub(crate) use whole::{Index, MAX_BYTES};

use crate::folder::Folders;
use crate::repo::Repo;
use pinion_fs::read_start;
use pinion_gate::ProjectPath;
use rustix::fs::CWD;
use std::io;
use std::ops::Range;

/// The tracked paths, sorted. It is empty if the index is missing or cannot be understood.
#[derive(Default)]
pub struct Tracked {
    names: Vec<u8>,
    spans: Vec<Range<usize>>,
}

impl Tracked {
    pub fn of(repo: &Repo) -> Self {
        let (mut tracked, hash) = (Self::default(), repo.hash());
        let bytes = read(repo, "index").unwrap_or_default();
        let extensions = format::parse(&bytes, hash, |path, _| tracked.add(path));
        if extensions.is_some_and(|all| all.iter().any(|raw| raw.starts_with(b"link"))) {
            tracked = Self::default();
            let joined = Index::parse(&bytes, hash, |name| read(repo, name));
            joined.iter().flat_map(|it| it.entries.keys()).for_each(|(path, _)| tracked.add(path));
        }
        tracked
    }

    fn add(&mut self, path: &[u8]) {
        self.spans.push(self.names.len()..self.names.len() + path.len());
        self.names.extend(path);
    }

    /// The paths below `folder`, which is empty for the top.
    pub fn below(&self, folder: &[u8]) -> TrackedBelow<'_> {
        let all = TrackedBelow { names: &self.names, spans: &self.spans, skipped: 0 };
        if folder.is_empty() { all } else { all.below(folder) }
    }
}

/// The tracked paths in one folder, spelled from there. A search among them is short.
#[derive(Clone, Copy, Default)]
pub struct TrackedBelow<'a> {
    names: &'a [u8],
    spans: &'a [Range<usize>],
    /// The length of the folder's own path, with its slash.
    skipped: usize,
}

impl TrackedBelow<'_> {
    pub fn is_empty(self) -> bool {
        self.spans.is_empty()
    }

    pub fn has(self, path: &[u8]) -> bool {
        self.spans.binary_search_by(|span| self.path(span).cmp(path)).is_ok()
    }

    /// Whether `folder` holds a tracked file, or is a submodule.
    pub fn has_folder(self, folder: &[u8]) -> bool {
        !self.below(folder).is_empty() || self.has(folder)
    }

    fn below(self, folder: &[u8]) -> Self {
        let prefix = [folder, b"/"].concat();
        let rest = &self.spans[self.spans.partition_point(|span| self.path(span) < &prefix[..])..];
        let spans = &rest[..rest.partition_point(|span| self.path(span).starts_with(&prefix))];
        Self { spans, skipped: self.skipped + prefix.len(), ..self }
    }

    fn path(&self, span: &Range<usize>) -> &[u8] {
        self.names.get(span.start + self.skipped..span.end).unwrap_or_default()
    }
}

/// Marks `hidden` paths skip-worktree in the job's index, so that git does not take them for
/// deleted. False if the job's git holds the index.
pub fn skip_hidden(repo: &Repo, job: &Folders, hidden: &[ProjectPath]) -> io::Result<bool> {
    let lacking = || {
        let (mut index, written) = Index::read(&job.own, repo.hash())?;
        io::Result::Ok(index.skip(repo.absent(hidden)).then_some((index, written)))
    };
    // Even a lock would make the job's git folder count as touched.
    if lacking()?.is_none() {
        return Ok(true);
    }
    let Some(lock) = job.own.lock("index")? else { return Ok(false) };
    lacking()?.map(|(index, written)| lock.commit(&index.to_bytes(), written)).transpose()?;
    Ok(true)
}

/// What the person's index has at each of `paths`.
pub fn staged<'a>(
    repo: &Repo,
    paths: impl Iterator<Item = &'a [u8]>,
) -> Result<Vec<Option<Version>>, Error> {
    let (index, _) =
        Index::read(&Folders::of(repo)?.own, repo.hash()).context("read git's index")?;
    Ok(paths.map(|path| index.get(path).map(Entry::version)).collect())
}

pub fn staged_in_the_way(path: &[u8]) -> Error {
    let path = pinion_gate::text::escape_bytes(path);
    Error::refusal(format!("what you have staged for {path} does not fit the job's commits"))
        .with_help("commit it or unstage it, and run the command again")
}

fn read(repo: &Repo, name: &str) -> Option<Vec<u8>> {
    read_start(CWD, repo.git_dir.join(name), MAX_BYTES).ok()
}
