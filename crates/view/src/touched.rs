//! Lists the paths that a job touched.

use crate::error::Step;
use crate::layer::{Filter, Layer, Mark, difference, read_upper};
use crate::mirror::Mirror;
use crate::notes::Notes;
use crate::record::lineage;
use crate::throwaway::ThrowawayCopy;
use crate::tree::{Layout, Tree};
use crate::workspace::Workspace;
use pinion_error::{Context, Error};
use pinion_fs::{FOLDER, is_gone, names};
use pinion_gate::ProjectPath;
use pinion_gate::hidden::Entry;
use pinion_gate::subtree::{below, within};
use pinion_git::ignore;
use rustix::fd::BorrowedFd;
use rustix::fs::{Mode, OFlags};
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind, Read};
use std::path::Path;

/// A folder that ignores itself does so in a line or two.
const MAX_RULE_BYTES: u64 = 4096;

/// Each path is listed once. Where a file replaced a folder, or the reverse, the new kind is
/// given, and the old folder's contents are listed as removed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Touched {
    pub path: ProjectPath,
    pub what: Touch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touch {
    /// A file, link or special file.
    Present,
    /// A folder of the job's layer.
    Folder,
    /// One file or link that the job saw.
    Removed,
    RemovedFolder,
    /// An ignored folder or a `.git`, not descended. Git hooks are still listed as files.
    Scratch {
        removed: bool,
    },
}

type Found = BTreeMap<ProjectPath, Touch>;
type Seen = BTreeMap<ProjectPath, Entry>;

impl Workspace {
    /// What the job touched, sorted by path.
    pub fn touched(&self) -> Result<Vec<Touched>, Error> {
        if Self::is_unfinished(&self.job_dir) {
            let name = self.job_dir.file_name().unwrap_or_default().display();
            return Err(Error::new(format!("job {name} is in the middle of a rewind or sync"))
                .with_help(format!("`pinion diff --job {name}` waits for it, or finishes it")));
        }
        let notes = self.notes()?;
        // What Pinion wrote in an ignored folder has to be seen, to be told from the job's work.
        let enter = |folder: &ProjectPath| {
            self.is_listed_within(folder) || below(&notes.written, folder).next().is_some()
        };
        let layer = self.layer(&notes, &enter)?;
        let open = |folder: &ProjectPath| !self.is_scratch(folder, Entry::Folder);
        let seen = |path: &ProjectPath| self.seen(&notes, path, &open);
        let all = self.without_followed(&notes, expand(&layer, &seen)?)?;
        self.fold_scratch(all, &self.content_root(), &seen)
    }

    /// The folders that the job has changed, and that no checkpoint holds.
    pub fn touched_without_checkpoints(&self) -> Result<Vec<ProjectPath>, Error> {
        let content = self.content_root();
        let is_environment = |folder: &ProjectPath| {
            content.join(folder.as_path()).join("pyvenv.cfg").symlink_metadata().is_ok()
        };
        let scratch =
            self.touched()?.into_iter().filter(|it| matches!(it.what, Touch::Scratch { .. }));
        let folders = scratch.map(|it| it.path).filter(|path| !path.in_git());
        Ok(folders.filter(|it| self.is_ignored(it, Entry::Folder) || is_environment(it)).collect())
    }

    /// For what the job writes in its own layer. `None` where inotify would miss that.
    pub fn layer_events(&self) -> Option<crate::follow::Events> {
        use crate::file_systems::{layers_report_writes, reports_changes};
        let is_heard = reports_changes(&self.job_dir)
            && (self.layout() == Layout::Copy || layers_report_writes());
        is_heard.then(|| crate::follow::Events::new(&self.content_root()))?
    }

    /// True only if the job wrote nothing at all.
    pub fn is_untouched(&self) -> bool {
        let trees = self.trees();
        let is_empty = |tree: &Tree| {
            let folder = rustix::fs::open(tree.written(), FOLDER, Mode::empty());
            folder.is_ok_and(|folder| names(folder).is_ok_and(|names| names.is_empty()))
        };
        let lists_nothing = || self.touched().is_ok_and(|all| all.is_empty());
        match self.layout() {
            _ if self.has_kept_applies() => false,
            Layout::Overlay => {
                let followed = || self.notes().is_ok_and(|notes| !notes.written.is_empty());
                trees.iter().all(is_empty)
                    || trees.iter().skip(1).all(is_empty) && followed() && lists_nothing()
            }
            // Copies of outer git folders have no manifest to compare with.
            Layout::Copy => trees.len() == 1 && lists_nothing(),
        }
    }

