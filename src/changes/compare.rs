//! `diff --call` and `diff --against`

use super::show;
use crate::exit::{Outcome, YES};
use crate::jobs::PickArgs;
use crate::print::{self, BOLD, paint};
use crate::project::Project;
use pinion_error::Error;
use pinion_gate::text::plural;
use pinion_job::comparison::{Comparison, Difference};
use pinion_store::Record;
use serde_json::json;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

#[derive(clap::Args)]
#[group(multiple = false, conflicts_with_all = ["patch", "check", "accept", "bundle", "tool"])]
pub struct CompareArgs {
    /// Show what this call changed
    #[arg(long, value_name = "N")]
    call: Option<u64>,
    /// Show how the job's files differ from this other job's
    #[arg(long, value_name = "JOB")]
    against: Option<String>,
}

impl CompareArgs {
    pub fn is_asked(&self) -> bool {
        self.call.is_some() || self.against.is_some()
    }

    pub fn run(
        &self,
        project: &Project,
        job: &Record,
        paths: &[PathBuf],
        as_json: bool,
        as_stat: bool,
    ) -> Outcome {
        let (comparison, title, mut fields) = match self.call {
            Some(call) => {
                let fields = json!({ "job": job.name(), "call": call });
                (Comparison::of_call(job, call)?, format!("call {call}"), fields)
            }
            None => {
                let other = PickArgs { job: self.against.clone(), plan: None }.latest(project)?;
                pinion_local::settle(&other)?;
                let fields = json!({ "job": job.name(), "against": other.name() });
                (Comparison::of_jobs(&other, job)?, format!("against {}", other.name()), fields)
            }
        };
        let resolve = |given: &PathBuf| {
            let outside = || Error::new(format!("{} is outside the project", given.display()));
            project.cwd.resolve(&project.root, given.as_os_str().as_bytes()).ok_or_else(outside)
        };
        let paths = paths.iter().map(resolve).collect::<Result<Vec<_>, _>>()?;
        let is_wanted = |it: &Difference| {
            paths.is_empty() || paths.iter().any(|path| it.path.starts_with(path))
        };
        let (mut entries, mut tally) = (Vec::new(), show::Tally::default());
        for it in comparison.differences().filter(is_wanted) {
            let kind = it.kind.as_str();
            if as_stat {
                let (counts, path) = (tally.count(Some(&it.detail)), paint(BOLD, it.path));
                print::out(format_args!("{counts}  {kind:<8}  {path}"));
            } else if !as_json {
                let (path, body) = (paint(BOLD, it.path), show::body(&it.detail));
                print::out(format_args!("{kind:<8}  {path}{body}"));
            }
            let path = str::from_utf8(it.path.as_bytes()).map_or(it.path.to_string(), Into::into);
            entries.push(json!({ "path": path, "kind": kind }));
        }
        if as_stat {
            print::out(tally.sums());
        }
        if as_json {
            fields["changes"] = entries.into();
            print::json(&fields);
        } else {
            let count = plural(entries.len(), "change");
            print::out(format_args!("Job {}, {title}: {count}.", job.name()));
        }
        Ok(YES)
    }
}
