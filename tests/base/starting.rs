//! A job looks at the project less while it is young, and misses nothing for it.

use super::*;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use world::eventually;

/// The first is never watched by inotify here, and the second only after some looks.
const SIZES: [&str; 2] = ["true", "mkdir many; cd many; touch {1..1500}"];

fn start_run(world: &World, script: &str) -> Child {
    let mut run = world.command(&["run", "--", script]);
    run.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

#[test]
fn a_run_without_a_name_gets_each_save_and_loses_each_new_secret() {
    let script = r#"timeout 100 bash -c 'for n in {1..5}; do
        echo up
        until grep -qx $n src/a && test -e $n.txt; do sleep 0.02; done
        while grep -qs decoy $n.env; do sleep 0.02; done
    done'; grep -rl decoy . --exclude-dir=.git | sort | xargs"#;
    for size in SIZES {
        let world = project(&format!("mkdir src; echo 0 > src/a; {size}"));
        let mut run = start_run(&world, script);
        let mut lines = BufReader::new(run.stdout.take().unwrap()).lines().map(Result::unwrap);
        for round in 1..=5 {
            assert_eq!(lines.next().unwrap(), "up", "{size}: {round}");
            world
                .sh(&format!("echo K=decoy | tee {round}.env {round}.txt; echo {round} > src/a"))
                .ok();
        }
        assert_eq!(lines.next().unwrap(), "./1.txt ./2.txt ./3.txt ./4.txt ./5.txt", "{size}");
        assert!(run.wait().unwrap().success());
    }
}

#[test]
fn a_save_between_a_jobs_start_and_its_first_calls_reaches_them() {
    for name in [&["--job", "j"][..], &[]] {
        for size in SIZES {
            let world = project(&format!("mkdir src; echo 0 > src/a; {size}"));
            let mut job = Client::open(&world, name);
            let logged = "grep -qs '\"sandbox\"' $PINION_STATE_DIR/jobs/*/*/log.jsonl";
            eventually("the job has started", || world.sh(logged).code == 0);
            // A first call trusts a survey that is under 10 ms old.
            std::thread::sleep(std::time::Duration::from_millis(10));
            for round in 1..=5 {
                world.sh(&format!("echo {round} > src/a; echo K=decoy > {round}.env")).ok();
                let seen = job.output("cat src/a *.env 2>/dev/null; true");
                assert_eq!(seen, format!("{round}\n"), "{name:?}, {size}");
            }
        }
    }
}

#[test]
fn a_secret_made_while_a_run_waits_for_approval_is_hidden_from_it() {
    let world = World::new();
    world.plan("[shell]\nunlisted = 'ask'");
    let mut run = start_run(&world, "grep -rl decoy .");
    let mut notes = BufReader::new(run.stderr.take().unwrap()).lines().map(Result::unwrap);
    let approve = notes.find_map(|note| Some(note.split_once(": pinion ")?.1.to_owned())).unwrap();
    // A first call trusts a survey that is under 10 ms old.
    std::thread::sleep(std::time::Duration::from_millis(10));
    world.write(".env", "K=decoy\n").write("plain", "decoy\n");
    world.pinion(&approve.split(' ').collect::<Vec<_>>()).ok();
    assert_eq!(world::Ran::from(run.wait_with_output().unwrap()).ok().stdout, "./plain\n");
}
