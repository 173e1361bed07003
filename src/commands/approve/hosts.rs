//! `pinion approve --host` without a call, and the hosts in `approve`'s list.

use super::{Args, origin, saved};
use crate::exit::{NO, Outcome, YES};
use crate::jobs;
use crate::print::{self, BOLD, paint};
use crate::project::{PlanArgs, Project};
use pinion_error::Error;
use pinion_gate::Host;
use pinion_job::approvals::answer::HostApproval;
use pinion_job::approvals::hosts::{self, Wanted};
use pinion_job::approvals::save::Draft;
use pinion_job::history::History;
use pinion_job::{StoredJob, control};
use pinion_store::Record;
use serde_json::{Value, json};
use std::collections::BTreeSet;

impl Args {
    pub(super) fn open_hosts(&self, project: &Project, plan: &PlanArgs) -> Outcome {
        let hosts = Vec::from_iter(BTreeSet::from_iter(self.hosts.iter().cloned()));
        let mut job = self.job_for_hosts(project)?.filter(|job| !(self.save && job.is_applied()));
        if job.is_none() && !self.save {
            return Err(Error::new("this project has no open job")
                .with_help("add --save to keep the host for new jobs"));
        }
        job.iter().try_for_each(|job| control::require_current(job.dir()))?;
        let site = project.site();
        let open = || Draft::open(&site, plan.plan.as_deref(), &project.cwd);
        let approval = HostApproval::prepare(job.as_ref(), &hosts, self.save.then_some(&open))?;
        let (draft, widens) = (&approval.draft, approval.widens());

        let whose = job.as_ref().map_or("new jobs".into(), |job| format!("job {}", job.name()));
        self.say(format_args!("For every command of {whose}, apart from those with secrets:"));
        hosts.iter().for_each(|host| self.say(format_args!("  Host     {}", paint(BOLD, host))));
        self.say("Whatever a job can read, it can send to such a host.");
        draft.iter().for_each(|draft| self.show(draft));
        if widens && !self.confirmed("Allow this?")? {
            self.say("Not approved.");
            return Ok(NO);
        }
        approval.carry_out(job.as_mut())?;
        if self.json {
            let (job, saved) = (job.as_ref().map(Record::name), draft.is_some());
            print::json(&json!({ "job": job, "hosts": hosts, "changed": widens, "saved": saved }));
            return Ok(YES);
        }
        print::out(match job {
            _ if !widens => "\nThe plan allows this already.",
            Some(_) => {
                "\nApproved. A connection that waits goes on; a refused one is not repeated."
            }
            None => "\nApproved.",
        });
        draft.iter().for_each(|draft| print::out(saved(draft, plan)));
        Ok(YES)
    }

    /// Without `--job`, a job that wants the host comes before others, and then one that runs.
    pub(super) fn job_for_hosts(&self, project: &Project) -> Result<Option<Record>, Error> {
        let wants = |job: &Record| {
            let is_named = |wanted: &Wanted| self.hosts.contains(&wanted.host);
            History::read(job, 0).is_ok_and(|history| {
                hosts::wanted(job, &history).is_ok_and(|all| all.iter().any(is_named))
            })
        };
        let rank = |job: &Record| (!job.is_applied()).then(|| (wants(job), job.is_running()));
        let best = jobs::all(project)?.iter().filter_map(rank).max();
        // With none to prefer, saving alone is what was asked for.
        let best = best.filter(|best| !(self.save && *best == (false, false)));
        self.pick.only(project, "could be meant", |job| best.is_some() && rank(job) == best)
    }
}

pub(super) fn to_json(job: &Record, wanted: &Wanted) -> Value {
    let (host, call) = (&wanted.host, &wanted.event["call"]);
    json!({ "job": job.name(), "host": host, "waiting": wanted.waiting > 0, "call": call })
}

pub(super) fn describe(job: &Record, history: &History, wanted: &Wanted) -> String {
    let (name, host): (_, &Host) = (job.name(), &wanted.host);
    let state = if wanted.waiting > 0 { "waits for" } else { "was refused" };
    let mut rows = vec![format!("Job {name} {state} the host {}.", paint(BOLD, host))];
    let during = wanted.event["call"].as_u64();
    rows.extend(during.map(|call| format!("  During   {}", history.name_call(call))));
    rows.extend(hosts::seen_in(job, wanted).map(|source| origin(history, source)));
    rows.push(format!("  To allow it: pinion approve --host {host} --job {name}\n"));
    rows.join("\n")
}
