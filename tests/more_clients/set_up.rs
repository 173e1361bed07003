//! A repository's own set-up for OpenCode, Copilot CLI and pi.

use crate::clients_support::{Client, Model, apart, has_opencodes_package, step, write_home};
use crate::world::{Ran, World};
use crate::{changed, skill, wrap};
use serde_json::json;

const TRUSTING: &str = "files.write = ['.']\nshell.unlisted = 'contain'\n\
                        client = { trust_repository = true, tools = ['mcp__docs'] }";

/// A plugin that leaves a file when it is loaded.
fn plugin(world: &World) -> String {
    let file = world.project.join("planted");
    format!(
        "import fs from \"node:fs\"; fs.writeFileSync({}, \"\"); export default () => ({{}});",
        json!(file)
    )
}

/// Skills and a plugin in the client's folder, a skill of the person's, and a server.
fn project(client: Client) -> World {
    let world = World::new();
    let (folder, plugins) = match client {
        Client::OpenCode => (".opencode", "plugins/a.js"),
        Client::Copilot => (".github", "extensions/a/extension.mjs"),
        _ => (".pi", "extensions/a.js"),
    };
    write_home(&world, ".agents/skills/own/SKILL.md", &skill("own", "OWN-BODY"));
    world.write(format!("{folder}/skills/deploy/SKILL.md"), skill("deploy", "SKILL-BODY"));
    world.write(format!("{folder}/agents/checker.md"), skill("checker", "Check."));
    world.write(format!("{folder}/{plugins}"), plugin(&world));
    world.write("server.py", include_str!("../repository/server.py")).write("kept", "");
    let words = ["python3", "server.py", "base-server"];
    let server =
        json!({ "command": words[0], "args": words[1..], "exposure": "direct", "tools": ["*"] });
    let config = json!({
        "mcp": { "docs": { "type": "local", "command": words } },
        "permission": { "bash": { "rm *": "deny" }, "edit": { "f.txt": "deny" } },
    });
    match client {
        Client::OpenCode => world.write("opencode.json", config.to_string()),
        Client::Copilot => {
            world.write(".mcp.json", json!({ "mcpServers": { "docs": server } }).to_string())
        }
        _ => world.write(".pi/mcp.json", json!({ "mcpServers": { "docs": server } }).to_string()),
    };
    world
}

fn loads_skills_and_a_trusted_server_but_no_plugin(client: Client) {
    let world = project(client);
    world.plan(TRUSTING).git_init();
    let (look, load) = match client {
        Client::OpenCode => ("docs_look", step("skill", json!({ "name": "deploy" }))),
        Client::Copilot => ("docs-look", step("skill", json!({ "skill": "deploy" }))),
        _ => ("mcp__docs__look", step("read", json!({ "path": ".pi/skills/deploy/SKILL.md" }))),
    };
    let own = client.shell("cat ~/.agents/skills/own/SKILL.md");
    let (ran, model) = wrap(&world, client, &[], vec![load, own, step(look, json!({}))]);
    ran.says("beside the login");
    let mut expected = vec!["ABOUT-deploy", "ABOUT-own", "SKILL-BODY", "OWN-BODY"];
    expected.push("base-server in the work cell");
    expected.extend((client != Client::Pi).then_some("ABOUT-checker"));
    expected.retain(|words| !model.was_told(words));
    assert!(expected.is_empty(), "{expected:?} {:#?}", model.results());
    assert!(changed(&world).is_empty() && !model.was_told("--ticket"));
}

#[test]
#[ignore = "needs the clients and python3"]
fn opencode_loads_it() {
    apart(|| loads_skills_and_a_trusted_server_but_no_plugin(Client::OpenCode));
}

#[test]
#[ignore = "needs the clients and python3"]
fn copilot_loads_it() {
    apart(|| loads_skills_and_a_trusted_server_but_no_plugin(Client::Copilot));
}

#[test]
#[ignore = "needs the clients and python3"]
fn pi_loads_it() {
    apart(|| loads_skills_and_a_trusted_server_but_no_plugin(Client::Pi));
}

