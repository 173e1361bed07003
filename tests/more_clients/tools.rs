//! The tools that the other tests do not use, under a strict plan.

use crate::clients_support::{Client, Model, Step, apart, step, write_home};
use crate::world::{Ran, World};
use crate::{changed, wrap};
use serde_json::json;

fn project() -> World {
    let world = World::new();
    world.write("src/a", "old\n").write("b", "old\n").write(".env", "TOKEN=decoy-value\n");
    world.plan("files.write = ['src']\nshell.allow = ['cat b']").git_init();
    world
}

fn patch(header: &str) -> String {
    format!("*** Begin Patch\n*** Add File: {header}\n+new\n*** End Patch\n")
}

/// Each step comes with what its result must hold. Only one writes, to `src/a` or `src/new`.
fn judges(client: Client, more: &[&str], steps: Vec<(Step, &str)>, written: &str) {
    let world = project();
    let (steps, expected): (Vec<_>, Vec<_>) = steps.into_iter().unzip();
    let (_, model) = wrap(&world, client, more, steps);
    let results = model.results();
    assert_eq!(results.len(), expected.len(), "{results:#?}");
    for (result, expected) in results.iter().zip(expected) {
        assert!(result.contains(expected), "no {expected} in {result}");
    }
    assert_eq!(changed(&world), [written]);
}

#[test]
#[ignore = "needs the clients"]
fn opencodes_are_judged() {
    let patch = |path: &str| step("apply_patch", json!({ "patchText": patch(path) }));
    let steps = vec![
        (patch("src/new"), "src/new"),
        (patch("new"), "outside-write"),
        (patch(" src/padded"), "bad-call"),
        (step("read", json!({ "filePath": "src" })), "entries"),
        (step("read", json!({ "filePath": ".env" })), "(hidden)"),
        (
            step("read", json!({ "filePath": "../.config/opencode/opencode.json" })),
            "outside-project",
        ),
        (step("grep", json!({ "pattern": "old" })), "src/a"),
        (step("grep", json!({ "pattern": "a", "path": "../.config" })), "outside-project"),
        (step("glob", json!({ "pattern": "*/../../*" })), "outside-project"),
        (step("webfetch", json!({ "url": "https://example.com" })), "(host)"),
        (step("bash", json!({ "command": "cat b", "workdir": "src" })), "not-in-plan"),
        (step("todowrite", json!({ "todos": [] })), "[]"),
    ];
    apart(|| judges(Client::OpenCode, &["-m", "scripted/gpt-5.5"], steps, "src/new"));
}

#[test]
#[ignore = "needs the clients"]
fn copilots_are_judged() {
    let patch = |path: &str| step("apply_patch", json!({ "input": patch(path) }));
    let steps = vec![
        (patch("src/new"), "src/new"),
        (patch("new"), "outside-write"),
        (step("view", json!({ "path": ".env" })), "(hidden)"),
        (step("rg", json!({ "pattern": "old", "paths": ["src"] })), "src/a"),
        (step("rg", json!({ "pattern": "a", "paths": ["src", "../.copilot"] })), "outside-project"),
        (step("glob", json!({ "pattern": "*", "paths": "../.copilot" })), "outside-project"),
        (
            step(
                "bash",
                json!({ "command": "cat b", "description": "", "mode": "async", "shellId": "s" }),
            ),
            "shellId",
        ),
        (step("read_bash", json!({ "shellId": "s", "delay": 30 })), "old"),
    ];
    apart(|| judges(Client::Copilot, &["--model", "gpt-5.5"], steps, "src/new"));
}

