//! `apply --keep`, and what an apply leaves running.

use crate::world::{call, eventually};
use crate::{LEVELS, changes, list, open, pinion, project, verifier, work};
use serde_json::json;

const NONE: [&str; 0] = [];
const TREE: &str = "find . -name .git -prune -o -printf '%p %y %m %l\\n' -type f -exec cat {} ';' \
                    | sort";

#[test]
fn two_applies_and_two_undos_leave_the_job_running_with_all_its_work() {
    for level in LEVELS {
        let world = project("", "mkdir -p old src; echo 1 >old/a; echo 1 >src/a");
        let mut job = open(&world, level);
        let start = world.sh(TREE).stdout;
        job.output("sed -i 3s/.*/one/ list; rm -r old; mkdir new; echo 1 | tee new/a src/b");
        job.output("ln -s list link");
        assert_eq!(pinion(&world, "apply --keep --json").ok().json()["kept"], true);
        let first = world.sh(TREE).stdout;
        assert_eq!(first, job.output(TREE));
        assert_eq!(changes(&world), NONE);

        job.output(
            "sed -i 3s/.*/two/ list; rm src/b link; echo 2 >new/a; mkdir old; echo 2 >old/a",
        );
        let second_round = ["link", "list", "new/a", "old/a", "src/b"];
        assert_eq!(changes(&world), second_round, "{level}");
        pinion(&world, "apply --keep").ok();
        let second = world.sh(TREE).stdout;
        assert_eq!(second, job.output(TREE));

        world.pinion(&["undo"]).ok();
        assert_eq!((world.sh(TREE).stdout, job.output(TREE)), (first, second.clone()), "{level}");
        assert_eq!(changes(&world), second_round, "{level}");
        world.pinion(&["undo"]).ok();
        assert_eq!((world.sh(TREE).stdout, job.output(TREE)), (start, second.clone()), "{level}");
        assert_eq!(changes(&world), ["list", "new/a", "old/a"], "{level}");
        world.pinion(&["undo"]).exits(1);
        pinion(&world, "apply").ok();
        assert_eq!(world.sh(TREE).stdout, second);
    }
}

#[test]
fn merged_text_reaches_the_job_and_an_undo_loses_neither_edit() {
    for level in LEVELS {
        let world = project("merge = true", "");
        let mut job = open(&world, level);
        job.output("sed -i 3s/.*/job/ list");
        world.sh("sed -i 20s/.*/you/ list").ok();
        pinion(&world, "apply --keep").ok();
        let both = list(&[(3, "job"), (20, "you")]);
        assert_eq!((world.read("list"), job.output("cat list")), (both.clone(), both.clone()));
        assert_eq!(changes(&world), NONE);

        // With nothing left to land, a job that stops has to keep its view for the undo.
        drop(job);
        pinion(&world, "undo").ok();
        assert_eq!(world.read("list"), list(&[(20, "you")]));
        pinion(&world, "apply").ok();
        assert_eq!(world.read("list"), both);
    }
}

#[test]
fn a_job_that_holds_still_does_not_take_back_what_was_merged() {
    let world = project("merge = true\nfollow = false", "");
    work(&world, "sed -i 3s/.*/one/ list");
    world.sh("sed -i 20s/.*/you/ list").ok();
    pinion(&world, "apply --keep").ok();
    work(&world, "sed -i 3s/.*/two/ list");
    pinion(&world, "apply").ok();
    assert_eq!(world.read("list"), list(&[(3, "two"), (20, "you")]));
    pinion(&world, "undo").ok();
    pinion(&world, "undo").ok();
    assert_eq!(world.read("list"), list(&[(20, "you")]));
}

#[test]
fn the_job_follows_the_commit_of_what_landed_and_rewrites_it_without_conflict() {
    let world = project("", "");
    let mut job = open(&world, LEVELS[0]);
    job.call(&call("read_file", json!({ "path": "list" })));
    job.call(&call("write_file", json!({ "path": "list", "text": "one\n" })));
    pinion(&world, "apply --keep").ok();
    world.sh("git commit -qam landed").ok();
    assert_eq!(job.output("git status -s; git log -1 --format=%s"), "landed\n");
    job.call(&call("write_file", json!({ "path": "list", "text": "two\n" })));
    assert_eq!(changes(&world), ["list"]);
}

#[test]
fn what_lands_is_what_was_verified_although_the_job_writes_on() {
    let wait = "sleep 2; grep -q hashed list";
    let world = project(&verifier(wait), "");
    let mut job = open(&world, LEVELS[0]);
    job.output("echo hashed >list");
    std::thread::scope(|scope| {
        let apply = scope.spawn(|| pinion(&world, "apply --keep"));
        eventually("the verifier starts", || {
            pinion(&world, "log --json").stdout.contains(r#""event":"verify""#)
        });
        job.output("echo later >list");
        apply.join().unwrap().ok();
    });
    assert_eq!(world.read("list"), "hashed\n");
    assert_eq!(changes(&world), ["list"]);
}

#[test]
fn an_apply_that_is_refused_stops_nothing() {
    let world = project(&verifier("! test -e bad"), "");
    let mut job = open(&world, LEVELS[0]);
    job.output("touch bad Cargo.lock");
    for (flags, code) in
        [("", 1), (" --skip Cargo.lock", 1), (" --skip typo", 2), (" --skip . --expect 0", 1)]
    {
        pinion(&world, &format!("apply{flags}")).exits(code);
        assert_eq!(job.output("echo running"), "running\n");
    }
    pinion(&world, "apply --skip bad --accept Cargo.lock").ok();
    assert!(world.exists("Cargo.lock") && !world.exists("bad"));
    assert_eq!(world.pinion(&["jobs", "--json"]).stdout.matches("\"applied\"").count(), 1);
}

#[test]
fn a_closed_job_names_the_undo_that_reopens_it() {
    let world = project("", "");
    work(&world, "echo job >>list");
    pinion(&world, "apply").ok();
    let commands = ["sync", "fork other", "rewind 1"];
    for words in commands {
        let refused = pinion(&world, words).says("`pinion undo --job j`");
        assert!(refused.code != 0 && !refused.stderr.contains("discard"), "{refused:?}");
    }
    pinion(&world, "undo").ok();
    for words in commands {
        pinion(&world, words).ok();
    }
}
