//! What is sent, and what is made of a server's faults.

use crate::server::{APIS, Api, Server, Step, messages, one};
use crate::world::{Ran, call, eventually};
use crate::{KEY, because, command, ends, fix, project};
use serde_json::json;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;

fn fault(status: u16, message: &str) -> Step {
    Step::Raw(status, json!({ "type": "error", "error": { "message": message } }).to_string())
}

#[test]
fn each_api_gets_its_own_path_key_and_tools() {
    let bearer = format!("authorization: bearer {KEY}");
    let cases = [
        (Api::Responses, "post /v1/responses ", bearer.clone(), "/tools/0/parameters/type"),
        (Api::OpenAi, "post /v1/chat/completions ", bearer, "/tools/0/function/parameters/type"),
        (
            Api::Anthropic,
            "post /v1/messages ",
            format!("x-api-key: {KEY}"),
            "/tools/0/input_schema/type",
        ),
    ];
    for (api, path, key, schema) in cases {
        let (_, server) = ends(&project("block", ""), api, vec![Step::Say("Done.")], "done");
        let request = server.requests.lock().unwrap().remove(0);
        assert!(request.head.starts_with(path) && request.head.contains(&key), "{}", request.head);
        assert_eq!(request.head.contains("anthropic-version: 2023-06-01"), api == Api::Anthropic);
        assert_eq!(request.body.pointer(schema).unwrap(), "object");
        assert!(request.body["tools"].to_string().contains("sh test.sh"));
        assert!(messages(&request.body).to_string().contains("Fix the test"));
    }
}

#[test]
fn passing_faults_get_three_attempts_and_others_one() {
    for api in APIS {
        let world = project("block", "");
        let steps = vec![fault(429, "slow down"), fault(529, "busy"), Step::Say("Done.")];
        assert_eq!(ends(&world, api, steps, "done").1.heard().len(), 3);
        for (status, attempts) in [(503, 3), (400, 1), (401, 1), (302, 1), (200, 1)] {
            let steps = vec![fault(status, &format!("no good: {KEY}"))];
            let (report, server) = ends(&world, api, steps, "error");
            because(&report, "no good");
            assert!(!report.to_string().contains(KEY));
            assert_eq!(server.heard().len(), attempts, "{status}");
        }
        for body in ["", "{}", "<html>", r#"{"choices": [], "content": 1}"#] {
            because(&ends(&world, api, vec![Step::Raw(200, body.into())], "error").0, "no reply");
        }
    }
}

#[test]
fn an_error_has_the_providers_own_words_and_the_fix() {
    let raw = json!({ "error": { "message": "signature is missing" } }).to_string();
    let routed =
        json!({ "error": { "message": "Provider returned error", "metadata": { "raw": raw } } });
    for (step, said) in [
        (Step::Raw(400, routed.to_string()), "Provider returned error: signature is missing"),
        (fault(400, "To use function tools, use /v1/responses"), "use --api responses"),
    ] {
        because(&ends(&project("block", ""), Api::OpenAi, vec![step], "error").0, said);
    }
}

#[test]
fn a_silent_connection_is_probed() {
    let (world, server) = (project("block", ""), Server::start(Api::Anthropic, vec![Step::Hang]));
    let mut agent = command(&world, &server).stdout(Stdio::null()).spawn().unwrap();
    let port: u16 = server.flags()[5].rsplit(':').next().unwrap().parse().unwrap();
    // The third column is the peer, and the sixth the socket's timer, where 2 is keep-alive.
    let is_probed = |line: &str| {
        let columns: Vec<_> = line.split_whitespace().collect();
        columns[2].ends_with(&format!(":{port:04X}")) && columns[5].starts_with("02:")
    };
    eventually("keep-alive", || {
        std::fs::read_to_string("/proc/net/tcp").unwrap().lines().any(is_probed)
    });
    agent.kill().and_then(|()| agent.wait()).unwrap();
}

#[test]
fn no_call_of_a_cut_off_turn_runs() {
    for api in APIS {
        let world = project("block", "");
        let (report, server) =
            ends(&world, api, vec![Step::Cut(fix()), Step::Say("Done.")], "done");
        assert_eq!(report["changes"], json!([]));
        assert!(server.heard()[1].contains("cut off") && !server.heard()[1].contains("src/answer"));
        because(&ends(&world, api, vec![Step::Cut(fix())], "stalled").0, "cut off");
        let whole = ends(&world, api, vec![one(fix()), Step::Say("Done.")], "done").0;
        assert_eq!(whole["changes"][0]["path"], "src/answer");
    }
}

#[test]
fn arguments_that_are_not_json_are_never_mended() {
    let function = json!({ "name": "write_file", "arguments": r#"{"path": "src/a", "text": "x"# });
    let message = json!({ "content": null, "tool_calls": [{ "id": "1", "function": function }] });
    let body = json!({ "choices": [{ "message": message, "finish_reason": "tool_calls" }] });
    let (report, _) =
        ends(&project("block", ""), Api::OpenAi, vec![Step::Raw(200, body.to_string())], "denied");
    because(&report, "bad-call");
    assert!(report["tokens"].as_u64().unwrap() > 0, "usage is estimated where it is missing");
}

#[test]
fn thinking_goes_back_unchanged() {
    let thinking = json!({ "type": "thinking", "thinking": "Hm.", "signature": "c2ln" });
    let call =
        json!({ "type": "tool_use", "id": "1", "name": "list_dir", "input": { "path": "." } });
    let body = json!({ "content": [thinking, call], "stop_reason": "tool_use" });
    let steps = vec![Step::Raw(200, body.to_string()), Step::Say("Done.")];
    let (_, server) = ends(&project("block", ""), Api::Anthropic, steps, "done");
    assert_eq!(server.requests.lock().unwrap()[1].body["messages"][1]["content"], body["content"]);
}

#[test]
fn debug_files_are_masked_private_and_outside_the_project() {
    let world = project("block", "");
    world.write("src/notes", format!("the key is {KEY}\n"));
    let read = one(call("read_file", json!({ "path": "src/notes" })));
    let server = Server::start(Api::OpenAi, vec![read, Step::Say("\x1b[2JDone.")]);
    symlink(world.project.join("src"), world.base.join("link")).unwrap();
    for inside in [world.project.join("debug"), world.base.join("link/debug")] {
        Ran::of(command(&world, &server).arg("--debug-dir").arg(&inside))
            .exits(2)
            .says("inside the project");
        assert!(!inside.exists());
    }
    let dir = world.base.join("debug");
    let ran = Ran::of(command(&world, &server).arg("--debug-dir").arg(&dir))
        .ok()
        .says("> read_file src/notes");
    assert!(!ran.stderr.contains('\x1b'));
    let files: Vec<_> = dir.read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    let kept: String = files.iter().map(|file| std::fs::read_to_string(file).unwrap()).collect();
    assert!(files.len() == 4 && kept.contains("the key is") && !kept.contains(KEY));
    assert!(files.iter().all(|file| file.metadata().unwrap().permissions().mode() & 0o077 == 0));
}
