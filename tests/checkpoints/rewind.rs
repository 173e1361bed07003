use super::*;
use serde_json::json;

#[test]
fn a_removed_folder_and_a_hard_reset_are_rewound_and_so_is_a_rewind() {
    for level in LEVELS {
        let world = project("mkdir -p src/in; echo a > src/a; echo b > src/in/b; ln -s a src/l");
        let (mut job, all) = (open(&world, level), format!("{FILES}; {GIT}"));
        let start = job.output(&all);
        call(&mut job, "echo 2 >> src/a; git commit -qam second; echo 3 >> src/a; git add src");
        let worked = job.output(&all);

        let removal = call(&mut job, "rm -rf src");
        let removed = job.output(&all);
        let rewind = on_job(&world, &format!("rewind {removal} --json")).ok().json();
        assert_eq!(job.output(&all), worked, "{level}");
        on_job(&world, &format!("rewind {}", rewind["call"])).ok();
        assert_eq!(job.output(&all), removed, "{level}");
        on_job(&world, &format!("rewind {removal}")).ok();

        let reset =
            call(&mut job, "git reset -q --hard HEAD~ && git reflog expire --expire=now --all");
        drop(job);
        on_job(&world, &format!("rewind {reset}")).ok();
        assert_eq!(run(&world, "j", &all), worked, "{level}");
        on_job(&world, "rewind 1").ok();
        assert_eq!(run(&world, "j", &all), start, "{level}");
        assert_eq!(changes(&world, "j"), [""; 0], "{level}");
        assert!(!on_job(&world, "diff").ok().stderr.contains("commits"), "{level}");
        on_job(&world, "log").ok().says("rewind 1");
        on_job(&world, "log --verify").ok();
    }
}

#[test]
fn each_change_names_its_calls_and_each_call_its_changes() {
    let world = project("echo one > a; echo old > b; echo 'built/' > .gitignore");
    let write = world::call("write_file", json!({ "path": "new", "text": "fresh\n" }));
    let lines = ["echo two >> a", "cat a", "echo three >> a; rm b; mkdir built; echo x > built/x"];
    world.calls("j", &[lines.map(world::shell).to_vec(), vec![write]].concat());

    assert_eq!(changes(&world, "j"), ["a [1,3]", "b [3]", "new [4]"]);
    on_job(&world, "diff").ok().says("calls 1, 3");
    let third = on_job(&world, "diff --call 3").ok().says("+three").says("-old").says("2 changes");
    assert!(!third.stdout.contains("+two"), "{third:?}");
    let stat = on_job(&world, "diff --call 3 --stat").ok().says("+0 -1      deleted   b\n");
    assert!(!stat.says("1 line added, 1 removed.").stdout.contains("three"));
    assert_eq!(on_job(&world, "diff --call 2 --json").ok().json()["changes"], json!([]));
    on_job(&world, "log --html ../page.html").ok();
    assert!(world.read("../page.html").contains("<a href=\"#call-4\">call 4</a></summary>"));

    on_job(&world, "rewind 3").ok().says("not rewound, and the job has changed built.");
    assert_eq!(run(&world, "j", "cat a b built/x; ls new || true"), "one\ntwo\nold\nx\n");
}

#[test]
fn what_the_person_saved_or_committed_is_neither_blamed_nor_taken_back() {
    for level in LEVELS {
        let world = project("echo a > a; echo b > b; echo c > c");
        let mut job = open(&world, level);
        call(&mut job, "echo job >> a");
        world.sh("echo saved >> b; echo new > d; echo committed >> c; git commit -qm mine c").ok();
        let edit = call(&mut job, "echo job >> b");
        assert_eq!(changes(&world, "j"), ["a [1]", "b [2]"], "{level}");
        assert!(!on_job(&world, &format!("diff --call {edit}")).stdout.contains("+saved"));

        // The job cannot get any of it again by following.
        world.sh("git stash -qu && git checkout -qb other HEAD~").ok();
        on_job(&world, "rewind 1").ok();
        let seen = job.output("cat a b c d; git log --format=%s; git status --porcelain");
        assert_eq!(seen, "a\nb\nsaved\nc\ncommitted\nnew\nmine\nstart\n M b\n?? d\n", "{level}");
        assert_eq!(changes(&world, "j"), [""; 0], "{level}");
    }
}

