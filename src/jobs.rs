//! From `--job`, `--plan` and `--sandbox` to a job.

use crate::notices::mention_moved_ports;
use crate::print;
use crate::project::{LoadedPlan, PlanArgs, Project};
use pinion_error::Error;
use pinion_job::StoredJob;
use pinion_job::{Caller, Executor};
use pinion_local::Session;
use pinion_store::moved::{self, LeftBehind};
use pinion_store::{Level, NewJob, Record};

pub const OBSERVER: pinion_remote::Observer = pinion_remote::Observer {
    warn: |text| print::warning(text),
    progress: |text| print::note(format_args!("pinion: {text}")),
    interrupted: || crate::interrupt::is_interrupted() || crate::interrupt::end_is_pending(),
};

/// For commands that run something.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct JobArgs {
    /// Make or continue this job; without it, a new one starts
    #[arg(long, value_name = "NAME")]
    pub job: Option<String>,
    #[command(flatten)]
    pub plan: PlanArgs,
    /// How a new job is confined
    #[arg(long, env = "PINION_SANDBOX", value_name = "LEVEL")]
    pub sandbox: Option<Sandbox>,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sandbox {
    /// Namespaces, an overlay, seccomp and Landlock (the default)
    Namespaces,
    /// Landlock, seccomp and a copy at another path, for hosts that refuse namespaces
    Landlock,
}

impl From<Sandbox> for Level {
    fn from(sandbox: Sandbox) -> Self {
        match sandbox {
            Sandbox::Namespaces => Self::Namespaces,
            Sandbox::Landlock => Self::Landlock,
        }
    }
}

impl JobArgs {
    pub fn level(&self) -> Level {
        self.sandbox.map(Level::from).unwrap_or_default()
    }

    /// A job keeps its level, and asking for another must not pass unnoticed.
    fn settle_level(&self, record: Record) -> Result<(), Error> {
        if self.sandbox.is_none() || self.level() == record.level() {
            return Ok(());
        }
        // One whose sandbox was refused never began, and is made afresh.
        let calls = pinion_store::log::Head::of(record.dir()).map_or(1, |head| head.calls);
        if calls == 0 && !record.has_view() && !record.is_running() {
            return record.discard();
        }
        let (name, level) = (record.name(), serde_json::json!(record.level()));
        Err(Error::new(format!(
            "job {name} was made at the {} level, and keeps it",
            level.as_str().unwrap_or_default()
        ))
        .with_help(format!("use another name, or first `pinion discard --job {name}`")))
    }

    /// `plan` is asked only for a new job. One that exists keeps its frozen plan.
    pub fn open_with(
        &self,
        project: &Project,
        entrance: &'static str,
        plan: impl FnOnce() -> Result<LoadedPlan, Error>,
    ) -> Result<Session, Error> {
        let new = || {
            plan().map(|plan| NewJob {
                plan_text: plan.text,
                gate: plan.gate,
                level: self.level(),
                entrance,
            })
        };
        let Some(name) = &self.job else {
            let new = new()?;
            let caller = Caller::of_this_process(new.gate.plan());
            return Session::start(&project.site(), new, caller).inspect(mention_moved_ports);
        };
        if let Some(record) = Record::open(&project.site(), name)? {
            let differs = |file| {
                std::fs::read(file).ok().is_none_or(|text| text != record.plan_text().as_bytes())
            };
            if self.plan.plan.as_ref().is_some_and(differs) {
                print::warning(Error::new(format!("job {name} keeps the plan that it began with, which is not the one in --plan")).with_help("use another name for a job under that plan"));
            }
            self.settle_level(record)?;
        }
        Session::join(pinion_local::open_or_create(&project.site(), name, new)?)
            .inspect(mention_moved_ports)
    }
}

/// For commands whose calls may run here or on a runner.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct ExecutorArgs {
    #[command(flatten)]
    pub job: JobArgs,
    /// Run the job on the plan's [remote] runner, and never on this machine
    #[arg(long)]
    pub remote: bool,
}

/// A job that takes calls. It ends when its last executor is dropped.
pub struct OpenJob {
    pub executor: Box<dyn Executor>,
    pub record: Record,
}

impl ExecutorArgs {
    /// Opens the job under the project's own plan. `entrance` is the command's name.
    pub fn open(&self, entrance: &'static str) -> Result<(Project, OpenJob), Error> {
        let project = find_project(&self.job.plan)?;
        let job = self.open_with(&project, entrance, || project.plan(&self.job.plan))?;
        Ok((project, job))
    }

