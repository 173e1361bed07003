//! Choosing among the jobs that exist.

use super::args::PickArgs;
use super::find::{all, find_project, mention_left_behind};
use crate::project::{PlanArgs, Project};
use pinion_error::Error;
use pinion_job::StoredJob;
use pinion_store::Record;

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