    /// The job's own layer. It may hold more than `enter` asks for.
    fn layer(&self, notes: &Notes, enter: Filter) -> Result<Layer, Error> {
        let Some(manifest) = &self.manifest else { return self.upper(notes, enter) };
        let mut made: BTreeMap<_, _> = manifest.below(&ProjectPath::root()).into_iter().collect();
        for (path, written) in &notes.written {
            match written {
                Some(record) => made.insert(path.clone(), *record),
                None => made.remove(path),
            };
        }
        difference(made, &self.content_root())
    }

    /// Removing a followed entry that no lower layer has leaves no whiteout, so one is added.
    fn upper(&self, notes: &Notes, enter: Filter) -> Result<Layer, Error> {
        let mut layer = read_upper(&self.content_root(), enter)?;
        for (path, _) in notes.written.iter().filter(|(_, written)| written.is_some()) {
            let parent = path.parent().unwrap_or_default();
            let is_listed =
                parent.is_root() || layer.get(&parent) == Some(&Mark::Merged) && enter(&parent);
            if is_listed && !layer.contains_key(path) {
                layer.insert(path.clone(), Mark::Whiteout);
            }
        }
        Ok(layer)
    }

    /// Takes out what Pinion wrote into an upper layer, and the folders that only lead to that.
    fn without_followed(&self, notes: &Notes, mut all: Found) -> Result<Found, Error> {
        let written = notes.written.keys().filter(|_| self.layout() == Layout::Overlay);
        let candidates: BTreeSet<_> = written.flat_map(lineage).collect();
        for path in candidates.iter().rev() {
            let is_followed = match all.get(path) {
                Some(Touch::Present) => self.is_as_written(notes, path),
                Some(Touch::Folder) if below(&all, path).next().is_none() => {
                    let base = self.judge(notes, path)?.version.record.map(|record| record.stamp);
                    let like = if base.is_some() { base } else { self.present(path)? };
                    let found = self.written_stamp(path);
                    like.zip(found).is_some_and(|(like, found)| like.same_entry(&found))
                }
                _ => false,
            };
            if is_followed {
                all.remove(path);
            }
        }
        Ok(all)
    }

    /// What a throwaway upper layer that was stacked on the job's view touched.
    pub fn touched_in(&self, upper: &Path) -> Result<Vec<Touched>, Error> {
        self.touched_by(&read_upper(upper, &|folder| self.is_listed_within(folder))?, upper)
    }

    /// The same for a copy of the job's view.
    pub fn touched_in_copy(&self, copy: &ThrowawayCopy) -> Result<Vec<Touched>, Error> {
        self.touched_by(&copy.layer()?, copy.root())
    }

    /// The entries that the base has directly in `folder`.
    pub fn base_names(&self, folder: &ProjectPath) -> Result<Vec<ProjectPath>, Error> {
        let seen = self.seen(&*self.notes()?, folder, &|path| path == folder)?;
        Ok(seen.into_keys().filter(|path| path != folder).collect())
    }

    fn touched_by(&self, top: &Layer, content: &Path) -> Result<Vec<Touched>, Error> {
        let notes = self.notes()?;
        let enter = |folder: &ProjectPath| self.is_listed_within(folder);
        let own = self.layer(&notes, &enter)?;
        let open = |folder: &ProjectPath| !self.is_scratch(folder, Entry::Folder);
        let seen = |path: &ProjectPath| {
            let mut seen = self.seen(&notes, path, &open)?;
            let covers =
                |path: ProjectPath| own.get(&path).is_some_and(|&mark| mark != Mark::Merged);
            seen.retain(|path, _| !lineage(path).any(covers));
            for (path, mark) in within(&own, path) {
                match mark {
                    Mark::Whiteout => None,
                    Mark::Leaf => seen.insert(path.clone(), Entry::File),
                    Mark::Merged | Mark::Opaque => seen.insert(path.clone(), Entry::Folder),
                };
            }
            Ok(seen)
        };
        self.fold_scratch(expand(top, &seen)?, content, &seen)
    }

