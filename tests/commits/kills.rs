//! SIGKILL at each step of an apply with commits, and of its undo.

use crate::*;
use pinion_changes::{Change, Changes, Git, Progress, Route, Selection};
use pinion_error::Error;
use pinion_job::apply::{CommitsApply, Options, Person};
use pinion_store::{Record, Site};
use rustix::process::{Signal, getpid, kill_process};
use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::rc::Rc;

const ORDERS: &str = "PINION_TEST_VICTIM";
const TEST: &str = "kills::sigkill_at_each_step_leaves_all_or_nothing";

/// Dies after this many steps.
struct Victim(usize);

impl Person for Victim {
    fn select(&self, _: &[&Change]) -> Result<Selection, Error> {
        Ok(Selection::default())
    }

    fn can_ask(&self) -> bool {
        false
    }

    fn ask(&mut self, _: &[Change], _: Option<&Changes>, _: &mut Selection) -> Result<bool, Error> {
        Ok(false)
    }

    fn watch(&mut self, _: Progress) {
        if self.0 == 0 {
            kill_process(getpid(), Signal::KILL).unwrap();
        }
        self.0 -= 1;
    }

    fn warn(&mut self, warning: Error) {
        panic!("{warning}");
    }
}

/// A test's binary cannot be a cell's first process.
struct BareGit;

impl Git for BareGit {
    fn run(
        &self,
        git_dir: &Path,
        args: &[&str],
        input: &File,
        output: &File,
    ) -> Result<(i32, String), Error> {
        let mut git = Command::new("git");
        git.arg("--git-dir").arg(git_dir).args(args).current_dir(git_dir);
        let ran = Ran::of(git.stdin(input.try_clone()?).stdout(output.try_clone()?));
        Ok((ran.code, ran.stderr))
    }
}

fn be_killed(orders: &str) {
    let (command, steps) = orders.split_once(' ').unwrap();
    let folder = |name| std::env::var_os(name).unwrap().into();
    let site = Site {
        root: std::env::current_dir().unwrap(),
        home: folder("HOME"),
        state: folder("PINION_STATE_DIR"),
    };
    let (job, mut victim) =
        (Record::open(&site, "work").unwrap().unwrap(), Victim(steps.parse().unwrap()));
    let apply = CommitsApply {
        job: &job,
        route: &Route::Commits,
        options: &Options::default(),
        verifiers: &pinion_local::CellVerifiers,
        git: |_, _, _| Ok(Rc::new(BareGit)),
    };
    let outcome = match command {
        "apply" => apply.run(&mut victim).unwrap().0.outcome,
        _ => pinion_job::apply::undo(&job, &mut victim).unwrap().outcome,
    };
    assert!(outcome.is_done());
}

/// False if the command ended before that step.
fn killed(world: &World, command: &str, step: usize) -> bool {
    let mut child = world.bare(std::env::current_exe().unwrap());
    let ended =
        child.args(["--exact", TEST]).env(ORDERS, format!("{command} {step}")).output().unwrap();
    let is_killed = ended.status.signal() == Some(9);
    assert!(is_killed || ended.status.success(), "{command} at {step}: {:#?}", Ran::from(ended));
    is_killed
}

#[test]
fn sigkill_at_each_step_leaves_all_or_nothing() {
    if let Ok(orders) = std::env::var(ORDERS) {
        return be_killed(&orders);
    }
    let world = repository();
    job(&world, "sed -i 2s/$/job/ a; save job");
    person(&world, "sed -i 28s/$/mine/ a; save mine; echo staged >>b; git add b");
    // A replayed commit's name depends on the time.
    let seen = || {
        person(
            &world,
            "git log --format='%s %T'; git ls-files -s; cat a b; git fsck --no-dangling 2>&1
                        find . -name '*.lock' -o -name '.pinion-*'",
        )
    };
    let old = seen();
    apply(&world, "--commits").ok();
    let new = seen();

    for (command, start, end, back) in
        [("undo", &new, &old, &["apply", "--commits"][..]), ("apply", &old, &new, &["undo"])]
    {
        let mut finished = Vec::new();
        for step in (0..).take_while(|&step| killed(&world, command, step)) {
            // Git tells a person to remove a lock that was left.
            if (step % 2 == 0) == (command == "apply") {
                person(&world, "find .git -name '*.lock' -delete");
            }
            world.pinion(&["jobs"]).ok();
            let found = seen();
            assert!([start, end].contains(&&found), "{command} at {step}: {found}");
            finished.push(found == *end);
            if found == *end {
                world.pinion(back).ok();
            }
        }
        assert!(
            finished.is_sorted() && finished.contains(&false) && finished.contains(&true),
            "{finished:?}"
        );
        assert_eq!(seen(), *end);
    }
}