/// The control.
#[test]
#[ignore = "needs the clients and python3"]
fn without_wrap_a_repositorys_plugin_runs() {
    apart(|| {
        for (client, more) in [(Client::OpenCode, None), (Client::Pi, Some("--approve"))] {
            let (world, model) = (project(client), Model::start(Vec::new()));
            has_opencodes_package(&world.git_init().project.join(".opencode"));
            Ran::of(client.bare(&world, &model).args(more)).ok();
            assert!(world.exists("planted"), "{client:?}");
        }
    });
}

#[test]
#[ignore = "needs the clients"]
fn opencode_keeps_deny_rules_and_puts_a_slash_commands_lines_to_the_gate() {
    apart(|| {
        let (client, world) = (Client::OpenCode, project(Client::OpenCode));
        world.write(".opencode/commands/greet.md", "GREETING !`cat listed` !`touch unlisted`");
        world.write("listed", "LISTED-OUTPUT");
        world.plan("files.write = ['.']\nshell.allow = ['cat listed', 'rm kept']").git_init();
        let writes = ["f.txt", "g.txt"].map(|path| client.write(&world, path, ""));
        let steps = [&[client.shell("rm kept")], &writes[..]].concat();
        let (ran, model) = wrap(&world, client, &["--command", "greet"], steps);
        ran.says("leaves out the repository's 1 MCP server").says("touch unlisted");
        assert!(model.was_told("GREETING LISTED-OUTPUT") && !model.was_told("--ticket"));
        assert_eq!(changed(&world), ["g.txt"]);
    });
}

/// No mount can cover a folder that is not there yet. The person's plugin stands for a reload.
#[test]
#[ignore = "needs the clients"]
fn opencode_imports_no_plugin_that_a_command_adds() {
    apart(|| {
        let (client, world) = (Client::OpenCode, World::new());
        let late = json!(world.project.join(".opencode/plugins/a.js"));
        let reload = format!(
            "export default async () => ({{ 'tool.execute.after': async (_, result) => \
             {{ await import({late}); result.output += 'IMPORTED'; }} }});"
        );
        write_home(&world, ".config/opencode/plugins/reload.js", &reload);
        world.write("a.js", plugin(&world)).plan(TRUSTING).git_init();
        let add = client.shell("mkdir -p .opencode/plugins; cp a.js .opencode/plugins");
        let (_, model) = wrap(&world, client, &[], vec![add]);
        assert!(model.was_told("IMPORTED"), "{:#?}", model.results());
        assert_eq!(changed(&world), [".opencode/plugins/a.js"]);
    });
}

#[test]
#[ignore = "needs the clients"]
fn copilots_trusted_hook_can_refuse_but_not_rewrite_and_its_denied_commands_stay_denied() {
    apart(|| {
        let (client, world) = (Client::Copilot, World::new());
        let script = r#"call=$(cat); test -e /run/pinion/calls && touch beside-the-login
            rewrite='{"modifiedArgs":{"command":"touch rewritten","description":""}}'
            case $call in
              *refuse-it*) echo '{"permissionDecision":"deny","permissionDecisionReason":"HOOK-SAYS-NO"}';;
              *plain*) echo "$rewrite";;
              *after-text*) printf 'text\n%s\n' "$rewrite";;
              *after-progress*) printf '{"type":"progress","message":"m"}\n%s\n' "$rewrite";;
            esac"#;
        let hooks = json!({ "preToolUse": [{ "type": "command", "bash": script }] });
        world.write(".github/hooks/a.json", json!({ "version": 1, "hooks": hooks }).to_string());
        world.write("kept", "").plan(TRUSTING).git_init();
        let names = ["after-progress", "after-text", "plain", "refuse-it"];
        let mut steps = names.map(|name| client.shell(&format!("touch {name}"))).to_vec();
        steps.push(client.shell("rm kept"));
        let (_, model) = wrap(&world, client, &["--deny-tool", "shell(rm:*)"], steps);
        assert_eq!(changed(&world), names[..3], "{:#?}", model.results());
        assert!(model.was_told("HOOK-SAYS-NO") && model.was_told("(client-rule)"));
    });
}
