//! A job's commits on their way to the person's repositories.
//!
//! They are copied into a quarantine, where git checks them. Each is classified like the job's
//! files, then replayed and signed. Only then do objects reach the person, and refs move in the
//! landing that brings the files.

mod base_commit;
mod bumps;
mod files;
mod history;
mod left_behind;
mod own_work;
mod reflog;
mod replay;
mod review;
mod stored_form;
mod taken_back;
mod traces;
mod uncommitted;

pub use history::Route;
pub use left_behind::LeftBehind;

use crate::change::Change;
use crate::changes::Changes;
use crate::selection::Selection;
use bumps::Bump;
use history::History;
use pinion_error::{Context, Error};
use pinion_gate::ProjectPath;
use pinion_gate::subtree::within;
use pinion_git::{Git, Move, ObjectId, Quarantine, Signer, borrowed_objects};
use pinion_view::{JobRepo, Workspace};
use replay::{Replacements, Replayed};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// The start of a quarantine's name in the job's folder.
const QUARANTINE: &str = "commits-";

/// Gives a git that can write in one folder, and read some others.
pub type StartGit<'a> = &'a dyn Fn(&Path, &[PathBuf]) -> Result<Rc<dyn Git>, Error>;

pub struct Commits {
    route: Route,
    view: Workspace,
    /// A submodule comes before the repository that holds it.
    histories: Vec<History>,
    /// For each path that a commit changes, the change that most needs a look.
    entries: BTreeMap<ProjectPath, Change>,
    dangling: Vec<Bump>,
    _folder: Folder,
}

/// What is to happen in one repository. Its objects are packed and checked.
pub struct Delivery {
    /// Where in the project the repository is.
    pub folder: ProjectPath,
    pub step: Move,
    /// Each commit with its subject, the oldest first.
    pub commits: Vec<(ObjectId, Vec<u8>)>,
    objects: BTreeSet<ObjectId>,
}

struct Folder(PathBuf);

impl Folder {
    fn create(job_dir: &Path) -> Result<Self, Error> {
        let folder = job_dir.join(format!("{QUARANTINE}{}", pinion_fs::random_hex(4)?));
        std::fs::create_dir(&folder).context(format_args!("create {}", folder.display()))?;
        Ok(Self(folder))
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // What stays is swept by the next apply, or goes with the job.
        let _ = pinion_fs::remove_tree(&self.0);
    }
}

impl Commits {
    /// Removes the quarantines of applies that were killed. The caller holds the job's lock.
    pub fn sweep(job_dir: &Path) {
        let all = job_dir.read_dir().into_iter().flatten().flatten();
        let left =
            all.filter(|it| it.file_name().as_encoded_bytes().starts_with(QUARANTINE.as_bytes()));
        left.for_each(|it| drop(Folder(it.path())));
    }

    /// Checks and classifies the commits that the digest of `changes` covers.
    pub fn read(
        route: &Route,
        changes: &Changes,
        view: Workspace,
        home: &Path,
        start: StartGit,
    ) -> Result<Self, Error> {
        let repos = concerned(route, changes)?;
        let folder = Folder::create(&changes.job_dir)?;

        let borrowed = |job: &JobRepo| borrowed_objects(&job.repo, job.kept.as_deref());
        let read =
            repos.iter().flat_map(|job| borrowed(job).into_iter().chain([job.written.clone()]));
        let git = start(&folder.0, &Vec::from_iter(read.collect::<BTreeSet<_>>()))?;
        let (mut histories, mut found) = (Vec::new(), Vec::new());
        for (number, job) in repos.into_iter().enumerate() {
            let own = folder.0.join(number.to_string());
            let quarantine = Quarantine::new(git.clone(), own, &job.repo, borrowed(job))?;
            let mut history = History::read(route, job, quarantine, changes, home)?;
            found.extend(history.review(changes, &view)?);
            histories.push(history);
        }
        let dangling = bumps::dangling(&histories, &changes.found.repos)?;
        let (route, entries) = (route.clone(), BTreeMap::new());
        let mut commits = Self { route, view, histories, entries, dangling, _folder: folder };
        commits.note(found);
        Ok(commits)
    }

