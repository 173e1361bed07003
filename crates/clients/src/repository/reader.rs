//! Reading the repository as a job's base has it, so that nothing a job wrote is taken for set-up.

use crate::settings::Settings;
use pinion_error::Error;
use pinion_fs::Resolved;
use pinion_gate::ProjectPath;
use pinion_gate::hidden::{self, Entry, Secrecy};
use pinion_gate::plan::Files;
use pinion_view::{BaseEntry, Workspace};
use rustix::fs::{CWD, OFlags};
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io::Read;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const MAX_FILE_BYTES: u64 = 8 << 20;
const MAX_BYTES: u64 = 64 << 20;
/// Links can make a small tree endless.
const MAX_ENTRIES: usize = 10_000;
const MAX_DEPTH: usize = 12;

/// Paths are relative to the root. Links are followed while they stay in the project.
pub struct Repository<'a> {
    root: &'a Path,
    /// Where the client starts.
    cwd: &'a Path,
    files: &'a Files,
    source: Source<'a>,
    bytes_left: Cell<u64>,
    warnings: RefCell<Vec<Error>>,
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Nothing,
    Project,
    Base(&'a Workspace),
}

pub struct File {
    pub content: Vec<u8>,
    pub executable: bool,
}

impl<'a> Repository<'a> {
    /// For the time before a job has a base.
    pub fn empty(root: &'a Path, cwd: &'a Path, files: &'a Files) -> Self {
        let (cwd, source) = (cwd.strip_prefix(root).unwrap_or(Path::new("")), Source::Nothing);
        let (bytes_left, warnings) = (Cell::new(MAX_BYTES), RefCell::default());
        Self { root, cwd, files, source, bytes_left, warnings }
    }

    /// The person's files as they are, to report on.
    pub fn on_disk(self) -> Self {
        Self { source: Source::Project, ..self }
    }

    pub fn in_base(self, workspace: &'a Workspace) -> Self {
        Self { source: Source::Base(workspace), ..self }
    }

    pub fn root(&self) -> &Path {
        self.root
    }

    pub fn cwd(&self) -> &Path {
        self.cwd
    }

    /// `name` in each folder from the root down to where the client starts.
    pub fn along(&self, name: &str) -> Vec<PathBuf> {
        let upward: Vec<_> = self.cwd.ancestors().map(|folder| folder.join(name)).collect();
        upward.into_iter().rev().collect()
    }

    pub fn file(&self, path: &Path) -> Option<File> {
        let real = self.resolve(path)?;
        let BaseEntry::File { mode, size, content } = self.entry(&real) else { return None };
        // A link must not bring in what the job sees only masked, or not at all.
        let secrecy = hidden::secrecy(self.files, &real, Entry::File);
        if real.in_git() || !matches!(secrecy, Secrecy::Open | Secrecy::ByContent) {
            return None;
        }
        let left = self.bytes_left.get().checked_sub(size).filter(|_| size <= MAX_FILE_BYTES);
        let Some(left) = left else {
            self.leave_out(path, "it is over 8 MiB, or the whole set-up is over 64 MiB");
            return None;
        };
        self.bytes_left.set(left);
        // The base keeps no copy of an ignored file, which the job too sees as it is now.
        let place = content.unwrap_or_else(|| self.root.join(real.as_path()));
        let mut content = Vec::new();
        pinion_fs::open_file(CWD, place, OFlags::RDONLY | OFlags::NOFOLLOW)
            .and_then(|(file, _)| file.take(MAX_FILE_BYTES).read_to_end(&mut content))
            .inspect_err(|error| self.leave_out(path, error))
            .ok()?;
        Some(File { content, executable: mode & 0o100 != 0 })
    }

    pub fn text(&self, path: &Path) -> Option<String> {
        let text = String::from_utf8_lossy(&self.file(path)?.content).replace("\r\n", "\n");
        Some(text.trim_start_matches('\u{feff}').into())
    }

    /// A JSON or TOML file's settings. One that is missing has none.
    pub fn settings(&self, path: &Path) -> Settings {
        let Some(text) = self.text(path) else {
            if self.is_hidden(path) {
                self.leave_out(path, "it is hidden from the job");
            }
            return Settings::default();
        };
        let parsed = match path.extension().is_some_and(|ending| ending == "toml") {
            true => Settings::parse_toml(&text),
            false => Settings::parse(&text),
        };
        parsed.inspect_err(|why| self.leave_out(path, why)).unwrap_or_default()
    }