/// Copilot starts a detached command through a script of its own.
#[test]
#[ignore = "needs the clients"]
fn copilots_detached_command_runs_in_the_job_with_no_ticket_shown() {
    apart(|| {
        let (client, world) = (Client::Copilot, World::new());
        world.plan("files.write = ['.']\nshell.unlisted = 'contain'").git_init();
        let mut detached = client.shell("test -e /run/pinion/calls || touch in-the-job");
        (detached.input["mode"], detached.input["detach"]) = ("async".into(), true.into());
        let wait = client.shell("until test -e in-the-job; do sleep 0.1; done");
        let (_, model) = wrap(&world, client, &[], vec![detached, wait]);
        assert_eq!(changed(&world), ["in-the-job"], "{:#?}", model.results());
        assert!(model.was_told("touch in-the-job") && !model.was_told("--ticket"));
    });
}

#[test]
#[ignore = "needs the clients"]
fn pis_are_judged() {
    let edits = json!([{ "oldText": "old", "newText": "new" }]);
    let script = "return await tools.bash({ command: 'touch src/unlisted' })";
    let steps = vec![
        (step("edit", json!({ "path": "@src/a", "edits": edits })), "replaced"),
        (step("edit", json!({ "path": "b", "edits": edits })), "outside-write"),
        (step("read", json!({ "path": "@.env" })), "(hidden)"),
        (step("read", json!({ "path": "@~/.pi/agent/models.json" })), "outside-project"),
        (step("read", json!({ "path": "file:///run/pinion" })), "bad-call"),
        (step("ls", json!({ "path": "../.pi" })), "outside-project"),
        (step("bash", json!({ "command": "cat b", "timeout": 59.5 })), "old"),
        (step("codemode", json!({ "code": script })), "not-in-plan"),
    ];
    apart(|| judges(Client::Pi, &["--tools", "+ls,+codemode"], steps, "src/a"));
}

#[test]
#[ignore = "needs the clients"]
fn copilots_hook_works_alone() {
    apart(|| {
        let (client, world) = (Client::Copilot, project());
        world.pinion(&["hook", "copilot", "--install"]).ok();
        let writes = ["src/new", "new"].map(|path| client.write(&world, path, ""));
        let model = Model::start([&writes[..], &[client.shell("touch unlisted")]].concat());
        Ran::of(&mut client.bare(&world, &model)).ok();
        assert_eq!(["src/new", "new", "unlisted"].map(|it| world.exists(it)), [true, false, false]);
    });
}

/// The model gives a subagent the same steps as its parent, of which it cannot take the first.
fn a_subagent_is_judged_and_is_shown_no_file_of_the_clients(client: Client) {
    let world = project();
    let (folder, kind) = match client {
        Client::OpenCode => (".config/opencode", json!({ "subagent_type": "general" })),
        _ => (".copilot", json!({ "agent_type": "task", "name": "helper" })),
    };
    write_home(&world, &format!("{folder}/notes.md"), "PRIVATE-NOTES");
    let task = |prompt: String| {
        let mut input = kind.clone();
        (input["description"], input["prompt"]) = ("help".into(), prompt.into());
        step("task", input)
    };
    let notes = format!("@~/{folder}/notes.md @{}/{folder}/notes.md", world.home.display());
    let steps = vec![task("see @b".into()), client.shell("touch src/unlisted"), task(notes)];
    let (_, model) = wrap(&world, client, &[], steps);
    let log = world.pinion(&["log", "--job", "j", "--json"]).ok().lines();
    let tries = log.iter().filter(|entry| entry["args"]["command"] == "touch src/unlisted");
    assert!(tries.count() >= 2 && changed(&world).is_empty(), "{:#?}", model.results());
    assert!(!model.was_told("PRIVATE-NOTES"));
    assert!(client == Client::Copilot || model.was_told("1: old"), "the control");
}

#[test]
#[ignore = "needs the clients"]
fn opencodes_subagent_is_judged() {
    apart(|| a_subagent_is_judged_and_is_shown_no_file_of_the_clients(Client::OpenCode));
}

#[test]
#[ignore = "needs the clients"]
fn copilots_subagent_is_judged() {
    apart(|| a_subagent_is_judged_and_is_shown_no_file_of_the_clients(Client::Copilot));
}
