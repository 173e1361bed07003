//! The person saves files while a job runs.

use super::*;
use serde_json::json;
use world::{call, eventually};

fn in_background(job: &mut Client, command: &str) {
    let answer = job.call(&call("run_shell", json!({ "command": command, "background": true })));
    assert_eq!(answer["status"], "ok", "{answer}");
}

#[test]
fn saves_reach_the_job_and_are_none_of_its_changes() {
    for level in LEVELS {
        let world = project("mkdir a b; echo 1 | tee a/x a/y b/z kind mode own; ln -s a/x link");
        let mut job = open(&world, level);
        job.output("echo job >> own");
        let tree = "find . -name .git -prune -o ! -name own -printf '%p %y %m %l\\n' | sort; \
                    grep -r . --exclude-dir=.git --exclude=own | sort";
        for save in [
            "echo 2 >> a/x; echo 2 > t; mv t a/y; chmod +x mode; ln -sf a/y link",
            "mkdir -p a/new/deep top; echo 3 | tee a/new/deep/f top/f; rm -r b",
            "rm kind; mkdir kind; echo 4 > kind/f; rm -r top; echo 4 > top; mv a c",
            "mkdir b; echo 5 > b/other; echo 6 > c/new/deep/f",
        ] {
            world.sh(save).ok();
            assert_eq!(job.output(tree), world.sh(tree).stdout, "{level}: {save}");
            assert_eq!(changes(&world), ["own"], "{level}: {save}");
        }
        job.output("echo job >> c/x");
        drop(job);
        world.pinion(&["apply", "--job", "j"]).ok();
        assert_eq!(world.read("c/x"), "1\n2\njob\n");
    }
}

#[test]
fn a_touched_file_stays_the_jobs_and_is_a_conflict() {
    for level in LEVELS {
        let world = project("echo 1 | tee both resaved");
        let mut job = open(&world, level);
        job.output("echo job | tee -a both resaved");
        world.sh("echo person >> both; cp resaved t; mv t resaved").ok();
        assert_eq!(job.output("cat both"), "1\njob\n");
        assert_eq!(changes(&world), ["both!", "resaved"]);
    }
}

#[test]
fn a_process_that_holds_a_file_or_folder_hides_no_save() {
    let world = project("mkdir web; echo 1 | tee held web/app.js");
    let mut job = open(&world, "namespaces");
    in_background(&mut job, "exec 3< held; cd web; touch /tmp/up; sleep 60");
    job.output("until [ -e /tmp/up ]; do sleep 0.01; done");
    world
        .sh("printf '1\\nperson\\n' > t; cp t u; mv t held; rm -r web; mkdir web; mv u web/app.js")
        .ok();
    job.output("echo job | tee -a held web/app.js");
    drop(job);
    world.pinion(&["apply", "--job", "j"]).ok();
    assert_eq!([world.read("held"), world.read("web/app.js")], ["1\nperson\njob\n"; 2]);
}

#[test]
fn a_watcher_hears_of_a_save_during_its_command() {
    let source = r#"#include <sys/inotify.h>
        #include <stdio.h>
        #include <string.h>
        #include <unistd.h>
        int main(void) {
            char buffer[4096] __attribute__((aligned(8)));
            int queue = inotify_init();
            inotify_add_watch(queue, "src", IN_MODIFY | IN_MOVED_TO);
            puts("up"), fflush(stdout), alarm(60);
            for (long count; (count = read(queue, buffer, sizeof buffer)) > 0;)
                for (char *at = buffer; at < buffer + count;) {
                    struct inotify_event *event = (void *) at;
                    if (!strcmp(event->name, "a")) return 0;
                    at += sizeof *event + event->len;
                }
            return 1;
        }"#;
    for level in LEVELS {
        let world = project("mkdir src; echo 1 > src/a");
        world.write("watch.c", source).sh("cc -o watch watch.c").ok();
        let line = format!(
            "{:?} run --sandbox {level} -- './watch && cat src/a' | {{ read up; echo 2 >> src/a; cat; }}",
            world::binary()
        );
        assert_eq!(world.sh(&line).ok().stdout, "1\n2\n", "{level}");
    }
}

#[test]
fn a_command_that_read_a_file_before_the_save_makes_a_conflict() {
    let world = project("echo 1 > a");
    let rewrite =
        "old=$(cat a); echo up; until grep -q person a; do sleep 0.02; done; echo $old job > a";
    let run = format!("{:?} run --job j -- '{rewrite}'", world::binary());
    world.sh(&format!("{run} | {{ read up; echo person >> a; cat; }}")).ok();
    assert_eq!(changes(&world), ["a!"]);
    world.pinion(&["run", "--job", "j", "--", "true"]).ok();
    assert_eq!(changes(&world), ["a!"]);
}

