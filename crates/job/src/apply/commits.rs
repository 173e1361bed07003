//! The sequence of an apply with commits: check them, settle, verify, sign, stop, log, land.

use super::person::{Outcome, Person, Report};
use super::{LOGGED_PATHS, Options, STOP_MESSAGE, Verifiers, land, objection, settle};
use crate::stored::StoredJob;
use pinion_changes::{Changes, Commits, Delivery, Git, Route, Selection};
use pinion_error::Error;
use pinion_gate::ProjectPath;
use pinion_gate::plan::When;
use pinion_store::log::Event;
use pinion_store::{JobLock, Record};
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// Gives a confined git that can write in one folder, and read some others.
pub type StartGit = fn(&Record, &Path, &[PathBuf]) -> Result<Rc<dyn Git>, Error>;

pub struct CommitsApply<'a> {
    pub job: &'a Record,
    pub route: &'a Route,
    pub options: &'a Options,
    pub verifiers: &'a dyn Verifiers,
    pub git: StartGit,
}

struct Reviewed {
    changes: Changes,
    selection: Selection,
    /// What is ready to land, or why nothing may.
    ready: Result<(Commits, Vec<Delivery>), Outcome>,
}

/// Checks and classifies the commits that the digest of `changes` covers.
pub fn read_commits(
    job: &Record,
    route: &Route,
    changes: &Changes,
    git: StartGit,
) -> Result<Commits, Error> {
    let view = job.workspace(&job.gate()?)?.ok_or_else(|| Error::new("the job has no view"))?;
    let start = |folder: &Path, read_only: &[PathBuf]| git(job, folder, read_only);
    Commits::read(route, changes, view, &job.site().home, &start)
}

