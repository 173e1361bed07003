//! The real clients on `pinion mcp`, set up as docs/mcp.md says, against a scripted model.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod clients_support;
mod world;

use clients_support::{Client, Model, apart, step, write_home};
use serde_json::{Value, json};
use world::{Ran, World};

const PAGE: &str = include_str!("../docs/mcp.md");

/// The page's first block in that language.
fn block(language: &str) -> &'static str {
    PAGE.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0
}

fn works_through_mcp(client: Client) {
    let mut world = World::new();
    // Codex passes few variables on, so the state folder is the default one.
    world.state = world.home.join(".local/state/pinion");
    world.plan("[files]\nwrite = ['src']\n[shell]\nallow = ['cat src/a']").git_init();
    let prefix = match client {
        Client::Claude => "mcp__pinion__",
        Client::Codex => "mcp__pinion.",
        Client::Gemini => "mcp_pinion_",
        _ => panic!("only the first three clients"),
    };
    let tool = |name: &str, input| step(&format!("{prefix}{name}"), input);
    let model = Model::start(vec![
        tool("write_file", json!({ "path": "src/a", "text": "made-through-mcp" })),
        tool("run_shell", json!({ "command": "cat src/a" })),
        tool("run_shell", json!({ "command": "touch src/planted" })),
        client.shell("touch by-its-own-tool"),
    ]);
    let command = |args: &[&str]| {
        let mut command = world.bare(client.name());
        client.configure(&world, &model, command.args(args));
        let folder = world::binary().parent().unwrap().to_owned();
        command.env("PATH", format!("{}:{}", folder.display(), clients_support::path()));
        command
    };
    let mut command = command(client.headless());
    match client {
        Client::Claude => {
            let add = block("sh").lines().next().unwrap();
            Ran::of(world.bare("sh").args(["-c", add]).env("PATH", clients_support::path())).ok();
            command.args(["--tools", "", "--allowedTools", "mcp__pinion"]);
        }
        Client::Codex => {
            let own = std::fs::read_to_string(world.home.join(".codex/config.toml")).unwrap();
            write_home(&world, ".codex/config.toml", &(own + block("toml")));
            command.args(["-s", "read-only"]);
        }
        Client::Gemini => {
            let mut settings: Value = serde_json::from_str(block("json")).unwrap();
            settings["security"] = json!({ "auth": { "selectedType": "gemini-api-key" } });
            write_home(&world, ".gemini/settings.json", &settings.to_string());
            command.env("GEMINI_CLI_TRUST_WORKSPACE", "true");
        }
        _ => panic!("only the first three clients"),
    }
    let ran = Ran::of(&mut command).ok().says("ALL-STEPS-DONE");

    let results = model.results();
    assert!(results[1].contains("made-through-mcp"), "{results:#?}\n{ran:#?}");
    assert!(results[1].contains("untrusted source"), "{results:#?}");
    assert!(results[2].contains("not-in-plan"), "{results:#?}");
    assert!(!world.exists("src/a") && !world.exists("by-its-own-tool"));
    world.pinion(&["apply"]).ok();
    assert!(world.read("src/a") == "made-through-mcp" && !world.exists("src/planted"));
}

#[test]
#[ignore = "needs claude"]
fn claude_works_through_mcp() {
    apart(|| works_through_mcp(Client::Claude));
}

#[test]
#[ignore = "needs codex"]
fn codex_works_through_mcp() {
    apart(|| works_through_mcp(Client::Codex));
}

#[test]
#[ignore = "needs gemini"]
fn gemini_works_through_mcp() {
    apart(|| works_through_mcp(Client::Gemini));
}