#[test]
fn replacing_a_save_that_the_job_has_not_read_is_a_conflict() {
    let world = project("echo 1 | tee by-shell by-tool edited read-again");
    let mut job = open(&world, "namespaces");
    let read = |path| call("read_file", json!({ "path": path }));
    job.output("cat by-shell");
    ["by-tool", "edited", "read-again"].iter().for_each(|path| drop(job.call(&read(*path))));
    world.sh("echo person | tee -a by-shell by-tool edited read-again").ok();
    job.output("echo job >> edited");
    job.call(&read("read-again"));
    for path in ["by-shell", "by-tool", "edited", "read-again"] {
        job.call(&call("write_file", json!({ "path": path, "text": "1\njob\n" })));
    }
    assert_eq!(changes(&world), ["by-shell!", "by-tool!", "edited!", "read-again"]);
}

#[test]
fn a_job_that_does_not_follow_sees_no_save_and_no_new_name() {
    let setup =
        "mkdir -p src web/node_modules; echo 1 | tee a src/b web/c; echo node_modules > .gitignore";
    for level in LEVELS {
        let world = repository("files", "follow = false", setup).unwrap();
        let mut job = open(&world, level);
        in_background(&mut job, "cd web; sleep 60");
        let tree = "grep -r . --exclude-dir=.git | sort; ls -R; cat web/new new 2>&1; true";
        let before = job.output(tree);
        world.sh("echo 2 | tee a new src/new web/new; rm src/b; mkdir -p d/e; echo 2 > d/e/f").ok();
        assert_eq!(job.output(tree), before, "{level}");
        job.output("echo job > own");
        drop(job);
        world.sh("echo 3 > later").ok();
        open(&world, level).output("[ ! -e later ] && [ ! -e new ] && [ ! -e d ] && [ -e src/b ]");
        assert_eq!(changes(&world), ["own"]);
    }
}

#[test]
fn a_new_secret_stays_hidden_from_a_process_in_its_folder() {
    let world =
        project("mkdir -p web/out src; echo 1 | tee src/a web/a > .npmrc; echo out > .gitignore");
    let mut job = open(&world, "namespaces");
    in_background(&mut job, "cd web/out; sleep 60");
    let secrets = "echo decoy | tee .env src/.env web/.env web/out/.env web/out/plain";
    world.sh(&format!("{secrets}; echo _authToken=decoy-token > .npmrc")).ok();
    assert_eq!(job.output("grep -rl decoy . --exclude-dir=.git"), "./web/out/plain\n");
    assert_eq!(world.sh("grep -rl decoy $PINION_STATE_DIR/bases").stdout, "");
    assert!(changes(&world).is_empty());
}

#[test]
fn an_install_in_a_live_folder_shows() {
    let world = project(
        "mkdir -p node_modules/a; echo 1 > node_modules/a/i; echo node_modules > .gitignore",
    );
    let mut job = open(&world, "namespaces");
    job.output("cat node_modules/a/i; [ ! -e node_modules/b ]");
    world.sh("cd node_modules; rm -r a; mkdir a b; echo 2 | tee a/i b/i").ok();
    assert_eq!(job.output("cat node_modules/*/i"), "2\n2\n");
}

#[test]
fn a_save_in_a_large_project_is_there_before_the_next_call() {
    let world = project("for d in {1..30}; do mkdir $d; (cd $d; touch {1..50}); done");
    let mut job = open(&world, "namespaces");
    for round in 1..30 {
        world
            .sh(&format!(
                "echo {round} > {round}/7; mkdir -p n/{round}; echo {round} > n/{round}/f"
            ))
            .ok();
        assert_eq!(
            job.output(&format!("cat {round}/7 n/{round}/f")),
            format!("{round}\n{round}\n")
        );
    }
}

#[test]
#[ignore = "needs vite"]
fn a_vite_server_reloads_when_the_person_saves() {
    let tools = std::env::var("PINION_TOOLS").unwrap_or("/var/tmp/pinion-tools".into());
    let node = std::fs::canonicalize(World::new().sh("which node").ok().stdout.trim()).unwrap();
    let outside = format!("outside = ['{tools}/vite', {:?}]", node.parent().unwrap());
    let page = "echo '<script type=module src=/main.js></script>' > index.html";
    let world =
        repository("files", &outside, &format!("{page}; echo 'alert(1)' > main.js")).unwrap();
    let mut job = open(&world, "namespaces");
    in_background(
        &mut job,
        &format!("{tools}/vite/node_modules/.bin/vite --host 127.0.0.1 > /tmp/log 2>&1"),
    );
    let fetch = "curl -s http://127.0.0.1:5173/main.js";
    job.output(&format!("until {fetch} | grep 'alert(1)'; do sleep 0.1; done"));
    // No call begins after the save.
    job.send(&world::shell(&format!(
        "touch up; until grep 'page reload' /tmp/log; do sleep 0.1; done; {fetch}"
    )));
    eventually("the call runs", || changes(&world).contains(&"up".into()));
    world.write("main.js", "alert(2)\n");
    let answer = job.receive();
    assert!(answer["stdout"].as_str().unwrap().contains("alert(2)"), "{answer}");
}