    fn note(&mut self, found: Vec<Change>) {
        let weight = |change: &Change| (change.held, Reverse(change.class));
        for change in found {
            if self.entries.get(&change.path).is_none_or(|known| weight(&change) > weight(known)) {
                self.entries.insert(change.path.clone(), change);
            }
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = &Change> {
        self.entries.values()
    }

    /// On a branch, what the job left uncommitted becomes one more commit.
    pub fn add_uncommitted(
        &mut self,
        changes: &Changes,
        selection: &Selection,
        message: &str,
    ) -> Result<(), Error> {
        let (mut found, mut inner) = (Vec::new(), Vec::new());
        for history in self.histories.iter_mut().filter(|_| self.route != Route::Commits) {
            found.extend(history.add_uncommitted(changes, &self.view, selection, &inner, message)?);
            inner.push((history.job.repo.folder.clone(), history.head));
        }
        self.note(found);
        Ok(())
    }

    /// What is held in the commits. On a branch, also what is held because it cannot land.
    pub fn unsettled(&self, changes: &Changes, selection: &Selection) -> Vec<Change> {
        let left_out =
            changes.all().filter(|it| self.route != Route::Commits && !changes.can_land(it));
        let held = self.entries().chain(left_out).filter(|it| it.held);
        held.filter(|it| !selection.settles(&it.path)).cloned().collect()
    }

    /// One for each submodule that would be at a commit which the person has yet to fetch.
    pub fn warnings(&self, changes: &Changes, selection: &Selection) -> Vec<Error> {
        let landing = self.dangling.iter().filter(|it| !changes.leaves_out(&it.path, selection));
        landing.map(Bump::warning).collect()
    }

    /// Gives `check` the project as each commit that would land has it.
    pub fn check_each(
        &mut self,
        changes: &Changes,
        selection: &Selection,
        check: &dyn Fn(&Changes) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let all = self.replay(changes, selection, &[])?;
        for (history, replayed) in self.histories.iter_mut().zip(all) {
            for id in replayed.commits {
                let commit = history.git.objects.commit(id)?;
                let subject = pinion_gate::text::escape_bytes(commit.subject());
                let checked = check(&history.as_changes(commit.tree, changes, &self.view)?);
                checked
                    .map_err(|error| error.within(format_args!("in the commit \"{subject}\"")))?;
            }
        }
        Ok(())
    }

    /// Replays, signs and packs. Nothing of the person's changes yet.
    pub fn seal(
        &self,
        changes: &Changes,
        selection: &Selection,
        home: &Path,
    ) -> Result<Vec<Delivery>, Error> {
        // A checkout of such a commit would write stand-ins over the person's file.
        let is_redacted = |path: &&ProjectPath| {
            self.view.is_redacted(path) && !changes.leaves_out(path, selection)
        };
        if let Some(path) = self.entries.keys().find(is_redacted) {
            return Err(Error::refusal(format!(
                "a commit of the job changes {path}, which is redacted and never lands"
            ))
            .with_help(format!("leave it out with --skip {path}")));
        }
        let is_lost = |it: &&Bump| it.is_jobs_own && !changes.leaves_out(&it.path, selection);
        if let Some(bump) = self.dangling.iter().find(is_lost) {
            return Err(bump.refusal());
        }
        // Signing may ask for a passphrase, so all that can refuse comes before it.
        let mut all = self.replay(changes, selection, &[])?;
        let signer = |(history, replayed): (&History, &Replayed)| match replayed.commits.is_empty()
        {
            true => Ok(None),
            false => Signer::of(&history.job.repo, changes.gate.root(), home),
        };
        let signers: Vec<_> =
            self.histories.iter().zip(&all).map(signer).collect::<Result<_, _>>()?;
        if signers.iter().any(Option::is_some) {
            all = self.replay(changes, selection, &signers)?;
        }
        let mut deliveries = Vec::new();
        for (history, Replayed { commits, step, staged_tree }) in self.histories.iter().zip(all) {
            let Some(step) = step else { continue };
            let wanted: Vec<_> = step.to.into_iter().chain(staged_tree).collect();
            let titled = |id| Ok((id, history.git.objects.commit(id)?.subject().to_vec()));
            deliveries.push(Delivery {
                folder: history.job.repo.folder.clone(),
                objects: history.git.seal(&wanted, &history.tips)?,
                commits: commits.into_iter().map(titled).collect::<Result<_, Error>>()?,
                step,
            });
        }
        Ok(deliveries)
    }

    /// Copies the objects to the person's repositories. Applying `changes` then moves the refs.
    pub fn release(&self, deliveries: &[Delivery], changes: &mut Changes) -> Result<(), Error> {
        for Delivery { folder, step, objects, .. } in deliveries {
            for history in self.histories.iter().filter(|it| it.job.repo.folder == *folder) {
                let pointers = history.pointers.iter().filter(|(id, _)| objects.contains(id));
                history.git.release(&pointers.map(|(_, pointer)| pointer).collect::<Vec<_>>())?;
            }
            changes.found.refs.push(step.clone());
        }
        Ok(())
    }

    fn replay(
        &self,
        changes: &Changes,
        selection: &Selection,
        signers: &[Option<Signer>],
    ) -> Result<Vec<Replayed>, Error> {
        let mut replaced = Replacements::new();
        let replay = |(number, history): (usize, &History)| {
            let signer = signers.get(number).and_then(Option::as_ref);
            history.replay(&self.route, changes, selection, signer, &mut replaced)
        };
        self.histories.iter().enumerate().map(replay).collect()
    }
}

/// The repositories in which something may land, the innermost first.
fn concerned<'a>(route: &Route, changes: &'a Changes) -> Result<Vec<&'a JobRepo>, Error> {
    let all = &changes.found.repos;
    let outermost = all.iter().find(|job| job.repo.folder.is_root());
    if all.is_empty() || outermost.is_none() && *route != Route::Commits {
        return Err(Error::new("the project was in no git repository when the job began")
            .with_help("land the job's files with `pinion apply`"));
    }
    if outermost.is_some_and(|job| job.head.is_none()) {
        return Err(Error::new("the job's git folder has no HEAD that can be read")
            .with_help("land the job's files with `pinion apply`"));
    }
    let has_changes = |folder: &ProjectPath| {
        let is_removed = changes.found.deltas.get(folder).is_some_and(|it| it.removes_folder());
        let mut below = within(&changes.found.deltas, folder);
        folder.is_root() || !is_removed && below.any(|(_, delta)| !delta.only_folders())
    };
    let is_concerned = |job: &&JobRepo| match route {
        Route::Commits => job.has_commits() || job.repo.folder.is_root(),
        Route::Branch(_) => job.has_commits() || has_changes(&job.repo.folder),
    };
    let mut repos: Vec<_> = all.iter().filter(is_concerned).collect();
    repos.sort_by_key(|job| Reverse(job.repo.folder.parts().count()));
    Ok(repos)
}
