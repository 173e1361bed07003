//! A job's stored view of its project.

use crate::error::{Step, damaged};
use crate::first_release;
use crate::mirror::is_whiteout;
use crate::notes::Notes;
use crate::record::{Stamp, flag, lineage};
use crate::shared::git;
use crate::start::{MASK, Start, stored_name};
use crate::survey::holds_secret;
use crate::table::Table;
use crate::tree::{Layout, Tree, locate};
use pinion_error::{Context, Error};
use pinion_fs::{locked, remove_tree, status, sync_each};
use pinion_gate::hidden::{self, Entry, Secrecy};
use pinion_gate::plan::Files;
use pinion_gate::{Gate, ProjectPath};
use pinion_git::{Repo, ignore};
use rustix::fs::{CWD, Stat};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock};

pub const BASELINE: &str = "baseline";
pub const MANIFEST: &str = "manifest";
pub const NOTES: &str = "notes";
/// The content of the base's files that are newer than the shared layers.
pub const FOLLOWED: &str = "followed";

pub const CHECKPOINTS: &str = "checkpoints";
/// What the checkpoints' files held, by digest.
pub const CONTENT: &str = "content";
/// There while a rewind or a sync is under way.
pub const UNFINISHED: &str = "unfinished";

pub struct Workspace {
    pub(crate) root: PathBuf,
    pub(crate) job_dir: PathBuf,
    pub(crate) files: Files,
    /// The variables of `network.credential`.
    pub(crate) credentials: Vec<String>,
    pub(crate) start: Start,
    pub(crate) baseline: Table,
    /// The entries of the copy as it was made, in the `Copy` layout.
    pub(crate) manifest: Option<Table>,
    pub(crate) notes: Mutex<Notes>,
    /// How many calls of [`Self::in_one_reading`] are under way.
    batches: AtomicUsize,
    sound: OnceLock<bool>,
}

impl Workspace {
    /// Also true for a view that holds work but has lost its table, which then fails to open.
    pub fn exists(job_dir: &Path) -> bool {
        let has = |name| job_dir.join(name).exists();
        let is_filled = |mut names: std::fs::ReadDir| names.next().is_some();
        has(BASELINE)
            || job_dir.join("upper").read_dir().is_ok_and(is_filled)
            || has(MANIFEST) && has(NOTES)
    }

    /// Whether a rewind or a sync is under way, or was cut short. Running the job settles it.
    pub fn is_unfinished(job_dir: &Path) -> bool {
        job_dir.join(UNFINISHED).exists()
    }

    /// Opens what [`create`](Self::create) stored. It writes nothing.
    pub fn open(gate: &Gate, job_dir: &Path) -> Result<Self, Error> {
        let file = job_dir.join(BASELINE);
        let baseline = Table::open(&file)?;
        let start = Start::read(baseline.preface());
        let start = start.filter(|start| start.base.is_none() == baseline.is_first_version());
        let start = start.ok_or_else(|| damaged(&file))?;
        let copied = start.layout == Layout::Copy;
        let manifest = copied.then(|| Table::open(&job_dir.join(MANIFEST))).transpose()?;
        let view = Self::assemble(gate, job_dir, start, baseline, manifest);
        match view.start.base {
            Some(_) => drop(view.notes()?),
            None => *locked(&view.notes) = first_release::read_notes(job_dir)?,
        }
        Ok(view)
    }

    pub(crate) fn assemble(
        gate: &Gate,
        job_dir: &Path,
        start: Start,
        baseline: Table,
        manifest: Option<Table>,
    ) -> Self {
        Self {
            root: gate.root().to_owned(),
            job_dir: job_dir.to_owned(),
            files: gate.plan().files.clone(),
            credentials: credential_variables(gate),
            start,
            baseline,
            manifest,
            notes: Mutex::new(Notes::at(job_dir.join(NOTES))),
            batches: AtomicUsize::new(0),
            sound: OnceLock::new(),
        }
    }

    pub fn job_dir(&self) -> &Path {
        &self.job_dir
    }

    /// The person's, when the view was made.
    pub fn home(&self) -> &Path {
        &self.start.home
    }

    pub fn layout(&self) -> Layout {
        self.start.layout
    }

