//! Rewinding, forking and syncing a remote job.

use crate::following::{changes, output, repository, started};
use crate::run;
use crate::runner::{Runner, TOKEN};
use crate::world::{Ran, binary};
use serde_json::json;

const FILES: &str = "find src -type f | sort | xargs grep ''";
const AT_FIRST: &str = "src/a:a\nsrc/b:b\nsrc/old/c:c\nsrc/old/d:d\n";

#[test]
fn a_rewind_reaches_the_next_runner_and_can_be_rewound() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, "");
    world.write("src/old/d", "d\n");
    run(&world, "j", "echo 1 >src/a; rm src/old/c").ok();
    run(&world, "j", "echo 2 >src/a; rm -r src/old src/b; mkdir src/new; echo 2 >src/new/e").ok();
    let rewind = |call| world.pinion(&["rewind", call, "--job", "j"]).ok();
    let files = || run(&world, "j", FILES).ok().stdout;

    rewind("2").says("pinion rewind 3");
    assert_eq!(changes(&world), ["src/a", "src/old/c"]);
    assert_eq!(files(), "src/a:1\nsrc/b:b\nsrc/old/d:d\n");
    rewind("3");
    assert_eq!(files(), "src/a:2\nsrc/new/e:2\n");
    rewind("1");
    assert_eq!(files(), AT_FIRST);
    assert!(changes(&world).is_empty());

    world.write("src/a", "mine\n");
    assert_eq!(run(&world, "j", "cat src/a").ok().stdout, "mine\n");
    world.pinion(&["log", "--job", "j", "--verify"]).ok();
}

#[test]
fn a_running_job_is_forked_but_not_rewound_and_its_fork_stays_remote() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, "");
    let mut calls = started(&world);
    output(&mut calls, "echo 2 >src/a");
    output(&mut calls, "echo 3 | tee src/a src/b");
    world.pinion(&["rewind", "3", "--job", "j"]).exits(2).says("pinion kill --job j");
    world.pinion(&["fork", "early", "--job", "j", "--before", "3"]).ok();
    drop(calls);
    world.pinion(&["fork", "late", "--job", "j"]).ok();

    for (job, seen) in [("early", "2\nb\n"), ("late", "3\n3\n"), ("j", "3\n3\n")] {
        assert_eq!(run(&world, job, "cat src/a src/b").ok().stdout, seen, "{job}");
        world.pinion(&["log", "--job", job, "--verify"]).ok();
    }
    world.pinion(&["run", "--job", "early", "--", "true"]).says("never continued on this machine");
}

#[test]
fn a_sync_puts_the_job_on_the_persons_commit() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, "");
    world.write("src/a", "1\n2\n3\n4\n5\n").sh("git commit -qam lines").ok();
    run(&world, "j", "sed -i s/1/job/ src/a").ok();
    world.write("src/a", "1\n2\n3\n4\nmine\n").write("src/b", "mine\n");
    world.sh("git commit -qam mine").ok();
    world.pinion(&["jobs"]).says("sync");

    world.pinion(&["sync", "--job", "j"]).ok();
    assert_eq!(changes(&world), ["src/a"]);
    assert_eq!(run(&world, "j", "cat src/a src/b").ok().stdout, "job\n2\n3\n4\nmine\nmine\n");
    world.pinion(&["log", "--job", "j", "--verify"]).ok();
    world.pinion(&["apply", "--job", "j", "--branch", "j"]).ok();
    let seen = world.sh("git diff --name-only main j; git log -1 --format=%s j~").ok();
    assert_eq!(seen.stdout, "src/a\nmine\n");
}

#[test]
fn a_sync_does_not_merge_away_the_hold_on_uncommitted_work() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, "");
    world.write("src/a", "1\n2\n3\n4\n5\n").sh("git commit -qam lines").ok();
    world.write("src/a", "1\n2\n3\n4\nmine\n");
    run(&world, "j", "seq 5 >src/a").ok();
    let mine = "later\n2\n3\n4\nmine\n";
    world.write("src/a", mine);

    world.pinion(&["sync", "--job", "j"]).exits(1);
    world.pinion(&["apply", "--job", "j", "--merge"]).exits(1);

    assert_eq!(world.read("src/a"), mine);
}

