//! A remote job stands on its base, and follows the person as a local one does.

use crate::runner::Runner;
use crate::world::{World, call, eventually, shell};
use crate::{Calls, OPEN, events, run};
use serde_json::json;

pub fn repository(runner: &Runner, plan: &str) -> World {
    let world = runner.project(&format!("{OPEN}\n{plan}"));
    world.write("src/a", "a\n").write("src/b", "b\n").write("src/old/c", "c\n");
    world.write(".gitignore", "*.log\n").git_init();
    world
}

pub fn started(world: &World) -> Calls {
    let mut calls = Calls::start(world, "j");
    output(&mut calls, "true");
    calls
}

pub fn output(calls: &mut Calls, line: &str) -> String {
    let answer = calls.ask(&shell(line));
    assert_eq!(answer["exit_code"], 0, "{line}: {answer}");
    answer["stdout"].as_str().unwrap().into()
}

/// The changed paths, with a `!` after each conflict.
pub fn changes(world: &World) -> Vec<String> {
    let diff = world.pinion(&["diff", "--job", "j", "--json"]).json();
    let all = diff["changes"].as_array().unwrap().iter();
    let mark = |conflict| if conflict { "!" } else { "" };
    all.map(|it| format!("{}{}", it["path"].as_str().unwrap(), mark(it["conflict"] == true)))
        .collect()
}

fn deliveries(world: &World) -> usize {
    events(world, "j", "signed").iter().filter(|it| it["asked"]["step"] == "follow").count()
}

#[test]
fn saves_reach_the_job_before_its_next_call_and_are_not_its_changes() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, "");
    let mut calls = started(&world);
    world.sh("touch src/a").ok();
    output(&mut calls, "cat src/a src/old/c");
    assert_eq!(deliveries(&world), 0);

    world.write("src/a", "saved\n").write("src/new/é 100%", "new\n").write("src/new/d", "d\n");
    world.sh("rm -r src/old src/b && mkdir src/b && ln -s \"$PWD/src/a\" link").ok();
    let seen = output(&mut calls, "cat link src/new/é*; test -d src/b && ls src");
    assert_eq!(seen, "saved\nnew\na\nb\nnew\n");
    assert!(changes(&world).is_empty());

    output(&mut calls, "echo job >> src/a; rm src/new/d; mkdir src/old; echo 1 > src/old/c");
    output(&mut calls, "rm -r src/old");
    drop(calls);
    assert_eq!(deliveries(&world), 1);
    assert_eq!(changes(&world), ["src/a", "src/new/d"]);
    world.pinion(&["log", "--job", "j", "--verify"]).ok();
    world.pinion(&["apply", "--job", "j", "--accept", "src/new/d"]).ok();
    assert_eq!(world.read("src/a"), "saved\njob\n");
    assert!(!world.exists("src/new/d") && world.exists("src/new/é 100%"));
}

#[test]
fn a_watcher_on_the_runner_hears_of_a_save() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, "");
    let source = r#"#include <stdio.h>
        #include <sys/inotify.h>
        #include <unistd.h>
        int main(void) {
            char event[4096];
            int fd = inotify_init();
            inotify_add_watch(fd, "src", IN_MOVED_TO);
            fclose(fopen("/tmp/listening", "w"));
            return read(fd, event, sizeof event) > 0 && !fopen("/tmp/heard", "w");
        }"#;
    world.write("watch.c", source).sh("cc -o watch watch.c").ok();
    let mut calls = started(&world);
    calls.ask(&call("run_shell", json!({ "command": "./watch", "background": true })));
    eventually("it listens", || output(&mut calls, "ls /tmp").contains("listening"));
    assert!(!output(&mut calls, "ls /tmp").contains("heard"));
    world.write("src/a", "saved\n");
    eventually("it hears", || output(&mut calls, "ls /tmp").contains("heard"));
}

