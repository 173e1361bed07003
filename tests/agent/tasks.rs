//! `agent --tasks`

use crate::server::{Api, Server, Step, messages, one};
use crate::world::{Ran, World, eventually, shell};
use crate::{command, project};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::process::{Command, Stdio};

/// A model that runs the command between `«` and `»` in its task, and then says that it is done.
fn obedient() -> Server {
    Server::answering(Api::OpenAi, |_, request| {
        let heard = messages(request).as_array().unwrap();
        let mut texts = heard.iter().filter_map(|message| message["content"].as_str());
        let line = texts.find_map(|text| Some(text.split_once('«')?.1.split_once('»')?.0));
        match line.unwrap() {
            _ if heard.iter().any(|message| message["role"] == "tool") => Step::Say("Done."),
            "refuse" => Step::Refuse,
            "break" => Step::Raw(400, "{}".into()),
            line => one(shell(line)),
        }
    })
}

fn fleet(world: &World, server: &Server, tasks: &[(&str, &str)], parallel: &str) -> Command {
    let line = |(job, line): &(&str, &str)| json!({ "job": job, "task": format!("«{line}»") });
    let lines: String = tasks.iter().map(|task| format!("{}\r\n\r\n", line(task))).collect();
    std::fs::write(world.home.join("tâches 1"), format!("\u{feff}{lines}")).unwrap();
    let mut command = command(world, server);
    command.args(["--tasks", "../tâches 1", "--parallel", parallel]);
    command
}

/// Each job's outcome, with a star if it is an earlier run's.
fn outcomes(ran: &Ran) -> String {
    let word = |line: &Value| {
        let star = if line["earlier"] == true { "*" } else { "" };
        (line["job"].to_string(), format!("{}{star}", line["outcome"].as_str().unwrap()))
    };
    let words: BTreeMap<_, _> = ran.lines().iter().map(word).collect();
    assert_eq!(words.len(), ran.lines().len(), "{ran:#?}");
    words.into_values().collect::<Vec<_>>().join(" ")
}

#[test]
fn each_task_has_its_own_job_and_a_second_run_takes_up_only_the_unfinished() {
    let (world, server) = (project("contain", ""), obedient());
    world.git_init();
    let mut tasks =
        [("a", "echo a >> src/a"), ("b", "echo b >> src/b"), ("c", "refuse"), ("d", "break")];
    let first = Ran::of(&mut fleet(&world, &server, &tasks, "3")).exits(1);
    assert_eq!(outcomes(&first), "done done failed error");
    world.pinion(&["apply", "--job", "a", "--branch", "a"]).ok();
    assert_eq!(world.sh("git diff --name-only main a").stdout, "src/a\n");

    let asked = server.heard().len();
    let second = Ran::of(&mut fleet(&world, &server, &tasks, "3")).exits(1);
    assert_eq!(outcomes(&second), "done* done* failed* error");
    assert_eq!(server.heard().len(), asked + 1);

    (tasks[1].1, tasks[2].1, tasks[3].1) = ("echo more >> src/b", "echo c", "echo d");
    let third = Ran::of(&mut fleet(&world, &server, &tasks, "3")).ok();
    assert_eq!(outcomes(&third), "done* done done done");
    world.pinion(&["apply", "--job", "b"]).ok();
    assert_eq!((&*world.read("src/b"), world.exists("src/a")), ("b\nmore\n", false));
}

#[test]
fn only_so_many_run_at_once_and_none_runs_twice_and_a_signal_ends_them() {
    let (world, server) = (project("contain", ""), obedient());
    let wait = "echo x >> src/x; until [ -e src/go ]; do sleep 0.1; done";
    let tasks = ["a", "b", "c"].map(|job| (job, wait));
    let child = fleet(&world, &server, &tasks, "2").stdout(Stdio::piped()).spawn().unwrap();
    let wrote = |job| world.pinion(&["diff", "--job", job]).stdout.contains("src/x");
    eventually("two tasks run", || wrote("a") && wrote("b"));

    let rival = Ran::of(&mut fleet(&world, &server, &tasks[..1], "1"));
    rival.exits(2).says("is running this task");
    world.sh(&format!("kill {}", child.id())).ok();
    let ended = Ran::from(child.wait_with_output().unwrap()).exits(1);
    assert_eq!(outcomes(&ended), "killed killed killed");
    assert_eq!(server.heard().len(), 2);

    world.write("src/go", "");
    assert_eq!(outcomes(&Ran::of(&mut fleet(&world, &server, &tasks, "2")).ok()), "done done done");
    world.pinion(&["apply", "--job", "a"]).ok();
    assert_eq!(world.read("src/x"), "x\nx\n");
}

#[test]
fn a_bad_line_is_named_before_any_task_starts() {
    let world = project("contain", "");
    world.write("script", "");
    let run = || world.pinion(&["agent", "--script", "script", "--tasks", "tasks"]);
    for (line, why) in [
        (r#"{"job": "b"}"#, "missing field `task`"),
        (r#"{"job": "b", "task": "t", "plan": "p"}"#, "unknown field `plan`"),
        (r#"{"job": "b", "task": " "}"#, "its task is empty"),
        (r#"{"job": "../b", "task": "t"}"#, "\"../b\" cannot name a job"),
        (r#"{"job": "a", "task": "t"}"#, "line 1 names the job a too"),
        (r#"["b", "t"]"#, "it is not a JSON object"),
        (r#"{"job": "b", "#, "EOF"),
    ] {
        world.write("tasks", format!("{{\"job\": \"a\", \"task\": \"t\"}}\n\n{line}\n"));
        run().exits(2).says(&format!("tasks, line 3: {why}"));
    }
    world.write("tasks", b"{\"job\": \"a\", \"task\": \"caf\xe9\"}");
    run().exits(2).says("tasks, line 1: it is not UTF-8");
    world.write("tasks", "\n");
    run().exits(2).says("holds no task");
    assert_eq!(world.pinion(&["jobs", "--json"]).json(), json!([]));

    world.write("tasks", r#"{"job": "a", "task": "t"}"#);
    run().ok().says("JOB  OUTCOME").says("\na    done ").says("pinion: 1 done");
}
