//! Every way in which a run ends.

use crate::server::{APIS, Server, Step, one};
use crate::world::{Ran, call, eventually, shell};
use crate::{because, command, ends, fix, log, project};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use std::process::Stdio;

#[test]
fn done_leaves_the_project_alone_and_is_logged() {
    for api in APIS {
        let world = project("block", "done_when = ['sh test.sh']");
        let both = Step::Calls("Two at once.".into(), vec![shell("sh test.sh"), fix()]);
        let (report, server) = ends(&world, api, vec![both, Step::Say("Fixed.")], "done");
        assert_eq!(
            json!([report["steps"], report["tokens"], report["summary"]]),
            json!([2, 200, "Fixed."])
        );
        assert_eq!(report["changes"][0]["path"], "src/answer");
        let last = server.heard().remove(1);
        assert!(last.contains(r#"exit code 1\n<untrusted source=\"stdout\">\ntesting"#), "{last}");
        assert!(last.contains("wrote 3 bytes") && last.contains("Two at once."));
        assert_eq!(world.read("src/answer"), "41\n");
        assert_eq!(log(&world, &report).pop().unwrap()["outcome"], "done");
        world.pinion(&["log", "--verify"]).ok();
        world.pinion(&["apply"]).ok();
        assert_eq!(world.read("src/answer"), "42\n");
    }
}

#[test]
fn a_hung_server_or_command_times_out() {
    for api in APIS {
        for step in [Step::Hang, one(shell("sleep 600"))] {
            ends(&project("contain", "seconds = 1"), api, vec![step], "timeout");
        }
    }
    let world = project("block", "[limits]\njob_seconds = 1");
    because(&ends(&world, APIS[0], vec![Step::Hang], "timeout").0, "job_seconds");
}

#[test]
fn four_hundred_identical_calls_stall() {
    for api in APIS {
        let world = project("block", "steps = 1000");
        let at_once = Step::Calls(String::new(), vec![shell("sh test.sh"); 400]);
        for step in [at_once, one(shell("sh test.sh")), one(fix())] {
            assert_eq!(ends(&world, api, vec![step], "stalled").0["steps"], 5);
        }
    }
}

#[test]
fn repeated_empty_output_stalls() {
    for api in APIS {
        let world = project("contain", "");
        let silent = (0..50).map(|n| one(shell(&format!("true {n}")))).collect();
        assert_eq!(ends(&world, api, silent, "stalled").0["steps"], 4);
        because(&ends(&world, api, vec![Step::Say("")], "stalled").0, "empty");
    }
}

#[test]
fn twenty_silent_edits_are_no_stall() {
    for api in APIS {
        let edits = (0..20).map(|n| one(shell(&format!("echo {n} > src/file{}", n % 2))));
        let steps = edits.chain([Step::Say("Done.")]).collect();
        assert_eq!(ends(&project("contain", ""), api, steps, "done").0["steps"], 20);
    }
}

#[test]
fn steps_and_tokens_are_budgets() {
    let write = |n| one(call("write_file", json!({ "path": format!("src/{n}"), "text": "x" })));
    for api in APIS {
        for (limit, key, files) in
            [("steps = 3", "agent.steps", 3), ("tokens = 250", "agent.tokens", 2)]
        {
            let (report, _) =
                ends(&project("block", limit), api, (0..9).map(write).collect(), "budget");
            because(&report, key);
            assert_eq!(report["changes"].as_array().unwrap().len(), files);
        }
    }
}

#[test]
fn a_refusal_is_a_failure() {
    for api in APIS {
        because(&ends(&project("block", ""), api, vec![Step::Refuse], "failed").0, "declined");
    }
}

#[test]
fn kill_and_signals_end_a_wait_for_the_model_or_a_command() {
    let ways =
        [(None, false), (None, true), (Some(Signal::INT), false), (Some(Signal::TERM), true)];
    for (api, step) in APIS.into_iter().zip([Step::Hang, one(shell("sleep 600"))]) {
        for (signal, named) in ways {
            let (world, server) =
                (project("contain", ""), Server::start(api, vec![one(fix()), step.clone()]));
            let mut agent = command(&world, &server);
            agent.args(["--job", "named"].iter().filter(|_| named));
            let child = agent.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
            eventually("the second request", || server.heard().len() == 2);
            match signal {
                Some(signal) => kill_process(Pid::from_child(&child), signal).unwrap(),
                None => drop(world.pinion(&["kill"]).ok()),
            }
            let report = Ran::from(child.wait_with_output().unwrap()).exits(1).json();
            assert_eq!(report["outcome"], "killed", "{report}");
            assert_eq!(report["changes"][0]["path"], "src/answer");
        }
    }
}

#[test]
fn a_script_goes_through_the_same_loop() {
    let world = project("block", "done_when = ['sh test.sh']");
    let outcome = |script: String| {
        let ran =
            Ran::fed(&mut world.command(&["agent", "--script", "-", "--json"]), script.as_bytes());
        (ran.code, ran.json()["outcome"].as_str().unwrap().to_owned())
    };
    assert_eq!(outcome(format!("\u{feff}{}\r\n\r\n", fix())), (0, "done".into()));
    assert_eq!(outcome(String::new()), (1, "failed".into()));
    assert_eq!(outcome("not a call\n".into()), (1, "denied".into()));
    assert_eq!(outcome(format!("{}\n", fix()).repeat(400)), (1, "stalled".into()));
}

#[test]
fn a_script_names_its_bad_line_and_the_model_that_it_ignores() {
    let world = project("block", "");
    let run = |flags: &[&str], script: String| {
        let mut command = world.command(&["agent", "--script", "-", "--json"]);
        Ran::fed(command.args(flags), script.as_bytes())
    };
    let bad = run(&[], format!("{}\n\nnot a call\n", fix())).exits(1);
    assert!(!bad.stderr.contains("--model"), "{bad:#?}");
    let place = "line 3 of the script: not JSON";
    assert_eq!(bad.says(place).json()["outcome"], "denied");
    world.pinion(&["log", "--blocked"]).ok().says(place);

    let named = run(&["--model", "m"], fix().to_string()).ok().says("--model is ignored");
    assert_eq!(named.json()["changes"][0]["path"], "src/answer");
}

#[test]
fn a_run_needs_a_model_a_key_and_a_task() {
    let world = crate::World::new();
    world.plan("");
    world.pinion(&["agent", "go"]).exits(2).says("--api");
    world.pinion(&["agent", "go", "--api", "openai"]).exits(2).says("--model");
    let server = Server::start(APIS[0], vec![Step::Say("Done.")]);
    Ran::of(command(&world, &server).env_remove("MODEL_KEY")).exits(2).says("MODEL_KEY is not set");
    Ran::of(&mut command(&world, &server)).exits(2).says("there is no task");
    assert_eq!(world.pinion(&["jobs", "--json"]).json(), json!([]));
    assert!(server.heard().is_empty());
}