    /// The files at any depth below `folder`, as paths from there, in order.
    pub fn files_below(&self, folder: &Path) -> Vec<PathBuf> {
        let (mut found, mut waiting, mut seen) = (Vec::new(), vec![PathBuf::new()], 0);
        while let Some(below) = waiting.pop() {
            let Some(real) = self.resolve(&folder.join(&below)) else { continue };
            match self.entry(&real) {
                BaseEntry::File { .. } if seen > 0 => found.push(below),
                BaseEntry::Folder { .. } if below.iter().count() < MAX_DEPTH => {
                    let names = self.names(&real);
                    seen += names.len();
                    if seen > MAX_ENTRIES {
                        self.leave_out(&folder.join(below), "there are over 10,000 entries");
                        break;
                    }
                    let kept = names.iter().filter(|name| *name != Path::new("node_modules"));
                    waiting.extend(kept.map(|name| below.join(name)));
                }
                _ => {}
            }
        }
        found.sort();
        found
    }

    /// Every entry of this name in the folders that a job searches.
    pub fn all_named(&self, name: &str) -> Vec<PathBuf> {
        let Source::Base(workspace) = self.source else { return Vec::new() };
        let found = workspace.base_paths_named(name.as_bytes()).unwrap_or_default();
        found.iter().map(|path| path.as_path().into()).collect()
    }

    /// Tells the person that something of the repository's does not reach the client.
    pub fn leave_out(&self, path: &Path, why: impl std::fmt::Display) {
        self.warn(Error::new(format!("{} is left out: {why}", path.display())));
    }

    pub fn warn(&self, warning: Error) {
        let mut warnings = self.warnings.borrow_mut();
        if warnings.iter().all(|earlier| earlier.cause() != warning.cause()) {
            warnings.push(warning);
        }
    }

    pub fn take_warnings(&self) -> Vec<Error> {
        self.warnings.take()
    }

    fn is_hidden(&self, path: &Path) -> bool {
        let Source::Base(workspace) = self.source else { return false };
        let hidden = self.resolve(path).is_some_and(|real| workspace.is_hidden(&real));
        hidden && self.root.join(path).exists()
    }

    fn resolve(&self, path: &Path) -> Option<ProjectPath> {
        let inside = |path: &Path| ProjectPath::new(path.as_os_str().as_bytes());
        let link_at = |place: &Path| {
            Ok::<_, Infallible>(match inside(place).map(|place| self.entry(&place)) {
                Some(BaseEntry::Link { target: Some(target) }) => {
                    Some(std::ffi::OsString::from_vec(target).into())
                }
                _ => None,
            })
        };
        match pinion_fs::resolve(self.root, path, link_at) {
            Ok(Resolved::Inside(real)) => inside(&real),
            _ => None,
        }
    }

    fn entry(&self, path: &ProjectPath) -> BaseEntry {
        match self.source {
            Source::Nothing => BaseEntry::Absent,
            Source::Project => entry_on_disk(&self.root.join(path.as_path())),
            Source::Base(workspace) => workspace.base_entry(path).unwrap_or_else(|error| {
                self.leave_out(path.as_path(), error.cause());
                BaseEntry::Absent
            }),
        }
    }

    /// A superset of the folder's names: the base lists none in a folder that stays live.
    fn names(&self, folder: &ProjectPath) -> BTreeSet<PathBuf> {
        let on_disk = self.root.join(folder.as_path()).read_dir().into_iter().flatten().flatten();
        let mut names: BTreeSet<_> = on_disk.map(|entry| entry.file_name().into()).collect();
        if let Source::Base(workspace) = self.source {
            let paths = workspace.base_paths_in(folder).unwrap_or_default();
            names.extend(paths.iter().filter_map(|path| Some(path.as_path().file_name()?.into())));
        }
        names
    }
}

fn entry_on_disk(path: &Path) -> BaseEntry {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => BaseEntry::Folder { mode: found.mode() },
        Ok(found) if found.is_file() => {
            BaseEntry::File { mode: found.mode(), size: found.len(), content: None }
        }
        _ => path.read_link().map_or(BaseEntry::Absent, |target| BaseEntry::Link {
            target: Some(target.into_os_string().into_vec()),
        }),
    }
}