#[test]
fn hidden_revealed_and_ignored_saves_never_go() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, "files.reveal = ['.env.test']\nfiles.hide = ['private']");
    let mut calls = started(&world);
    world.write(".gitignore", "*.log\nsrc/notes\ndata/\n").write("src/a", "control");
    for path in [".env", ".env.test", "private/key", "src/x.log", "src/notes", "data/set"] {
        world.write(path, format!("KEY=decoy-in-{path}"));
    }
    let sent = |text| runner.world.sh(&format!("grep -rlsD skip {text} $PINION_STATE_DIR")).stdout;
    assert_eq!(output(&mut calls, "cat src/a; echo 1 > src/b"), "control");
    drop(calls);
    run(&world, "j", "echo job > src/notes").ok();
    assert_ne!(sent("control"), "");
    assert_eq!(sent("decoy-in"), "");
    assert_eq!(changes(&world), ["src/b", "src/notes!"]);
}

#[test]
fn an_editors_copy_of_a_revealed_settings_file_never_goes() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, "files.reveal = ['src']");
    let save = |name: &str| {
        for path in [format!("src/{name}.local"), format!("src/{name}.local~")] {
            world.write(path, "password: decoyQ7c1f0b9e4a52d836Zx\n");
        }
    };
    world.write(".gitignore", "*.local\n").write("src/plain.local~", "port: 1\n");
    save("first");
    let mut calls = started(&world);
    output(&mut calls, "echo job | tee src/landed.local~");
    world.pinion(&["apply", "--job", "j", "--keep"]).ok();
    output(&mut calls, "echo job | tee src/merged.local~");
    for name in ["later", "landed", "merged"] {
        save(name);
    }
    assert_eq!(output(&mut calls, "cat src/*~"), "job\njob\nport: 1\n");
    drop(calls);
    world.pinion(&["sync", "--job", "j"]).exits(1);
    run(&world, "j", "true").ok();
    assert_eq!(runner.world.sh("grep -rlsD skip decoyQ7 $PINION_STATE_DIR").stdout, "");
}

#[test]
fn a_save_to_a_touched_file_is_a_conflict() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, "");
    let mut calls = started(&world);
    output(&mut calls, "echo job >> src/a");
    world.write("src/a", "person\na\n");
    // A second process joins the same job.
    assert_eq!(run(&world, "j", "cat src/a").ok().stdout, "a\njob\n");
    drop(calls);
    assert_eq!(run(&world, "j", "cat src/a").ok().stdout, "a\njob\n");
    assert_eq!(changes(&world), ["src/a!"]);
    let patch = world.pinion(&["diff", "--job", "j", "--patch"]).stdout;
    assert!(!patch.contains("-person"), "{patch}");
    world.pinion(&["apply", "--job", "j"]).exits(1);
    assert_eq!(world.read("src/a"), "person\na\n");
}

#[test]
fn what_a_background_process_touched_meanwhile_is_a_conflict() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, "");
    let mut calls = started(&world);
    let command = "until test -e /tmp/go; do sleep 0.02; done; sleep 0.5
        echo job >> src/a; echo job >> src/old/c; echo 1 > done.log";
    calls.ask(&call("run_shell", json!({ "command": command, "background": true })));
    output(&mut calls, "touch /tmp/go");
    eventually("it has written", || runner.files("done.log") == "1\n");
    world.write("src/a", "person\n").write("src/b", "saved\n").sh("rm -r src/old").ok();
    assert_eq!(output(&mut calls, "cat src/a src/b src/old/c"), "a\njob\nsaved\nc\njob\n");
    drop(calls);
    let changes = changes(&world);
    assert!(
        ["src/a!", "src/old/c!"].iter().all(|it| changes.contains(&(*it).into())),
        "{changes:?}"
    );
    world.pinion(&["apply", "--job", "j"]).exits(1);
    assert_eq!(world.read("src/a"), "person\n");
}

#[test]
fn replacing_a_save_unread_is_a_conflict() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, "");
    let mut calls = started(&world);
    world.write("src/a", "saved\n").write("src/b", "saved\n");
    calls.ask(&call("read_file", json!({ "path": "src/b" })));
    for path in ["src/a", "src/b"] {
        calls.ask(&call("write_file", json!({ "path": path, "text": "job\n" })));
    }
    drop(calls);
    assert_eq!(changes(&world), ["src/a!", "src/b"]);
}