    /// What the job touched at and below `folder`, with ignored folders opened up. A `.git` stays
    /// one entry.
    pub fn touched_below(&self, folder: &ProjectPath) -> Result<Vec<Touched>, Error> {
        let notes = self.notes()?;
        let related = |path: &ProjectPath| path.starts_with(folder) || folder.starts_with(path);
        let enter = |path: &ProjectPath| related(path) && !path.in_git();
        let mut layer = self.layer(&notes, &enter)?;
        layer.retain(|path, _| related(path));
        let all = expand(&layer, &|path| self.seen(&notes, path, &enter))?;
        let all = self.without_followed(&notes, all)?;
        let within = all.into_iter().filter(|(path, _)| {
            path.starts_with(folder) && !path.parent().is_some_and(|parent| parent.in_git())
        });
        let list = within.map(|(path, what)| {
            let what = if path.in_git() { what.as_scratch() } else { what };
            Touched { path, what }
        });
        Ok(list.collect())
    }

    fn is_scratch(&self, path: &ProjectPath, entry: Entry) -> bool {
        path.in_git() || (entry == Entry::Folder && self.is_ignored(path, entry))
    }

    /// Whether anything in this folder is listed by name.
    fn is_listed_within(&self, folder: &ProjectPath) -> bool {
        match within_git(folder).as_deref() {
            None => !self.is_ignored(folder, Entry::Folder),
            Some([] | [b"hooks", ..]) => true,
            Some([b"modules", .., last]) => !matches!(*last, b"objects" | b"refs" | b"logs"),
            Some(parts) => parts == [b"modules"],
        }
    }

    /// Turns each outermost ignored folder, new environment or `.git` into one entry.
    fn fold_scratch(
        &self,
        all: Found,
        content: &Path,
        seen: &dyn Fn(&ProjectPath) -> Result<Seen, Error>,
    ) -> Result<Vec<Touched>, Error> {
        // A rule of the job's counts only where all that it covers is the job's own.
        let mut generated = BTreeSet::new();
        for path in all.keys() {
            let folder = || path.parent().unwrap_or_default();
            let is_sign = match path.name() {
                b".gitignore" => excludes_own_folder(content, path),
                // Before Python 3.13, a virtual environment has no `.gitignore`.
                b"pyvenv.cfg" => {
                    folder().join(b"bin/python").is_some_and(|it| all.contains_key(&it))
                }
                _ => false,
            };
            if is_sign && !folder().is_root() && seen(&folder())?.is_empty() {
                generated.insert(folder());
            }
        }
        let (mut list, mut scratch) = (Vec::new(), BTreeSet::new());
        for (path, mut what) in all {
            let is_folder = matches!(what, Touch::Folder | Touch::RemovedFolder);
            if let Some(top) = lineage(&path).find(|above| scratch.contains(above)) {
                if is_folder || !top.in_git() || !is_hook(&path) {
                    continue;
                }
            } else if generated.contains(&path)
                || self.is_scratch(&path, if is_folder { Entry::Folder } else { Entry::File })
            {
                scratch.insert(path.clone());
                what = what.as_scratch();
            }
            list.push(Touched { path, what });
        }
        Ok(list)
    }

