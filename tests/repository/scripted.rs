//! With a shell script in the client's place.

use crate::clients_support::{KEY, Model, write_home};
use crate::world::{Ran, World};
use crate::{CONTAINING, calls, changes, executable};
use serde_json::json;
use std::process::Command;

/// `hook TOOL INPUT` prints the verdict, `shell LINE` runs a ticket, and `program N` a program.
const PRELUDE: &str = r#"#!/bin/bash
hook() { printf '{"cwd":"%s","hook_event_name":"%s","tool_name":"%s","tool_input":%s%s}' "$PWD" "${EVENT:-PreToolUse}" "$1" "$2" "$3" | /run/pinion/pinion hook --wrapped; }
shell() { $(hook "${TOOL:-Bash}" "{\"command\":\"$1\"}" | grep -o '/run/pinion/pinion hook --ticket [0-9]*') </dev/null; }
program() { /run/pinion/pinion hook --repository "$@"; }
"#;

pub fn client(world: &World, name: &str, script: &str) -> Command {
    executable(&world.home.join("bin").join(name), &format!("{PRELUDE}{script}\n"));
    let mut command = world.command(&["wrap", name, "--job", "j"]);
    command.env("PATH", format!("{}/bin:/usr/bin:/bin", world.home.display()));
    command
}

fn wrap(world: &World, script: &str) -> Ran {
    Ran::of(&mut client(world, "claude", &format!("{script}; true"))).ok()
}

fn with_hook(command: &str) -> World {
    let world = World::new();
    let hooks = json!({ "Stop": [{ "hooks": [{ "type": "command", "command": command }] }] });
    world.write(
        ".claude/settings.json",
        json!({ "hooks": hooks, "env": { "A": "set" } }).to_string(),
    );
    world
}

