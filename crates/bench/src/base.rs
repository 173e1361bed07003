//! What a job's base costs, in a repository with a large history.

use crate::Result;
use crate::measure::{compare, report_memory, say, scaled, time};
use crate::project::Project;
use std::fs;
use std::path::Path;

pub fn all() -> Result<()> {
    let files = scaled(20_000);
    let project = Project::with_history(files)?;
    let (state, start) =
        (project.scratch().join("state"), || time(&mut project.pinion(&["run", "--", "true"])));

    // Nothing is removed between rounds: that would make ext4 slow to hand out inodes.
    let (mut bases, mut worktrees) = (0, 0);
    let mut first = || {
        bases += 1;
        let elapsed = start()?;
        fs::rename(state.join("bases"), project.scratch().join(format!("bases{bases}")))?;
        Ok(elapsed)
    };
    let mut worktree = || {
        worktrees += 1;
        project.sh(&format!("git worktree add -q --detach ../worktree{worktrees}"))
    };
    let name = format!("first job, {files} files / git worktree add");
    compare(&name, Some(1.5), 5, &mut first, &mut worktree)?;
    project.sh("sync")?;
    let mut status = || project.sh("git status");
    let name = format!("later job, {files} files / git status");
    compare(&name, Some(1.0), 21, &mut { start }, &mut status)?;
    report_memory(&mut project.pinion(&["run", "--", "true"]))?;

    let run = |job: &str, line: &str| time(&mut project.pinion(&["run", "--job", job, "--", line]));
    let change = "echo changed >> src/0/0/0.txt";
    run("job0", change)?;
    let with_one = megabytes(&state.join("bases"));
    (1..10).try_for_each(|number| run(&format!("job{number}"), change).map(drop))?;
    let with_ten = megabytes(&state.join("bases"));
    say(&format!("  nine more jobs: {:.1} MB more of bases (target 0)", with_ten - with_one));

    let before = megabytes(&state);
    run("job0", "touch src/0/1/* && git stash -q && git stash pop -q && git add -A")?;
    let grown = megabytes(&state) - before;
    say(&format!("  git stash and git add -A: {grown:.1} MB more (target 10)"));
    Ok(())
}

fn megabytes(folder: &Path) -> f64 {
    pinion_fs::disk_use(folder) as f64 / 1e6
}