    /// What the job found at and below `path` before it touched it.
    fn seen(&self, notes: &Notes, path: &ProjectPath, enter: Filter) -> Result<Seen, Error> {
        let mut seen = Seen::new();
        let kind = |path: &ProjectPath| -> Result<Option<Entry>, Error> {
            if self.is_masked(notes, path) {
                return Ok(None);
            }
            let record = match (&self.manifest, notes.written.get(path)) {
                (Some(manifest), None) => manifest.get(path),
                _ => self.judge(notes, path)?.version.record,
            };
            // A secret that came and went unnoticed must not be deleted either.
            let record = record.filter(|_| !self.hides(notes, path));
            Ok(record.map(|r| if r.stamp.is_folder() { Entry::Folder } else { Entry::File }))
        };
        let Some(entry) = kind(path)? else { return Ok(seen) };
        seen.insert(path.clone(), entry);
        if entry == Entry::File || !enter(path) {
            return Ok(seen);
        }
        let table = self.manifest.as_ref().unwrap_or(&self.baseline);
        let mut candidates: BTreeSet<_> = table.below(path).into_iter().map(|(p, _)| p).collect();
        candidates.extend(below(&notes.based, path).map(|(path, _)| path.clone()));
        if self.layout() == Layout::Overlay {
            self.add_present(path, enter, &mut candidates)?;
        }
        let mut open = BTreeSet::from([path.clone()]);
        for candidate in candidates {
            if candidate.parent().is_some_and(|parent| open.contains(&parent))
                && let Some(entry) = kind(&candidate)?
            {
                if entry == Entry::Folder && enter(&candidate) {
                    open.insert(candidate.clone());
                }
                seen.insert(candidate, entry);
            }
        }
        Ok(seen)
    }

    /// Adds what the project has below `folder` now.
    fn add_present(
        &self,
        folder: &ProjectPath,
        enter: Filter,
        paths: &mut BTreeSet<ProjectPath>,
    ) -> Result<(), Error> {
        let mut waiting = vec![folder.clone()];
        while let Some(folder) = waiting.pop() {
            let original = self.root.join(folder.as_path());
            let opened = rustix::fs::open(&original, FOLDER, Mode::empty());
            let listing = match opened.map_err(io::Error::from).and_then(names) {
                Err(e) if is_gone(&e) || e.kind() == ErrorKind::PermissionDenied => continue,
                listing => listing.context(Step("read", &original))?,
            };
            for name in listing {
                let Some(path) = folder.join(&name.bytes) else { continue };
                if name.kind.is_dir() && enter(&path) {
                    waiting.push(path.clone());
                }
                paths.insert(path);
            }
        }
        Ok(())
    }
}

impl Touch {
    fn as_scratch(self) -> Self {
        Self::Scratch { removed: matches!(self, Self::Removed | Self::RemovedFolder) }
    }
}

/// Spells out what a layer's whiteouts and replacements removed.
fn expand(
    layer: &Layer,
    seen: &dyn Fn(&ProjectPath) -> Result<Seen, Error>,
) -> Result<Found, Error> {
    let mut all = BTreeMap::new();
    for (path, &mark) in layer {
        let covered =
            || lineage(path).skip(1).any(|above| layer.get(&above) == Some(&Mark::Opaque));
        if mark != Mark::Merged && !covered() {
            all.extend(seen(path)?.into_iter().map(|(path, entry)| {
                (path, if entry == Entry::Folder { Touch::RemovedFolder } else { Touch::Removed })
            }));
        }
        // Parents come first, so this overrides what an opaque folder above removed.
        match mark {
            Mark::Whiteout => None,
            Mark::Leaf => all.insert(path.clone(), Touch::Present),
            Mark::Merged | Mark::Opaque => all.insert(path.clone(), Touch::Folder),
        };
    }
    Ok(all)
}

/// `rules` is a `.gitignore` that the job wrote below `content`.
fn excludes_own_folder(content: &Path, rules: &ProjectPath) -> bool {
    let read = |folder: BorrowedFd, name: &[u8]| {
        let mut text = Vec::new();
        let (file, _) = pinion_fs::open_file(folder, name, OFlags::NOFOLLOW)?;
        file.take(MAX_RULE_BYTES).read_to_end(&mut text).map(|_| text)
    };
    let text = Mirror { from: content, to: content }.in_parent(rules, read);
    text.is_ok_and(|it| (it.len() as u64) < MAX_RULE_BYTES && ignore::excludes_own_folder(&it))
}

/// The parts of a path after its first `.git`.
fn within_git(path: &ProjectPath) -> Option<Vec<&[u8]>> {
    let mut parts = path.parts();
    parts.find(|part| part.eq_ignore_ascii_case(b".git"))?;
    Some(parts.collect())
}

/// Git runs no `.sample`, and `git init` writes a dozen of them.
fn is_hook(path: &ProjectPath) -> bool {
    let parts = within_git(path).unwrap_or_default();
    matches!(parts[..], [b"hooks", ..] | [b"modules", .., b"hooks", _])
        && !path.name().ends_with(b".sample")
}
