//! What checkpoints add to a call, and what a fork costs.

use crate::Result;
use crate::measure::{compare, scaled, time};
use crate::project::{Client, Project};

/// Its content is new each time, so each checkpoint has something to store.
const CHANGE: &str = "echo $RANDOM$RANDOM > src/0/0/0.txt";

pub fn all() -> Result<()> {
    let project = Project::tracked(scaled(20_000))?;
    // The baseline has a file of its own, or the job would follow its saves.
    let bare = CHANGE.replace("src/0/0", "..");
    let mut client = Client::open(project.pinion(&["calls", "--job", "many"]))?;
    for name in ["call that changes a file / bash", "the same, after 10,000 changed files / bash"] {
        compare(name, Some(2.0), 500, &mut || client.run(CHANGE), &mut || project.sh(&bare))?;
        client.run("for file in src/?/*/*; do echo changed >> $file; done")?;
    }
    drop(client);

    let work = "for file in src/0/?/*; do echo changed >> $file; done";
    time(&mut project.pinion(&["run", "--job", "few", "--", work]))?;
    let (mut forks, mut worktrees) = (0, 0);
    let mut fork = || {
        forks += 1;
        time(&mut project.pinion(&["fork", &format!("fork{forks}"), "--job", "few"]))
    };
    let mut worktree = || {
        worktrees += 1;
        project.sh(&format!("git worktree add -q --detach ../worktree{worktrees}"))
    };
    compare("fork, 200 files changed / git worktree add", Some(0.5), 5, &mut fork, &mut worktree)
}
