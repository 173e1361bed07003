//! Reasoning goes back as each API wants it.

use crate::server::{Api, Server, Step};
use crate::world::Ran;
use crate::{command, ends, project};
use serde_json::{Value, json};

const LATER_BLOCKED: &str = "cargo test --all";

fn thinking(number: u8) -> Value {
    json!({ "type": "thinking", "thinking": "", "signature": format!("signed-{number}") })
}

fn tool_use(id: &str, name: &str, input: Value) -> Value {
    json!({ "type": "tool_use", "id": id, "name": name, "input": input })
}

fn list(id: &str, path: &str) -> Value {
    tool_use(id, "list_dir", json!({ "path": path }))
}

fn turn(blocks: &[Value]) -> Step {
    Step::Raw(200, json!({ "content": blocks, "stop_reason": "tool_use" }).to_string())
}

fn request(server: &Server, at: usize) -> Value {
    server.requests.lock().unwrap()[at].body.clone()
}

#[test]
fn thinking_between_calls_keeps_its_place() {
    let blocks = [thinking(0), list("a", "."), thinking(1), list("b", "src")];
    let steps = vec![turn(&blocks), Step::Say("Done.")];
    let (_, server) = ends(&project("block", ""), Api::Anthropic, steps, "done");
    assert_eq!(request(&server, 1)["messages"][1]["content"], json!(blocks));
}

#[test]
fn thinking_is_dropped_from_an_edited_turn_on() {
    let says = json!({ "type": "text", "text": format!("Then I will run {LATER_BLOCKED}.") });
    let steps = vec![
        turn(&[thinking(0), list("a", ".")]),
        turn(&[thinking(1), says, list("b", "src")]),
        turn(&[thinking(2), list("c", ".")]),
        turn(&[thinking(3), tool_use("d", "run_shell", json!({ "command": LATER_BLOCKED }))]),
        turn(&[thinking(4), list("e", "src")]),
        Step::Say("Done."),
    ];
    let world = project("block", "on_block = 'continue'");
    let heard = ends(&world, Api::Anthropic, steps, "done").1.heard();
    let kept = |at: usize| (0..5).filter(|n| heard[at].contains(&format!("signed-{n}"))).collect();
    assert_eq!([3, 4, 5].map::<_, Vec<_>>(kept), [vec![0, 1, 2], vec![0], vec![0, 4]]);
}

#[test]
fn a_routers_reasoning_goes_back_unless_anthropic_signed_it_before_an_edit() {
    for (format, outlasts_an_edit) in [("google-gemini-v1", true), ("anthropic-claude-v1", false)] {
        let details = json!([{ "type": "reasoning.encrypted", "data": "x", "format": format }]);
        let reply = |text: &str, name: &str, args: Value| {
            let call = json!({ "id": name, "function": { "name": name, "arguments": args } });
            let message =
                json!({ "content": text, "reasoning_details": details, "tool_calls": [call] });
            let choice = json!({ "message": message, "finish_reason": "tool_calls" });
            Step::Raw(200, json!({ "choices": [choice] }).to_string())
        };
        let steps = vec![
            reply(LATER_BLOCKED, "list_dir", json!({ "path": "." })),
            reply("", "read_file", json!({ "path": "test.sh" })),
            reply("", "run_shell", json!({ "command": LATER_BLOCKED })),
            Step::Say("Done."),
        ];
        let (_, server) =
            ends(&project("block", "on_block = 'continue'"), Api::OpenAi, steps, "done");
        let sent_back = |at| request(&server, at)["messages"][4]["reasoning_details"] == details;
        assert_eq!([sent_back(2), sent_back(3)], [true, outlasts_an_edit], "{format}");
    }
}

#[test]
fn a_response_goes_back_whole_and_is_not_stored() {
    let said = [json!({ "type": "output_text", "text": "Looking." })];
    let output = [
        json!({ "type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "x" }),
        json!({ "type": "message", "id": "m_1", "role": "assistant", "phase": "commentary", "content": said }),
        json!({ "type": "function_call", "id": "fc_1", "call_id": "a", "name": "list_dir", "arguments": r#"{"path": "."}"# }),
    ];
    let first = Step::Raw(200, json!({ "status": "completed", "output": output }).to_string());
    let server = Server::start(Api::Responses, vec![first, Step::Say("Done.")]);
    Ran::of(&mut command(&project("block", ""), &server)).ok();
    let next = request(&server, 1);
    assert_eq!(next["input"].as_array().unwrap()[1..4], output);
    assert!(next["input"][4]["output"].as_str().unwrap().contains("test.sh"));
    assert_eq!(
        (&next["store"], &next["include"][0]),
        (&json!(false), &json!("reasoning.encrypted_content"))
    );
}