impl CommitsApply<'_> {
    /// Lands the job's commits, and on [`Route::Commits`] its files, all or none.
    pub fn run(&self, person: &mut dyn Person) -> Result<(Report<Changes>, Vec<Delivery>), Error> {
        let job = self.job;
        if !job.has_view() {
            return Err(Error::refusal(format!(
                "job {} has no commits and no changes",
                job.name()
            )));
        }
        let lock = JobLock::try_take(job.dir())?;
        lock.iter().for_each(|_| Commits::sweep(job.dir()));
        let mut reviewed = self.review(person, lock.as_ref())?;
        // Only an apply that nothing has refused stops the job.
        let must_stop = reviewed.ready.is_ok() && lock.is_none();
        let stopped = must_stop.then(|| job.stop(STOP_MESSAGE)).transpose()?;
        if let Some(lock) = &stopped {
            job.sync()?;
            if job.changes(&reviewed.selection)?.digest() != reviewed.changes.digest() {
                reviewed = self.review(person, Some(lock))?;
            }
        }

        let Reviewed { mut changes, selection, ready } = reviewed;
        let (commits, deliveries) = match ready {
            Ok(ready) => ready,
            Err(outcome) => return Ok((Report { changes, selection, outcome }, Vec::new())),
        };
        self.log(&commits, &deliveries, &selection)?;
        commits.release(&deliveries, &mut changes)?;
        let mut no_files = Selection::default();
        no_files.skip(ProjectPath::root());
        let files = if *self.route == Route::Commits { &selection } else { &no_files };
        let outcome = land(job, &changes, files, self.options, person)?;
        if !outcome.is_done() {
            return Ok((Report { changes, selection, outcome }, Vec::new()));
        }
        commits.warnings(&changes, &selection).into_iter().for_each(|it| person.warn(it));
        Ok((Report { changes, selection, outcome }, deliveries))
    }

    fn review(&self, person: &mut dyn Person, lock: Option<&JobLock>) -> Result<Reviewed, Error> {
        lock.map(|_| self.job.sync()).transpose()?;
        let (mut changes, mut selection) =
            (self.job.changes(&Selection::default())?, Selection::default());
        let ready = match self.prepare(&mut changes, &mut selection, person, lock) {
            Ok(ready) => ready,
            Err(error) => Err(Outcome::of_failure(error)?),
        };
        Ok(Reviewed { changes, selection, ready })
    }

    fn prepare(
        &self,
        changes: &mut Changes,
        selection: &mut Selection,
        person: &mut dyn Person,
        lock: Option<&JobLock>,
    ) -> Result<Result<(Commits, Vec<Delivery>), Outcome>, Error> {
        let (job, gate) = (self.job, self.job.gate()?);
        let mut commits = self.read(changes, selection, person)?;
        objection(job, self.options, changes).map_or(Ok(()), Err)?;
        if self.options.expect.is_some() && !changes.digest_covers_commits() {
            return Err(Error::refusal(
                "the digest of a job of the first release does not cover its commits",
            )
            .with_help("look at them with `pinion try -- git log -p`, and leave out --expect"));
        }
        if lock.is_none() {
            changes.snapshot(selection)?;
        }
        if let Some(change) = commits.entries().find(|it| selection.hunks().contains_key(&it.path))
        {
            return Err(Error::refusal(format!(
                "{} is in a commit, which lands whole",
                change.path
            ))
            .with_help("take or skip the whole file, or apply without the commits"));
        }
        let _ = changes.take_choices(selection)?;
        commits.add_uncommitted(
            changes,
            selection,
            &format!("Uncommitted work of job {}\n", job.name()),
        )?;
        // The files follow the commits, which are merged wherever they can be.
        changes.merge(|_| true);

        let lands_files = *self.route == Route::Commits;
        let mut held = commits.unsettled(changes, selection);
        // The job's file is not what a commit has, so it is not shown with the question.
        if !held.is_empty() && person.can_ask() && person.ask(&held, None, selection)? {
            held.clear();
        }
        if !held.is_empty() {
            let mut files = if lands_files { changes.unsettled(selection)? } else { Vec::new() };
            files.retain(|file| !held.iter().any(|it| it.path == file.path && !file.conflict));
            return Ok(Err(Outcome::Held([held, files].concat())));
        }
        if lands_files {
            if let Some(held) = settle(changes, selection, person)? {
                return Ok(Err(Outcome::Held(held)));
            }
            changes.check_room(selection)?;
            self.verifiers.check(job, changes, selection, lock)?;
        }
        if gate.plan().verify.iter().any(|verifier| verifier.when == When::Apply) {
            let check =
                |tree: &Changes| self.verifiers.check(job, tree, &Selection::default(), lock);
            commits.check_each(changes, selection, &check)?;
        }
        let deliveries = commits.seal(changes, selection, &job.site().home)?;
        Ok(Ok((commits, deliveries)))
    }

    /// An answer may name a path that only a commit has.
    fn read(
        &self,
        changes: &mut Changes,
        selection: &mut Selection,
        person: &dyn Person,
    ) -> Result<Commits, Error> {
        let job = self.job;
        if job.is_applied() {
            return Err(pinion_changes::Error::Applied.into());
        }
        let read = |changes: &Changes| read_commits(job, self.route, changes, self.git);
        let commits = read(changes)?;
        *selection = person.select(&changes.all().chain(commits.entries()).collect::<Vec<_>>())?;
        if !changes.lacks_accepted_scratch(selection) {
            return Ok(commits);
        }
        // A job that runs may have committed again meanwhile.
        *changes = job.changes(selection)?;
        read(changes)
    }

    fn log(
        &self,
        commits: &Commits,
        deliveries: &[Delivery],
        selection: &Selection,
    ) -> Result<(), Error> {
        let log = self.job.log()?;
        deliveries.iter().try_for_each(|Delivery { folder, step, .. }| {
            let held = commits.entries().filter(|it| it.held && it.path.starts_with(folder));
            let accepted = held.filter(|it| selection.accepts(&it.path)).take(LOGGED_PATHS);
            log.append(&Event::Commits {
                repository: folder.to_string(),
                branch: step.name(),
                from: step.from.map(|id| id.to_string()),
                to: step.to.map(|id| id.to_string()),
                accepted: accepted.map(|it| it.path.to_string()).collect(),
            })
        })
    }
}