#[test]
fn the_job_moves_on_to_a_commit_of_other_files() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, "");
    let mut calls = started(&world);
    output(&mut calls, "echo job >> src/a");
    world.sh("echo one > src/b && git commit -qam one").ok();
    assert_eq!(output(&mut calls, "cat src/b"), "one\n");
    drop(calls);
    world.sh("echo two > src/b && git rm -qr src/old && git commit -qam two").ok();
    assert_eq!(run(&world, "j", "cat src/*").ok().stdout, "a\njob\ntwo\n");
    assert_eq!(changes(&world), ["src/a"]);
}

#[test]
fn a_commit_of_a_touched_file_holds_the_job_still() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, "");
    let mut calls = started(&world);
    output(&mut calls, "echo job >> src/a");
    world.sh("echo one | tee src/a src/b && git commit -qam one && echo 1 > src/new").ok();
    let (look, base) = ("cat src/a src/b; ls src", "a\njob\nb\na\nb\nold\n");
    assert_eq!(output(&mut calls, look), base);
    drop(calls);
    assert_eq!(run(&world, "j", look).ok().stdout, base);
    run(&world, "j", "echo job >> src/b").ok();
    assert_eq!(changes(&world), ["src/a!", "src/b!"]);
}

#[test]
fn on_another_branch_the_job_holds_still_until_the_person_is_back() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, "");
    run(&world, "j", "echo job >> src/a").ok();
    world.sh("git switch -qc other && git rm -qr src/old && echo other > src/b").ok();
    world.sh("git commit -qam other").ok();
    let mut calls = started(&world);
    world.write("src/b", "saved\n");
    assert_eq!(output(&mut calls, "cat src/b src/old/c"), "b\nc\n");
    world.sh("git switch -qf main && echo back > src/b").ok();
    assert_eq!(output(&mut calls, "cat src/b src/old/c"), "back\nc\n");
    assert_eq!(changes(&world), ["src/a"]);
}

#[test]
fn without_following_the_job_keeps_its_first_base() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, "files.follow = false");
    let mut calls = started(&world);
    world.write("src/b", "saved\n").write("new", "").sh("rm -r src/old").ok();
    assert_eq!(output(&mut calls, "echo job >> src/a; cat src/b"), "b\n");
    drop(calls);
    assert_eq!(run(&world, "j", "cat src/b src/old/c; ls; rm -r src").ok().stdout, "b\nc\nsrc\n");
    assert!(changes(&world).contains(&"src/b!".into()));
}

#[test]
fn a_live_file_is_sent_as_it_is_when_the_command_starts() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, "");
    world.sh("truncate -s 8400000 large").ok();
    run(&world, "j", "echo job >> src/a").ok();
    world.sh("truncate -s 8400001 large later").ok();
    assert_eq!(run(&world, "j", "stat -c %s large later").ok().stdout, "8400001\n8400001\n");
}

#[test]
fn the_runners_base_is_no_second_copy_and_goes_with_its_job() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, "");
    let calls = started(&world);
    let find = "find $PINION_STATE_DIR/runner/jobs -path '*/src/b' -printf '%i\\n'";
    let inodes = runner.world.sh(find).stdout;
    assert!(matches!(inodes.lines().collect::<Vec<_>>()[..], [a, b] if a == b), "{inodes}");
    drop(calls);
    eventually("the job ends", || runner.reports("ended") == 1);
    assert_eq!(runner.world.sh(find).stdout, "");
}

#[test]
fn a_kept_job_goes_on_from_what_landed_and_gets_it_back_by_an_undo() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, "");
    let mut calls = started(&world);
    let keep = || world.pinion(&["apply", "--job", "j", "--keep", "--accept", "src"]).ok();
    output(&mut calls, "echo 1 | tee src/a src/new; rm src/b");
    keep();
    assert!(changes(&world).is_empty());
    output(&mut calls, "echo 2 | tee src/a src/b; rm src/new");
    assert_eq!(changes(&world), ["src/a", "src/b", "src/new"]);
    keep();
    assert!(world.read("src/b") == "2\n" && !world.exists("src/new"));
    for _ in 0..2 {
        world.pinion(&["undo"]).ok();
        assert_eq!(output(&mut calls, "cat src/a src/b; ls src"), "2\n2\na\nb\nold\n");
    }
    assert_eq!(world.sh("git status -s").stdout, "");
    assert_eq!(changes(&world), ["src/a", "src/b"]);
}

