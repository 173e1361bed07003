//! Everything ends: limits, kills, and processes that try to outlive them.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod world;

use serde_json::{Value, json};
use std::fs;
use std::sync::atomic::{AtomicU32, Ordering};
use world::client::Client;
use world::{World, call, eventually, shell};

fn limited(limits: &str) -> World {
    let world = World::new();
    world.plan(&format!(
        "[files]\nwrite = ['.']\n[shell]\nunlisted = 'contain'\n[limits]\n{limits}"
    ));
    world
}

/// Sleeping processes that the host can find by their argument.
struct Sleepers(String);

impl Sleepers {
    fn new() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        Self(format!("300.{}{:03}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed)))
    }

    /// Leaves three behind: one plain, one double-forked, one in its own session and deaf to TERM.
    fn script(&self) -> String {
        format!("sleep {0} & (sleep {0} &); (trap '' TERM HUP; setsid sleep {0} &)", self.0)
    }

    fn count(&self) -> usize {
        let wanted = format!("sleep\0{}\0", self.0);
        let lines = fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .filter_map(|entry| fs::read(entry.path().join("cmdline")).ok());
        lines.filter(|line| line == wanted.as_bytes()).count()
    }

    fn wait_for(&self, count: usize) {
        eventually(&format!("{count} sleepers"), || self.count() == count);
    }
}

#[track_caller]
fn assert_names(answer: &Value, status: &str, limit: &str) {
    assert!(
        answer["status"] == status && answer["message"].as_str().unwrap().contains(limit),
        "{answer}"
    );
}

#[test]
fn a_timeout_ends_the_commands_whole_tree_and_no_other() {
    let world = limited("command_seconds = 3");
    let (earlier, doomed) = (Sleepers::new(), Sleepers::new());
    let mut client = Client::open(&world, &[]);
    client.output(&earlier.script());
    client.send(&shell(&format!("echo so far; {}; sleep 300", doomed.script())));
    doomed.wait_for(3);
    let answer = client.receive();
    assert_names(&answer, "timeout", "limits.command_seconds");
    assert_eq!((&answer["stdout"], doomed.count(), earlier.count()), (&json!("so far\n"), 0, 3));
    drop(client);
    assert_eq!(earlier.count(), 0);
}

#[test]
fn killing_its_keeper_does_not_free_a_process() {
    let world = limited("");
    let sleepers = Sleepers::new();
    let mut client = Client::open(&world, &[]);
    client.send(&shell(&format!(
        "{}; until [ -e go ]; do sleep .05; done; kill -9 $PPID; sleep 300",
        sleepers.script()
    )));
    sleepers.wait_for(3);
    let job = world.pinion(&["jobs", "--json"]).json()[0]["job"].as_str().unwrap().to_owned();
    world.pinion(&["run", "--job", &job, "--", "touch go"]).ok();
    assert_eq!(client.receive()["exit_code"], 137);
    sleepers.wait_for(0);
    assert_eq!(client.output("echo alive"), "alive\n");
}

#[test]
fn a_background_process_is_read_and_stopped() {
    let world = limited("");
    let sleepers = Sleepers::new();
    let mut client = Client::open(&world, &["--job", "job"]);
    let command = format!("echo ready; {}; sleep 300", sleepers.script());
    let process = client
        .call(&call("run_shell", json!({ "command": command, "background": true })))["process"]
        .clone();
    sleepers.wait_for(3);
    let read = call("read_process", json!({ "process": process }));
    eventually("its output", || client.call(&read)["stdout"] == "ready\n");
    let stopped = client.call(&call("stop_process", json!({ "process": process })));
    assert_eq!(
        (&stopped["running"], &stopped["stdout"], sleepers.count()),
        (&json!(false), &json!(""), 0)
    );
    assert_eq!(client.call(&call("read_process", json!({ "process": 99 })))["reason"], "not-found");
}

/// However the job ends mid-call, no process is left, and its change can be applied.
fn survives(args: &[&str], end: impl FnOnce(&World, &mut Client)) {
    let world = limited("");
    let sleepers = Sleepers::new();
    let mut client = Client::open(&world, args);
    client.send(&shell(&format!("echo kept > file; {}; sleep 300", sleepers.script())));
    sleepers.wait_for(3);
    end(&world, &mut client);
    sleepers.wait_for(0);
    assert_eq!(world.sh("ls -A").stdout, "pinion.toml\n");
    world.pinion(&["diff"]).ok().says("+kept");
    world.pinion(&["apply"]).ok();
    assert_eq!(world.read("file"), "kept\n");
    world.pinion(&["log", "--verify"]).ok();
}

#[test]
fn kill_ends_a_job_and_keeps_its_changes() {
    for args in [&[][..], &["--job", "named"]] {
        survives(args, |world, client| {
            world.pinion(&["kill"]).ok();
            assert_eq!(client.receive()["reason"], "killed");
            assert_eq!(client.call(&shell("touch later"))["reason"], "killed");
        });
    }
}

#[test]
fn a_killed_client_takes_the_jobs_processes_along() {
    for args in [&[][..], &["--job", "named"]] {
        survives(args, |_, client| client.child.kill().unwrap());
    }
}

#[test]
fn a_killed_supervisor_takes_the_jobs_processes_along() {
    survives(&["--job", "named"], |world, client| {
        let kill = format!("kill -9 $(cat /proc/{}/task/*/children)", client.child.id());
        world.sh(&kill).ok();
        assert_eq!(client.receive()["status"], "error");
    });
}

#[test]
fn a_fork_storm_is_ended_by_name() {
    let world = limited("processes = 40");
    let sleepers = Sleepers::new();
    let storm = |count| shell(&format!("for i in $(seq {count}); do sleep {} & done", sleepers.0));
    let mut client = Client::open(&world, &[]);
    assert_eq!(client.call(&storm(10))["status"], "ok");
    assert_names(&client.call(&storm(200)), "error", "limits.processes");
    assert_eq!(sleepers.count(), 0);
    assert_eq!(client.output("echo alive"), "alive\n");
}

#[test]
fn a_disk_filler_is_ended_by_name_and_the_job_can_clean_up() {
    let world = limited("disk_mb = 8");
    let mut client = Client::open(&world, &[]);
    client.output("head -c 2000000 /dev/zero > small");
    let filler = "for i in $(seq 20); do head -c 4000000 /dev/zero >> /tmp/big; done; sleep 30";
    assert_names(&client.call(&shell(filler)), "error", "limits.disk_mb");
    client.output("rm /tmp/big");
}

#[test]
fn a_memory_hog_is_ended_by_name() {
    let world = limited("memory_mb = 40");
    let answers = world
        .calls("job", &[shell("true"), shell("(head -c 100000000 /dev/zero; sleep 30) | tail")]);
    assert_eq!(answers[0]["status"], "ok");
    assert_names(&answers[1], "error", "limits.memory_mb");
}

#[test]
fn shared_memory_counts_once() {
    const HOLDER: &str = r#"
        #define _GNU_SOURCE
        #include <stdlib.h>
        #include <string.h>
        #include <sys/mman.h>
        #include <unistd.h>
        int main(int count, char **args) {
            char *kind = args[1];
            size_t size = (size_t)atoi(args[2]) << 20;
            int file = strstr(kind, "memfd") ? memfd_create("held", 0) : -1;
            if (file >= 0 && ftruncate(file, size)) return 1;
            int flags = (strstr(kind, "private") ? MAP_PRIVATE : MAP_SHARED) | (file < 0 ? MAP_ANON : 0);
            char *memory = memset(mmap(0, size, PROT_WRITE, flags, file, 0), 1, size);
            if (strstr(kind, "unmapped")) munmap(memory, size);
            for (int forks = 0; forks < 8 && fork(); forks++) {}
            usleep(atoi(args[3]) * 1000);
        }"#;
    let world = limited("memory_mb = 40");
    world.write("hold.c", HOLDER).sh("cc -o hold hold.c").ok();
    let mut client = Client::open(&world, &[]);
    for kind in ["private", "shared", "memfd", "memfd-unmapped"] {
        let within = client.call(&shell(&format!("./hold {kind} 28 250")));
        assert_eq!(within["exit_code"], 0, "{kind}: {within}");
        let beyond = client.call(&shell(&format!("./hold {kind} 60 20000")));
        assert_names(&beyond, "error", "limits.memory_mb");
    }
}

#[test]
fn a_flood_of_output_is_cut_in_bounded_memory() {
    let world = limited("output_bytes = 1000");
    let mut client = Client::open(&world, &[]);
    let text = client.output("echo first; head -c 60000000 /dev/zero | tr '\\0' ' '; echo last");
    assert!(text.len() <= 1000 && text.starts_with("first") && text.ends_with("last\n"));
    assert!(text.contains("limits.output_bytes"));
    let status = fs::read_to_string(format!("/proc/{}/status", client.child.id())).unwrap();
    let kilobytes = |field| {
        let text = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
        text.trim_end_matches("kB").trim().parse::<u64>().unwrap()
    };
    // The resident pages of a debug build's own program vary by over 10 MB.
    assert!(kilobytes("VmHWM:") < kilobytes("RssFile:") + 20_000, "{status}");
}

#[test]
fn a_job_whose_empty_view_was_only_half_removed_goes_on() {
    let world = World::new();
    world.pinion(&["try", "--job", "j", "--", "true"]).ok();
    let dir = world.pinion(&["jobs", "--json"]).json()[0]["dir"].take();
    std::fs::create_dir(format!("{}/upper", dir.as_str().unwrap())).unwrap();
    world.pinion(&["try", "--job", "j", "--", "true"]).ok();
}

#[test]
fn a_jobs_time_counts_across_its_clients() {
    let world = limited("job_seconds = 1");
    world.pinion(&["run", "--job", "job", "--", "sleep 300"]).exits(124).says("limits.job_seconds");
    world.pinion(&["run", "--job", "job", "--", "true"]).exits(124);
    world.pinion(&["run", "--job", "other", "--", "true"]).ok();
}

#[test]
fn an_unanswered_ask_is_refused() {
    let world = World::new();
    world.plan("[shell]\nunlisted = 'ask'\nallow = ['ls']\n[limits]\nask_seconds = 1");
    let answers = world.calls("job", &[shell("touch marker"), shell("ls")]);
    assert_eq!(
        (&answers[0]["status"], &answers[1]["stdout"]),
        (&json!("blocked"), &json!("pinion.toml\n"))
    );
}

#[test]
fn a_job_that_changed_nothing_leaves_only_its_log_and_old_jobs_can_go() {
    let world = limited("");
    world.pinion(&["run", "--", "touch /tmp/x ~/y"]).ok();
    world.pinion(&["run", "--job", "big", "--", "head -c 1000000 /dev/zero > file"]).ok();
    let jobs = world.pinion(&["jobs", "--json"]).json();
    assert_eq!(
        world.sh(&format!("ls {}", jobs[0]["dir"])).stdout,
        "job.json\nlog.head\nlog.jsonl\n"
    );
    assert!(jobs[1]["disk_bytes"].as_u64().unwrap() >= 1_000_000);

    world.pinion(&["discard", "--older-than", "1d"]).ok().says("No job");
    world.sh(&format!("touch -d '2 days ago' {}/log.jsonl", jobs[1]["dir"])).ok();
    world.pinion(&["discard", "--older-than", "1d"]).ok().says("big");
    world.sh(&format!("test ! -e {} && test -e {}", jobs[1]["dir"], jobs[0]["dir"])).ok();
}

#[test]
fn a_limit_holds_in_a_dry_run_while_the_job_is_paused() {
    let world = limited("disk_mb = 5");
    let mut client = Client::open(&world, &["--job", "job"]);
    client.output("sleep 300 &");
    let filler = "head -c 20000000 /dev/zero > big; sleep 30; echo survived";
    let ran = world.pinion(&["run", "--job", "job", "--dry-run", "--", filler]).exits(125);
    assert_eq!(ran.says("limits.disk_mb").stdout, "");
    assert_eq!(client.output("echo alive"), "alive\n");
}

#[test]
fn a_pause_uses_up_no_timeout_and_a_cancelled_call_never_starts() {
    let world = limited("");
    let (waiting, pausing) = (Sleepers::new(), Sleepers::new());
    let mut client = Client::open(&world, &["--job", "job"]);
    let command = format!("sleep {} & until [ -e go ]; do sleep .05; done", waiting.0);
    client.send(&call("run_shell", json!({ "command": command, "timeout_seconds": 5 })));
    waiting.wait_for(1);
    let run =
        |args: &[&str]| world.command(&[&["run", "--job", "job"], args].concat()).spawn().unwrap();
    let mut dry = run(&["--dry-run", "--", "sleep", &pausing.0]);
    pausing.wait_for(1);
    let mut queued = run(&["--", "touch queued"]);
    eventually("the queued call", || world.pinion(&["log"]).stdout.contains("touch queued"));
    world.sh(&format!("kill {}; sleep 5", queued.id())).ok();
    assert_eq!(queued.wait().unwrap().code(), Some(125));
    world.sh(&format!("kill {}", dry.id())).ok();
    dry.wait().unwrap();
    world.pinion(&["run", "--job", "job", "--", "touch go; ! test -e queued"]).ok();
    assert_eq!(client.receive()["exit_code"], 0);
}

#[test]
fn a_caller_that_stops_reading_does_not_hold_off_kill() {
    let world = limited("command_seconds = 1");
    let mut command = world.command(&["run", "--job", "job", "--dry-run", "--", "yes"]);
    let mut stalled = command.stdout(std::process::Stdio::piped()).spawn().unwrap();
    eventually("the call", || world.pinion(&["log"]).stdout.contains("yes"));
    world.pinion(&["kill", "--job", "job"]).ok();
    world.pinion(&["discard", "--job", "job"]).ok();
    stalled.stdout = None;
    stalled.wait().unwrap();
}

#[test]
fn discard_does_not_guess_which_job_is_meant() {
    let world = limited("");
    world.pinion(&["run", "--job", "work", "--", "touch file"]).ok();
    world.pinion(&["run", "--", "true"]).ok();
    world.pinion(&["discard"]).exits(2).says("--job");
    world.pinion(&["diff", "--job", "work"]).ok().says("file");
}