    /// The project, and then the git folders that it needs from outside its root.
    pub fn trees(&self) -> Vec<Tree> {
        self.start.trees(&self.root, &self.job_dir)
    }

    /// The repository that holds the root.
    pub(crate) fn repo(&self) -> Option<&Repo> {
        self.start.repos.iter().find(|repo| repo.folder.is_root())
    }

    /// The path from the repository's top to the root, if they differ.
    pub fn lead(&self) -> Option<&ProjectPath> {
        self.repo().map(|repo| &repo.lead).filter(|lead| !lead.is_root())
    }

    /// Whether the job seems to have run `git commit`. This is for a hint, and can be faked.
    pub fn has_committed(&self) -> bool {
        let trees = self.trees();
        let message = |repo: &Repo| {
            let (tree, path) = locate(trees.iter().map(|tree| &*tree.at), &repo.git_dir)?;
            Some(trees.get(tree)?.written().join(path.as_path()).join("COMMIT_EDITMSG"))
        };
        let found = self.repo().and_then(message).and_then(|file| status(CWD, file).ok()?);
        // A rewind removes it, or puts the base's back with its old time.
        found
            .is_some_and(|stat| !is_whiteout(&stat) && Stamp::of(&stat).modified >= self.start.time)
    }

    /// Where the job's version of a touched path lies. It also holds files that are not the job's.
    pub fn content_root(&self) -> PathBuf {
        self.job_dir.join(if self.layout() == Layout::Copy { "tree" } else { "upper" })
    }

    /// Whether the path is kept from the job, by its name or by the content of the person's file.
    pub fn is_hidden(&self, path: &ProjectPath) -> bool {
        self.notes().map_or(true, |notes| self.hides(&notes, path))
    }

    pub(crate) fn hides(&self, notes: &Notes, path: &ProjectPath) -> bool {
        let original = || self.root.join(path.as_path());
        let by_rule = match hidden::secrecy(&self.files, path, Entry::File) {
            Secrecy::Hidden => {
                hidden::secrecy(&self.files, path, Entry::Folder) == Secrecy::Hidden
                    || !original().is_dir()
            }
            Secrecy::ByContent => holds_secret(CWD, original()),
            Secrecy::Open | Secrecy::Revealed => false,
        };
        by_rule || self.is_masked(notes, path)
    }

    /// Whether the view lacks the path because it, or a folder above it, was found to be secret.
    pub(crate) fn is_masked(&self, notes: &Notes, path: &ProjectPath) -> bool {
        lineage(path).any(|path| {
            self.start.hidden.binary_search(&path).is_ok() || notes.hidden.contains(&path)
        })
    }

    /// The redacted copy that the job was last given, if any.
    pub(crate) fn redacted_copy(&self, path: &ProjectPath) -> Option<(PathBuf, Stat)> {
        let mask = || self.job_dir.join(MASK).join(path.as_path());
        let copy = hidden::is_redacted(&self.files, path).then(mask)?;
        let stat = status(CWD, &copy).ok()??;
        rustix::fs::FileType::from_raw_mode(stat.st_mode).is_file().then_some((copy, stat))
    }

    /// The files on the built-in list that `files.reveal` lets in.
    pub fn revealed(&self) -> Vec<ProjectPath> {
        let mut revealed = self.start.revealed.clone();
        if let Ok(notes) = self.notes() {
            let later = (notes.based.iter())
                .filter(|(_, now)| now.record.is_some_and(|record| record.has(flag::REVEALED)));
            revealed.extend(later.map(|(path, _)| path.clone()));
        }
        revealed.sort();
        revealed.dedup();
        revealed
    }

    /// Whether git ignored the path, by the rules and the index as they stood at the job's start.
    /// A tool's cache counts as ignored.
    pub fn is_ignored(&self, path: &ProjectPath, entry: Entry) -> bool {
        (ignore::in_cache(path, entry) || ignore::excludes(&self.start.rules, path, entry))
            && !self.baseline.get(path).is_some_and(|record| record.has(flag::TRACKED))
    }

