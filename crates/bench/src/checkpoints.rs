//! What checkpoints add to a call, and what a fork costs.

use crate::Result;
use crate::measure::{compare, report_memory, scaled, time};
use crate::project::{Client, Project};

/// Its content is new each time, so each checkpoint has something to store.
const CHANGE: &str = "echo $RANDOM$RANDOM > src/0/0/0.txt";

pub fn all() -> Result<()> {
    let files = scaled(20_000);
    let project = Project::tracked(files)?;
    // At the top these hold half of the files, and one level down a hundredth.
    let folders = format!("{{0..{}}}", scaled(10) - 1);
    let change = |glob: String| format!("for file in {glob}; do echo changed >> $file; done");
    // The baseline has a file of its own, or the job would follow its saves.
    let bare = CHANGE.replace("src/0/0", "..");
    let mut client = Client::open(project.pinion(&["calls", "--job", "many"]))?;
    for name in [
        format!("call that changes one of {files} files / bash"),
        format!("the same, after {} changed files / bash", files / 2),
    ] {
        compare(&name, Some(2.0), 500, &mut || client.run(CHANGE), &mut || project.sh(&bare))?;
        client.report_memory()?;
        client.run(&change(format!("src/{folders}/*/*")))?;
    }
    drop(client);

    let work = change(format!("src/*/{folders}/*"));
    time(&mut project.pinion(&["run", "--job", "few", "--", &work]))?;
    let (mut forks, mut worktrees) = (0, 0);
    let mut fork = || {
        forks += 1;
        time(&mut project.pinion(&["fork", &format!("fork{forks}"), "--job", "few"]))
    };
    let mut worktree = || {
        worktrees += 1;
        project.sh(&format!("git worktree add -q --detach ../worktree{worktrees}"))
    };
    let name = format!("fork, {} of {files} files changed / git worktree add", files / 100);
    compare(&name, Some(0.5), 5, &mut fork, &mut worktree)?;
    report_memory(&mut project.pinion(&["fork", "untimed", "--job", "few"]))
}
