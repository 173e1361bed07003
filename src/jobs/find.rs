//! Finding the project, and the jobs that it has.

use crate::print;
use crate::project::{PlanArgs, Project};
use pinion_error::Error;
use pinion_job::StoredJob;
use pinion_store::Record;
use pinion_store::moved::{self, LeftBehind};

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
