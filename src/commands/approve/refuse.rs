//! `pinion approve --refuse`

use super::Args;
use crate::exit::{Outcome, YES};
use crate::print;
use crate::project::Project;
use pinion_error::Error;
use pinion_job::approvals::answer;
use pinion_job::history::History;
use pinion_job::{StoredJob, control};
use pinion_store::Record;
use serde_json::json;

impl Args {
    /// A no widens nothing, so nobody is asked again.
    pub(super) fn refuse(&self, project: &Project) -> Outcome {
        let (job, what) = match self.call {
            Some(_) if !self.hosts.is_empty() => {
                return Err(Error::new("--refuse takes a call or hosts, and not both")
                    .with_help("refuse them one after the other"));
            }
            Some(number) => (self.refuse_call(project, number)?, format!("call {number}")),
            None => {
                let no_job = || Error::new("this project has no open job");
                let job = self.job_for_hosts(project)?.ok_or_else(no_job)?;
                control::require_current(job.dir())?;
                answer::refuse_hosts(&job, &self.hosts)?;
                let names: Vec<_> = self.hosts.iter().map(ToString::to_string).collect();
                (job, names.join(", "))
            }
        };
        if self.json {
            let (job, call, hosts) = (job.name(), self.call, &self.hosts);
            print::json(&json!({ "job": job, "call": call, "hosts": hosts, "refused": true }));
        } else {
            print::out(format_args!("Refused {what} for job {}.", job.name()));
        }
        Ok(YES)
    }

    fn refuse_call(&self, project: &Project, number: u64) -> Result<Record, Error> {
        let waits = |job: &Record| {
            job.is_running()
                && History::read(job, 0).is_ok_and(|it| it.waiting_calls().any(|it| it == number))
        };
        let none = || {
            Error::new(format!("no call {number} waits"))
                .with_help("`pinion approve` lists the calls that do")
        };
        let what = format!("have a call {number} that waits");
        let job = self.pick.only(project, &what, waits)?.ok_or_else(none)?;
        control::require_current(job.dir())?;
        answer::refuse_call(&job, &History::read(&job, 0)?.step(number).ok_or_else(none)?)?;
        Ok(job)
    }
}