#[test]
fn a_wrapped_clients_own_write_belongs_to_the_call_that_its_hook_allowed() {
    let world = project("echo a > a");
    let script = r#"write() {
            printf '{"cwd":"%s","hook_event_name":"PreToolUse","tool_name":"Write",
                "tool_input":{"file_path":"%s","content":""}}' "$PWD" $1 |
                /run/pinion/pinion hook --wrapped && echo $2 > $1
        }
        write a first; write b second; write a third"#;
    world
        .write("../bin/claude", format!("#!/bin/bash\n{script}\n"))
        .sh("chmod +x ../bin/claude")
        .ok();
    let path = format!("{}/bin:/usr/bin:/bin", world.home.display());
    Ran::of(world.command(&["wrap", "--job", "j", "claude"]).env("PATH", path)).ok();

    assert_eq!(changes(&world, "j"), ["a [1,3]", "b [2]"]);
    on_job(&world, "rewind 2").ok();
    assert_eq!(run(&world, "j", "cat a; ls"), "first\na\npinion.toml\n");
}

#[test]
fn a_call_without_a_checkpoint_is_refused_and_nothing_changes() {
    let world = project("echo a > a");
    world.calls("j", &["echo 1 > a", "echo 2 > a; echo b > b"].map(world::shell));
    let log = on_job(&world, "log --json").ok().stdout;
    for line in ["rewind 0", "rewind 3", "diff --call 3", "fork k --before 3"] {
        on_job(&world, line).exits(2).says("no checkpoint");
    }
    assert_eq!(on_job(&world, "log --json").ok().stdout, log);

    world.sh("for f in $PINION_STATE_DIR/*/*/j/content/*; do echo 9 > $f; done").ok();
    on_job(&world, "rewind 2").exits(2).says("no checkpoint");
    on_job(&world, "fork k --before 2").exits(2).says("no checkpoint");
    assert_eq!(run(&world, "j", "cat a b"), "2\nb\n");
    assert!(!world.pinion(&["jobs", "--json"]).ok().stdout.contains("\"k\""));
}

#[test]
fn no_call_reaches_a_persons_command() {
    let world = project("echo a > a");
    let tools = ["rewind", "sync", "fork"].map(|tool| world::call(tool, json!({ "call": 1 })));
    let answers = world.calls("j", &[&[world::shell("echo 1 > a")], &tools[..]].concat());
    assert!(answers[1..].iter().all(|answer| answer["status"] == "blocked"), "{answers:?}");
    assert_eq!(changes(&world, "j"), ["a [1]"]);
}

#[test]
fn old_content_gives_way_before_the_disk_limit_ends_the_job() {
    let world = World::new();
    world.plan(&format!("{PLAN}[limits]\ndisk_mb = 4\n"));
    let mut job = open(&world, "namespaces");
    for _ in 0..12 {
        call(&mut job, "head -c 600000 /dev/urandom > data");
    }
    // Room that others free on the disk can hide the growth until the next regular look.
    world::eventually("old content gives way", || {
        let used = world.sh("du -sm $PINION_STATE_DIR/jobs/*/j/content | cut -f1").stdout;
        used.trim().parse().is_ok_and(|megabytes: u32| megabytes <= 4)
    });
    let before = job.output("cksum data");
    let last = call(&mut job, "echo small > data");
    on_job(&world, "rewind 2").exits(2).says("disk_mb");
    on_job(&world, &format!("rewind {last}")).ok();
    assert_eq!(job.output("cksum data"), before);
}

#[test]
fn a_secret_is_not_shown_by_call_or_by_job() {
    const SECRET: &str = "decoy-7f3a9c51e8b24d60";
    let world = World::new();
    world.write(".env", format!("TOKEN={SECRET}\n")).plan(&format!("{PLAN}reveal = ['.env']\n"));
    run(&world, "j", "cp .env copy");
    run(&world, "j", "echo more >> copy; echo X=1 >> .env");
    on_job(&world, "fork k --before 2").ok();
    run(&world, "k", "rm copy");
    assert!(world.sh("grep -rl decoy-7f3a $PINION_STATE_DIR/*/*/j/content").ok().code == 0);

    for line in ["diff --call 1", "diff --call 2", "diff --against k"] {
        assert!(!on_job(&world, line).ok().says("copy").stdout.contains(SECRET), "{line}");
    }
    let reverse = world.pinion(&["diff", "--job", "k", "--against", "j"]).ok().says("copy");
    assert!(!reverse.stdout.contains(SECRET));
}
