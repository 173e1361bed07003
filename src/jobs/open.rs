//! Making or continuing a job, here or on a runner.

use super::args::{ExecutorArgs, JobArgs};
use super::find::find_project;
use crate::notices::mention_moved_ports;
use crate::print;
use crate::project::{LoadedPlan, Project};
use pinion_error::Error;
use pinion_job::{Caller, Executor, StoredJob};
use pinion_local::Session;
use pinion_store::{NewJob, Record};

pub const OBSERVER: pinion_remote::Observer = pinion_remote::Observer {
    warn: |text| print::warning(text),
    progress: |text| print::note(format_args!("pinion: {text}")),
    interrupted: || crate::interrupt::is_interrupted() || crate::interrupt::end_is_pending(),
};

impl JobArgs {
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