    /// The one place where an executor is chosen. Neither ever stands in for the other.
    pub fn open_with(
        &self,
        project: &Project,
        entrance: &'static str,
        plan: impl FnOnce() -> Result<LoadedPlan, Error>,
    ) -> Result<OpenJob, Error> {
        if !self.remote {
            let session = self.job.open_with(project, entrance, plan)?;
            return Ok(OpenJob { record: session.record().clone(), executor: Box::new(session) });
        }
        let site = project.site();
        let new = || {
            let LoadedPlan { text, gate, .. } = plan()?;
            pinion_remote::check(gate.plan(), &site)?;
            Ok::<_, Error>(NewJob { plan_text: text, gate, level: self.job.level(), entrance })
        };
        if let Some(name) = &self.job.job {
            let record = pinion_local::open_or_create(&site, name, new)?;
            return Ok(OpenJob { executor: pinion_remote::open(&record, OBSERVER)?, record });
        }
        let (record, lock) = Record::create(&site, &new()?)?;
        let executor = pinion_remote::start(&record, lock, OBSERVER).inspect_err(|_| {
            // A job that never began is only clutter, unless its log tells why.
            if !record.is_unverified() {
                let _ = record.clone().discard();
            }
        })?;
        Ok(OpenJob { executor, record })
    }
}

/// For commands that work on a job that exists.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct PickArgs {
    /// The job, as `pinion jobs` names it
    #[arg(long, value_name = "NAME")]
    pub job: Option<String>,
    /// The plan that the job was started with; it makes the current folder the root
    #[arg(long, value_name = "FILE")]
    pub plan: Option<std::path::PathBuf>,
}

impl PickArgs {
    pub fn project(&self) -> Result<Project, Error> {
        find_project(&PlanArgs { plan: self.plan.clone() })
    }

    /// The named job, or else the project's latest.
    pub fn latest(&self, project: &Project) -> Result<Record, Error> {
        match self.named(project)? {
            Some(record) => Ok(record),
            None => all(project)?.pop().ok_or_else(|| {
                Error::new("this project has no job")
                    .with_help("start one with `pinion run`, `try` or `calls`")
            }),
        }
    }

    /// The named job, or else the only open one. With none open, it is the latest.
    pub fn only_open(&self, project: &Project) -> Result<Record, Error> {
        let is_open = |job: &Record| !job.is_applied() && (job.has_view() || job.is_running());
        self.only(project, "are open", is_open)?.map_or_else(|| self.latest(project), Ok)
    }

    /// The named job, or else the only one that `fits`; `None` if none does.
    /// `what` ends the sentence "several jobs ...".
    pub fn only(
        &self,
        project: &Project,
        what: &str,
        fits: impl Fn(&Record) -> bool,
    ) -> Result<Option<Record>, Error> {
        if let Some(record) = self.named(project)? {
            return Ok(Some(record));
        }
        let mut candidates = all(project)?;
        candidates.retain(fits);
        if candidates.len() > 1 {
            let names: Vec<_> = candidates.iter().rev().take(10).map(Record::name).collect();
            return Err(Error::new(format!("several jobs {what}: {}", names.join(", ")))
                .with_help("choose one with --job NAME"));
        }
        Ok(candidates.pop())
    }

    fn named(&self, project: &Project) -> Result<Option<Record>, Error> {
        let Some(name) = &self.job else { return Ok(None) };
        let missing = || {
            mention_left_behind(project);
            Error::new(format!("this project has no job {name}"))
                .with_help("`pinion jobs` lists its jobs")
        };
        Record::open(&project.site(), name)?.ok_or_else(missing).map(Some)
    }
}

/// The project around the current folder, with any interrupted apply or undo settled.
pub fn find_project(args: &PlanArgs) -> Result<Project, Error> {
    let mut project = Project::find(args)?;
    // Jobs that `--plan` started here have no pinion.toml to mark their root.
    if !project.cwd.is_root() && !project.has_plan() {
        let here = Project::find(&PlanArgs { plan: Some(std::path::PathBuf::new()) })?;
        if here.site().has_jobs() {
            project = here;
        }
    }
    Ok(project)
}

/// The project's jobs, oldest first. One that cannot be opened is named, and left out.
pub fn all(project: &Project) -> Result<Vec<Record>, Error> {
    let (records, errors) = Record::all(&project.site())?;
    errors.iter().for_each(print::warning);
    if records.is_empty() {
        mention_left_behind(project);
    }
    Ok(records)
}

/// Tells of open and applied jobs that this project had under an earlier name.
pub fn mention_left_behind(project: &Project) {
    for LeftBehind { old_root, folder, jobs } in moved::left_behind(&project.site()) {
        let names: Vec<_> =
            jobs.iter().rev().filter(|job| job.has_view()).map(Record::name).take(10).collect();
        if !names.is_empty() {
            let (old_root, folder) = (old_root.display(), folder.display());
            let cause = format!(
                "this project seems to have moved from {old_root}, and these jobs belong to that path: {}",
                names.join(", ")
            );
            let help = format!(
                "move the project back to apply, undo or discard them; deleting {folder} removes them too"
            );
            print::warning(Error::new(cause).with_help(help));
        }
    }
}
