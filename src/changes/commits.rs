//! The flags that bring a job's commits home, and what is said about commits.

use super::show;
use crate::print;
use pinion_changes::{Changes, Delivery, LeftBehind, Route};
use pinion_gate::text::{escape_bytes, plural};
use pinion_job::StoredJob;
use pinion_store::Record;
use serde_json::{Value, json};

#[derive(clap::Args)]
pub struct RouteArgs {
    /// Land the job's commits on your branch too, replayed if it has moved
    #[arg(long, conflicts_with = "branch")]
    commits: bool,
    /// Make this branch of the job's commits and uncommitted work, and change no file
    #[arg(long, value_name = "NAME", conflicts_with = "merge")]
    branch: Option<String>,
}

impl RouteArgs {
    pub fn route(&self) -> Option<Route> {
        self.branch.clone().map(Route::Branch).or(self.commits.then_some(Route::Commits))
    }
}

pub fn mention_commits(job: &Record, changes: &Changes) {
    let name = job.name();
    let bundle = format!("`pinion diff --job {name} --bundle FILE`");
    let apply = format!("`pinion apply --job {name} --commits` (or `--branch NAME`)");
    match (changes.has_commits(), job.is_applied()) {
        _ if pinion_changes::landed_commits(job.dir()) => {}
        (true, false) => print::note(format_args!(
            "The job has commits. {apply} lands them, and {bundle} saves them."
        )),
        (true, true) => print::note(format_args!(
            "The job's commits did not land. To land them: `pinion undo`, then {apply}. To save them: {bundle}."
        )),
        (false, _) => {}
    }
}

/// Names what no apply lands, as `discard` removes it without a word.
pub fn mention_left_behind(job: &Record, changes: &Changes) {
    let name = job.name();
    let reopen =
        if job.is_applied() { format!("`pinion undo --job {name}`, then ") } else { String::new() };
    let all = changes.left_behind(&|folder, read| pinion_local::start_git(job, folder, read));
    for LeftBehind { folder, branches, has_stash } in all {
        let place = if folder.is_root() { String::new() } else { format!(" in {folder}") };
        if !branches.is_empty() {
            // A bundle has only the outermost repository.
            let cure = match folder.is_root() {
                true => format!(
                    "To save them: `pinion diff --job {name} --bundle FILE`, then `git fetch FILE BRANCH:NEW`"
                ),
                false => format!("To land them: {reopen}`git merge` in the job"),
            };
            let branches = branch_list(&branches);
            print::note(format_args!(
                "The job has commits that do not land, on its {branches}{place}. {cure}."
            ));
        }
        if has_stash {
            print::note(format_args!(
                "The job has a stash{place}, which does not land and is in no bundle. To land it: {reopen}`git stash pop` in the job."
            ));
        }
    }
}

fn branch_list(names: &[Vec<u8>]) -> String {
    let noun = if names.len() == 1 { "branch" } else { "branches" };
    let shown = names.iter().take(show::LISTED).map(|name| escape_bytes(name));
    let more = names.len().saturating_sub(show::LISTED);
    let all: Vec<_> = shown.chain((more > 0).then(|| format!("and {more} more"))).collect();
    format!("{noun} {}", all.join(", "))
}

pub fn as_json(deliveries: &[Delivery]) -> Vec<Value> {
    let commits = deliveries.iter().flat_map(|Delivery { folder, step, commits, .. }| {
        commits.iter().map(move |(id, subject)| {
            json!({
                "repository": folder.to_string(),
                "branch": step.name(),
                "id": id.to_string(),
                "subject": String::from_utf8_lossy(subject),
            })
        })
    });
    commits.collect()
}

pub fn report(deliveries: &[Delivery]) {
    for Delivery { folder, step, commits, .. } in deliveries {
        show::list(commits.iter().map(|(id, subject)| {
            format!("commit    {:.10}  {}", id.to_string(), escape_bytes(subject))
        }));
        let place = if folder.is_root() { String::new() } else { format!(" in {folder}") };
        let count = plural(commits.len(), "commit");
        print::out(format_args!("Landed {count} on {}{place}.", step.name()));
    }
}