#[test]
fn saves_to_what_has_landed_reach_a_kept_job() {
    let runner = Runner::start(&[]);
    let look = "grep -r '' src | sort";
    for is_running in [true, false] {
        let world = repository(&runner, "");
        let mut calls = Some(started(&world));
        let work = "mkdir src/new; echo 1 | tee src/a src/old/c src/new/d src/e src/f; rm src/b";
        output(calls.as_mut().unwrap(), work);
        world.pinion(&["apply", "--job", "j", "--keep", "--accept", "src"]).ok();
        output(calls.as_mut().unwrap(), "echo job >>src/f");
        drop(calls.take_if(|_| !is_running));

        world.sh("echo mine | tee src/a src/b src/f src/new/d src/new/g").ok();
        world.sh("rm src/e && git checkout -q src/old/c").ok();
        let mut calls = calls.unwrap_or_else(|| started(&world));
        let seen = "src/a:mine\nsrc/b:mine\nsrc/f:1\nsrc/f:job\n\
                    src/new/d:mine\nsrc/new/g:mine\nsrc/old/c:c\n";
        assert_eq!(output(&mut calls, look), seen, "running: {is_running}");
        assert_eq!(changes(&world), ["src/f!"]);

        world.write("src/a", "again\n");
        assert_eq!(output(&mut calls, "echo job >>src/a; cat src/a"), "again\njob\n");
        assert_eq!(changes(&world), ["src/a", "src/f!"]);
    }
}

#[test]
fn a_landed_file_that_a_background_process_changed_is_not_replaced() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, "");
    let mut calls = started(&world);
    let command = "until test -e /tmp/go; do sleep 0.02; done; sleep 0.5
        echo 2 > src/a; echo 1 > done.log";
    calls.ask(&call("run_shell", json!({ "command": command, "background": true })));
    output(&mut calls, "echo 1 >src/a; touch /tmp/go");
    world.pinion(&["apply", "--job", "j", "--keep"]).ok();
    eventually("it has written", || runner.files("done.log") == "1\n");
    world.write("src/a", "mine\n");
    assert_eq!(output(&mut calls, "cat src/a"), "2\n");
    assert!(changes(&world).contains(&"src/a!".into()));
}

#[test]
fn a_kept_job_moves_on_to_the_commit_of_its_removals() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, "");
    run(&world, "j", "rm -r src/b src/old").ok();
    world.pinion(&["apply", "--job", "j", "--keep", "--accept", "src"]).ok();
    world.sh("git commit -qam gone && echo mine >src/a").ok();
    assert_eq!(run(&world, "j", "cat src/*").ok().stdout, "mine\n");
    assert!(changes(&world).is_empty());
}

#[test]
fn a_remote_jobs_work_becomes_a_branch() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, "");
    world.write("src/b", "mine\n");
    run(&world, "j", "echo job >>src/a").ok();
    world.pinion(&["apply", "--job", "j", "--branch", "j"]).ok();
    let seen = world.sh("git diff --name-only main j; git show j:src/a; git status -s").ok();
    assert_eq!(seen.stdout, "src/a\na\njob\n M src/b\n");
}

#[test]
fn a_branch_stands_on_the_commit_that_the_job_followed() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, "");
    run(&world, "j", "echo job >>src/a").ok();
    world.write("src/b", "mine\n").sh("git commit -qam mine").ok();
    assert_eq!(run(&world, "j", "cat src/b").ok().stdout, "mine\n");
    world.pinion(&["apply", "--job", "j", "--branch", "j"]).ok();
    let seen = world.sh("git diff --name-only main j; git log -1 --format=%s j~").ok();
    assert_eq!(seen.stdout, "src/a\nmine\n");
}

#[test]
fn each_change_names_its_call_also_after_commands_that_left_none() {
    let runner = Runner::start(&[]);
    let world = repository(&runner, "");
    for line in ["true", "true", "echo 1 >first", "rm first", "echo 2 >second"] {
        run(&world, "j", line).ok();
    }
    let diff = world.pinion(&["diff", "--job", "j", "--json"]).json();
    assert_eq!(diff["changes"][0]["calls"], json!([5]));
    world.pinion(&["diff", "--job", "j", "--call", "3"]).says("first");
}
