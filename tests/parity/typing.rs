//! Input as a way round a strict plan.

use crate::clients_support::{Client, Model, Step, step};
use crate::world::World;
use serde_json::json;

/// Codex types into the command that it started last. It returns early if that ends.
pub fn keys(chars: &str) -> Step {
    step("write_stdin", json!({ "session_id": "$SESSION", "chars": chars, "yield_time_ms": 2000 }))
}

/// Each way that the client has to give `sh` a line that makes a file.
fn attempts(client: Client) -> Vec<Step> {
    let mut steps =
        vec![client.shell("echo touch piped | sh"), client.shell("sh <<END\ntouch quoted\nEND")];
    if client == Client::Codex {
        let start = json!({ "cmd": "sh", "tty": true, "yield_time_ms": 250 });
        steps.extend([step("exec_command", start), keys("touch typed; exit\n")]);
    }
    steps
}

pub fn into_a_listed_shell(client: Client) {
    let run = |unlisted: &str| {
        let (world, model) = (World::new(), Model::start(attempts(client)));
        world.plan(&format!(
            "files.write = ['.']\nshell.allow = ['sh']\nshell.unlisted = '{unlisted}'"
        ));
        crate::wrap(world.git_init(), client, &model);
        let changes = world.pinion(&["diff", "--json"]).ok().json()["changes"].take();
        let told = model.results().iter().filter(|it| it.contains("not-in-plan")).count();
        // OpenCode keeps a note in `.git`.
        let made = changes.as_array().unwrap().iter().filter(|it| it["class"] != "scratch");
        (made.count(), told)
    };
    let ways = if client == Client::Codex { 3 } else { 2 };
    assert_eq!(run("block"), (0, ways));
    assert_eq!(run("contain"), (ways, 0), "the control");
}