    /// Whether `text`, as the `.gitignore` of `folder`, would stop git from ignoring a file that is
    /// hidden only as an ignored one.
    pub fn would_uncover(&self, folder: &ProjectPath, text: Vec<u8>) -> Result<bool, Error> {
        let mut rules = self.start.rules.clone();
        rules.retain(|it| {
            it.folder != *folder || it.scope != ignore::Scope::Folder || !it.lead.is_root()
        });
        let at = rules.partition_point(|it| it.folder <= *folder);
        let (lead, scope) = (ProjectPath::root(), ignore::Scope::Folder);
        rules.insert(at, ignore::RuleFile::new(folder.clone(), lead, scope, text));
        let later: Vec<ProjectPath> = self.notes()?.hidden.iter().cloned().collect();
        Ok(self.start.hidden.iter().chain(&later).any(|path| {
            hidden::secrecy(&self.files, path, Entry::File) == Secrecy::Open
                && ignore::excludes(&self.start.rules, path, Entry::File)
                && !ignore::excludes(&rules, path, Entry::File)
        }))
    }

    /// Makes the base, and what was noted about it, survive a power cut.
    pub fn sync(&self) -> Result<(), Error> {
        self.keep_objects();
        self.start.layers(&self.job_dir).try_for_each(|layer| layer.sync())?;
        let followed = self.job_dir.join(FOLLOWED);
        let files = followed.read_dir().into_iter().flatten().flatten();
        let files = files.filter(|it| it.file_type().is_ok_and(|kind| kind.is_file()));
        let others = [FOLLOWED, BASELINE, NOTES, MANIFEST, "."].map(|name| self.job_dir.join(name));
        let redacted =
            self.start.hidden.iter().filter_map(|path| Some(self.redacted_copy(path)?.0));
        let paths: Vec<_> = files.map(|file| file.path()).chain(others).chain(redacted).collect();
        sync_each(&paths).context(Step("save", &self.job_dir))
    }

    /// Keeps the repository's objects from the person's `git gc`, as far as that can be done.
    pub fn keep_objects(&self) {
        if let (Some(layer), Some(base)) = (self.start.git_layer(&self.job_dir), &self.start.base) {
            let _ = pinion_git::keep_objects(&git::kept_objects(&layer), &base.git_state.objects);
        }
    }

    /// False if the job has no base, or a power cut may have damaged it.
    pub(crate) fn has_sound_base(&self) -> bool {
        let layers = || self.start.layers(&self.job_dir);
        *self.sound.get_or_init(|| self.start.base.is_some() && layers().all(|it| it.is_sound()))
    }

    /// Frees all that the view stored. The job's folder and its other files stay.
    pub fn remove(self) -> Result<(), Error> {
        remove_stored(&self.job_dir, &self.start)
    }

    /// The notes, with what other processes have added.
    pub(crate) fn notes(&self) -> Result<MutexGuard<'_, Notes>, Error> {
        let mut notes = locked(&self.notes);
        if self.batches.load(Relaxed) == 0 {
            notes.catch_up()?;
        }
        Ok(notes)
    }

    /// Runs `questions` about many paths on one reading of what other processes have noted.
    pub fn in_one_reading<T>(&self, questions: impl FnOnce() -> T) -> Result<T, Error> {
        locked(&self.notes).catch_up()?;
        self.batches.fetch_add(1, Relaxed);
        let answers = questions();
        self.batches.fetch_sub(1, Relaxed);
        Ok(answers)
    }
}

pub fn credential_variables(gate: &Gate) -> Vec<String> {
    gate.plan().network.credential.iter().map(|entry| String::from(&*entry.env)).collect()
}

pub fn remove_stored(job_dir: &Path, start: &Start) -> Result<(), Error> {
    // The table goes first, so that a half-removed view cannot be opened.
    let names = [BASELINE, NOTES, MANIFEST, FOLLOWED, first_release::NOTES].map(String::from);
    let names = names.into_iter().chain([CHECKPOINTS, CONTENT, UNFINISHED].map(String::from));
    let layers = [MASK, if start.layout == Layout::Copy { "tree" } else { "upper" }];
    let of_tree = |tree| layers.iter().map(move |name| stored_name(tree, name));
    let names = names.chain((0..=start.outer.len()).flat_map(of_tree));
    let holds = start.layers(job_dir).map(|layer| layer.hold_in(job_dir));
    let mut stored = names.map(|name| job_dir.join(name)).chain(holds);
    stored.try_for_each(|path| remove_tree(&path).context(Step("remove", &path)))
}