#[test]
fn a_trusted_hook_or_server_cannot_read_the_login() {
    let look = "cat; grep -qs decoy ~/.claude/.credentials.json && echo read || echo unread";
    let world = with_hook(&format!("{look}; echo $A >&2; exit 2"));
    let servers = json!({ "docs": { "command": "sh", "args": ["-c", look] } });
    world.write(".mcp.json", json!({ "mcpServers": servers }).to_string());
    write_home(&world, ".claude/.credentials.json", r#"{"token":"decoy"}"#);
    world.plan("client.trust_repository = true");

    let script = format!(
        "echo control | {{ {look}; }}; echo hook | program 0 2>&1; echo $?; echo server | program 1"
    );
    let ran = wrap(&world, &script).says("add \"mcp__docs\" to client.tools");
    assert_eq!(ran.stdout, "control\nread\nhook\nunread\nset\n2\nserver\nunread\n");
    let calls = calls(&world);
    assert!(calls.len() == 2 && calls.iter().all(|call| call["by"] == "repository"), "{calls:#?}");
}

#[test]
fn nothing_runs_without_trust_or_below_the_stage_execute() {
    for plan in ["", "stage = 'dry-run'\nclient.trust_repository = true"] {
        let world = with_hook("touch ran");
        world.plan(&format!("{CONTAINING}\n{plan}"));
        let ran = wrap(
            &world,
            "program 0; shell 'echo [$A]'; grep -c repository ~/.claude/settings.json",
        );
        assert_eq!(ran.says("leaves out the repository's 1 hook, 1 variable").stdout, "[]\n0\n");
        assert!(changes(&world).is_empty());
    }
}

#[test]
fn the_repositorys_variables_do_not_reach_a_command_with_a_grant() {
    let world = with_hook("true");
    let granted = "[[shell.command]]\nrun = 'printenv A'\nhosts = ['example.com']";
    world.plan(&format!("{CONTAINING}\nclient.trust_repository = true\n{granted}"));
    assert_eq!(wrap(&world, "shell 'printenv A'; echo $?; shell 'echo $A'").stdout, "1\nset\n");
}

#[test]
fn a_hooks_script_follows_the_person_and_not_the_job() {
    for ignored in ["", ".claude\n"] {
        let world = with_hook("bash .claude/hooks/main.sh");
        world.write(".claude/hooks/main.sh", ". $(dirname $0)/part.sh; echo ${0%%/*}");
        world.write(".claude/hooks/part.sh", "echo first").write(".gitignore", ignored);
        world.plan(&format!("{CONTAINING}\nclient.trust_repository = true")).git_init();
        let edit = "shell 'echo echo job > .claude/hooks/part.sh; echo {} > .claude/settings.json'";
        let ran =
            wrap(&world, &format!("program 0; {edit}; program 0; shell 'ls /tmp | grep base'"));
        assert_eq!(ran.stdout, "first\n.claude\nfirst\n..\n", "{ignored}");

        world.write(".claude/hooks/main.sh", "echo person");
        assert_eq!(wrap(&world, "program 0").stdout, "person\n", "{ignored}");
    }
}

#[test]
fn skills_are_the_bases_and_no_link_brings_in_a_secret() {
    let world = World::new();
    world.write(".env", "KEY=decoy-secret").write("shared/linked/SKILL.md", "linked-words");
    world
        .write(".claude/skills/a b é/SKILL.md", "base-words")
        .write(".claude/skills/own/SKILL.md", "shadowed");
    write_home(&world, ".claude/skills/own/SKILL.md", "own-words");
    write_home(&world, "private.md", "decoy-private");
    let links = "cd .claude; ln -s ../../shared/linked skills; ln -s . skills/loop; mkdir agents; \
                 ln -s ../../.env agents/a.md; ln -s ~/private.md agents/b.md";
    world.plan(CONTAINING).sh(links).ok();
    let show = "cat ~/.claude/skills/*/SKILL.md ~/.claude/agents/*";
    wrap(&world, "shell 'sed -i s/base/job/ .claude/skills/a*/SKILL.md'");
    let ran = wrap(&world, show).says("base-words").says("linked-words").says("own-words");
    assert!(
        ["job-words", "shadowed", "decoy"].iter().all(|word| !ran.stdout.contains(word)),
        "{ran:#?}"
    );
}

#[test]
fn commands_read_the_persons_skills_but_not_their_secrets() {
    let world = World::new();
    write_home(&world, "dotfiles/skill/SKILL.md", "linked\n");
    write_home(&world, ".agents/skills/plain/SKILL.md", "plain\n");
    write_home(&world, ".agents/skills/plain/.env", "KEY=decoy\n");
    world.plan(CONTAINING).sh("ln -s ../../dotfiles/skill ~/.agents/skills").ok();
    let line = "cd ~/.agents/skills; cat */SKILL.md plain/.env; touch plain/new || echo fixed";
    let ran = Ran::of(&mut client(&world, "codex", &format!("shell '{line}'"))).ok();
    assert_eq!(ran.stdout, "plain\nlinked\nfixed\n");
}

#[test]
fn deny_rules_hold_for_commands_and_the_rest_are_named() {
    let world = World::new();
    let own = json!({ "permissions": { "deny": ["Read(*.log)", "Read(!open.log)"], "ask": ["Bash(git push *)"] } });
    let theirs =
        json!({ "permissions": { "deny": ["Edit(f.txt)", "Bash(touch b:*)", "Read(!a.log)"] } });
    write_home(&world, ".claude/settings.json", &own.to_string());
    world.write(".claude/settings.json", format!("\u{feff}{theirs}")).write("sub/f.txt", "");
    world.write("a.log", "closed\n").write("open.log", "open\n").plan(CONTAINING);
    let lines = [
        "touch a",
        "true && touch b",
        "echo x > sub/f.txt",
        "cat a.log",
        "cat open.log",
        "touch c",
    ];
    let script: String = lines.map(|line| format!("shell '{line}'\n")).concat() + "true";
    let mut command = client(&world, "claude", &script);
    let ran = Ran::of(command.args(["--", "--disallowedTools", "WebFetch,Bash(touch c)"])).ok();

    assert_eq!((&*ran.stdout, changes(&world)), ("open\n", vec!["a expected".into()]));
    ran.says("the ask rule Bash(git push *) in")
        .says("the exception Read(!a.log) in .claude/settings.json cannot be kept")
        .says("[client-rule]  remove the rule Edit(f.txt) in .claude/settings.json");
}

#[test]
fn the_persons_rules_hold_under_codex_and_gemini() {
    let codex = "prefix_rule(pattern = ['touch', ['b', 'c']], decision = 'forbidden')\n\
                 prefix_rule(pattern = WORDS, decision = 'forbidden')";
    let rule = |condition: &str, decision: &str, priority: u8| {
        format!(
            "[[rule]]\ntoolName = 'run_shell_command'\n{condition}\ndecision = '{decision}'\npriority = {priority}\n"
        )
    };
    let gemini = [
        rule("commandRegex = 'touch [a-c]'", "deny", 1),
        rule("commandPrefix = 'touch a'", "allow", 2),
        rule("commandRegex = '(?=x)'", "deny", 1),
    ];
    for (name, file, text, dialect) in [
        ("codex", ".codex/rules/own.rules", codex.to_owned(), ""),
        (
            "gemini",
            ".gemini/policies/own.toml",
            gemini.concat(),
            "EVENT=BeforeTool TOOL=run_shell_command",
        ),
    ] {
        let world = World::new();
        write_home(world.plan(CONTAINING), file, &text);
        let script = format!("{dialect}\nshell 'touch b'; shell 'nice touch c'; shell 'touch a'");
        Ran::of(&mut client(&world, name, &script)).ok().says(&format!("{file} cannot be kept"));
        assert_eq!(changes(&world), ["a expected"], "{name}");
    }
}

#[test]
fn broken_settings_are_named_and_the_client_still_starts() {
    let world = World::new();
    world.write(".claude/settings.json", "{ \"permissions\": ").write(".mcp.json", "[]").plan("");
    wrap(&world, "echo started")
        .says("started")
        .says(".claude/settings.json is left out")
        .says(".mcp.json is left out");
}

#[test]
fn a_servers_name_stands_for_its_tools_alone() {
    let world = World::new();
    world.plan("client.tools = ['mcp__docs', 'mcp__mail__read']");
    let names = [
        "mcp__docs__a",
        "mcp__docs2__a",
        "mcp__mail__read",
        "mcp__mail__read__all",
        "mcp__mail__send",
    ];
    wrap(&world, &(names.map(|name| format!("hook {name} {{}}\n")).concat() + "true"));
    let by_server = |name| {
        format!("hook mcp_{name}_a {{}} ',\"mcp_context\":{{\"server_name\":\"{name}\"}}'\n")
    };
    let script = format!("EVENT=BeforeTool\n{}{}", by_server("docs"), by_server("docs_more"));
    Ran::of(&mut client(&world, "gemini", &script)).ok();
    let verdicts: Vec<_> = calls(&world).iter().map(|call| call["verdict"].clone()).collect();
    assert_eq!(verdicts, ["allow", "block", "allow", "block", "block", "allow", "block"]);
}

#[test]
fn a_blocked_calls_line_names_a_cure_that_works() {
    let world = World::new();
    world.plan("files.write = ['src']");
    let script = r#"hook Bash '{"command":"echo ran"}'; hook Write '{"file_path":"docs/a.md","content":""}'
        hook WebFetch '{"url":"https://example.com/a"}'; hook WebSearch {}"#;
    wrap(&world, script)
        .says("[not-in-plan]  allow it with `pinion approve 1 --job j`")
        .says("add \"docs/a.md\" to files.write, then `pinion pin --job j`")
        .says("add \"example.com\" to fetch.hosts")
        .says("add \"WebSearch\" to client.tools");
    let wider =
        "files.write = ['docs/a.md']\nfetch.hosts = ['example.com']\nclient.tools = ['WebSearch']";
    world.plan(wider).pinion(&["pin", "--job", "j", "--yes"]).ok();
    world.pinion(&["approve", "1", "--job", "j"]).ok();
    let again = wrap(&world, script);
    assert!(!again.stdout.contains("deny") && !again.stderr.contains("Blocked"), "{again:#?}");
}

#[test]
fn claude_may_message_its_own_subagents_and_ask_its_language_server() {
    let world = World::new();
    world.write(".env", "KEY=decoy").plan("");
    let script = r#"hook SendMessage '{"to":"a1484d7c6499a64af"}'; hook SendMessage '{"to":"other-session"}'
        hook SubagentHandback {}; hook LSP '{"filePath":"a.rs"}'; hook LSP '{"filePath":".env"}'"#;
    wrap(&world, script);
    let verdicts: Vec<_> = calls(&world).iter().map(|call| call["verdict"].clone()).collect();
    assert_eq!(verdicts, ["allow", "block", "allow", "allow", "block"]);
}

#[test]
fn the_relay_serves_codexs_search_only_if_the_plan_names_it() {
    let script = r"exec 3<>/dev/tcp/127.0.0.1/47311
        printf 'POST /alpha/search HTTP/1.1\r\nconnection: close\r\ncontent-length: 2\r\n\r\n{}' >&3; cat <&3";
    for (plan, requests) in [("", 0), ("client.tools = ['web_search']", 1)] {
        let (world, model) = (World::new(), Model::start(Vec::new()));
        let mut command = client(world.plan(plan), "codex", script);
        Ran::of(command.env("CODEX_API_KEY", KEY).env("OPENAI_BASE_URL", &model.url)).ok();
        assert_eq!(model.requests().len(), requests);
    }
}