#[test]
fn a_sync_merges_in_no_file_that_is_never_sent() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, "files.reveal = ['src/test.env']");
    run(&world, "j", "echo A=1 | tee src/a src/notes src/test.env pinion.toml").ok();
    world.write(".gitignore", "*.log\nsrc/notes\n").write("src/a", "control\n");
    world.write("src/notes", "decoy-in-notes\n").write("src/test.env", "A=decoy-in-env\n");
    world.sh("printf '\\n# decoy-in-plan\\n' >>pinion.toml").ok();

    let synced = world.pinion(&["sync", "--job", "j", "--json"]).exits(1).json();
    assert_eq!(synced["marked"], json!(["src/a"]));
    assert_eq!(synced["left"], json!(["pinion.toml", "src/notes", "src/test.env"]));
    run(&world, "j", "true").ok();
    let sent = |text| runner.world.sh(&format!("grep -rlsD skip {text} $PINION_STATE_DIR")).stdout;
    assert_ne!(sent("control"), "");
    assert_eq!(sent("decoy-in"), "");
}

#[test]
fn an_undo_sends_no_save_to_a_landed_file_that_is_revealed_or_ignored() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, "files.reveal = ['src/test.env']");
    run(&world, "j", "echo A=1 | tee src/a src/notes src/test.env").ok();
    world.pinion(&["apply", "--job", "j", "--keep", "--accept", "src"]).ok();
    world.write(".gitignore", "*.log\nsrc/notes\n").write("src/a", "control\n");
    world.write("src/notes", "decoy-in-notes\n").write("src/test.env", "A=decoy-in-env\n");

    world.pinion(&["sync", "--job", "j"]).ok();
    world.pinion(&["undo", "--accept", "src"]).ok();
    let seen = run(&world, "j", "cat src/a src/notes src/test.env").ok();
    assert_eq!(seen.stdout, "control\nA=1\nA=1\n");
}

#[test]
#[ignore = "needs unshare"]
fn no_layout_sends_a_save_to_a_landed_file_that_is_never_sent() {
    let runner = Runner::start(&[]);
    let files = "src/a src/notes src/test.env pinion.toml";
    // A mount inside the project makes the job's view a copy.
    for (mount, layout) in [("true", "upper"), ("mount -t tmpfs none volume", "tree")] {
        let world = repository(&runner, "files.reveal = ['src/test.env']");
        let script = format!(
            "mkdir volume && {mount} && $0 run --remote --job j -- 'echo A=1 | tee {files}'"
        );
        let mut first = world.bare("unshare");
        first.args(["-Urm", "bash", "-c", &script]).arg(binary()).env("RUNNER_TOKEN", TOKEN);
        Ran::of(&mut first).ok();
        world.sh(&format!("test -d $PINION_STATE_DIR/jobs/*/j/{layout}")).ok();
        let plan = world.read("pinion.toml") + "# decoy-in-plan\n";
        world.pinion(&["apply", "--job", "j", "--keep", "--accept", "."]).ok();
        world.write(".gitignore", "*.log\nsrc/notes\n").write("src/a", "control\n");
        world.write("src/notes", "decoy-in-notes\n").write("src/test.env", "A=decoy-in-env\n");
        world.write("pinion.toml", plan);

        run(&world, "j", "true").ok();
        world.pinion(&["sync", "--job", "j"]).ok();
        world.pinion(&["undo", "--accept", "."]).ok();
        let seen = run(&world, "j", &format!("cat {files}")).ok();
        assert_eq!(seen.stdout, "control\nA=1\nA=1\nA=1\n", "{layout}");
    }
}

#[test]
fn what_has_landed_outlasts_a_rewind_and_comes_back_by_an_undo() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, "");
    run(&world, "j", "echo 1 >src/a").ok();
    world.pinion(&["apply", "--job", "j", "--keep"]).ok();
    world.pinion(&["rewind", "1", "--job", "j"]).ok();
    assert!(changes(&world).is_empty());
    world.pinion(&["undo"]).ok();
    assert_eq!(changes(&world), ["src/a"]);
    assert_eq!(run(&world, "j", "cat src/a").ok().stdout, "1\n");
}
