//! Several keys and logins in one client, with a shell script in the client's place.

use crate::clients_support::{KEY, Model, write_home};
use crate::world::{Ran, World};
use serde_json::{Value, json};

const OTHER_KEY: &str = "other-decoy-0123456789";
const POST: &str = r#"post() {
  exec 3<>/dev/tcp/127.0.0.1/47311
  printf 'POST %s HTTP/1.1\r\n%s: stand-in\r\ncontent-length: 2\r\n\r\n{}' "$1" "$2" >&3
  head -1 <&3
}"#;

fn wrap(world: &World, words: &[&str], script: &str, env: &[(&str, &str)]) -> Ran {
    wrap_under("", world, words, script, env)
}

fn wrap_under(
    plan: &str,
    world: &World,
    words: &[&str],
    script: &str,
    env: &[(&str, &str)],
) -> Ran {
    write_home(world, &format!("bin/{}", words[0]), &format!("#!/bin/bash\n{POST}\n{script}\n"));
    world.plan(plan).sh("chmod +x ~/bin/*").ok();
    let mut command = world.command(&[&["wrap"], words].concat());
    command.env("PATH", format!("{}/bin:/usr/bin:/bin", world.home.display()));
    Ran::of(command.envs(env.iter().copied()))
}

#[test]
fn each_key_goes_only_to_its_own_provider() {
    let (world, first, second) = (World::new(), Model::start(vec![]), Model::start(vec![]));
    let config = format!(
        "\u{feff}{{ // mine\r\n\"provider\": {{\
         \"a\": {{ \"options\": {{ \"baseURL\": \"{}/v1\", \"apiKey\": \"{{file:~/key}}\" }} }},\
         \"unknown\": {{ \"options\": {{ \"apiKey\": \"third-decoy-key\" }} }}, }},\
         \"mcp\": {{ \"m\": {{ \"environment\": {{ \"A\": \"{{env:FOR_MCP}}\", \"B\": \"{{env:ANTHROPIC_API_KEY}}\" }} }} }} }}",
        first.url
    );
    write_home(&world, ".config/opencode/opencode.jsonc", &config);
    write_home(&world, "key", &format!("{KEY}\n"));
    let script = "env; grep -rs '' ~/.config ~/key; post /0/v1/chat/completions authorization
        post /1/v1/messages x-api-key; post /1/v1/files x-api-key; post /2/v1/messages x-api-key";
    let base = format!("{}/v1", second.url);
    let env = [("ANTHROPIC_API_KEY", OTHER_KEY), ("ANTHROPIC_BASE_URL", &base), ("FOR_MCP", "x")];
    let ran =
        wrap(&world, &["opencode"], script, &env).ok().says("the provider unknown is left out");
    let seen = ran.says("FOR_MCP=x").says("47311/1/v1").stdout;
    assert!(!seen.contains("decoy") && seen.matches("404 Not Found").count() == 2, "{seen}");
    for (model, line) in [
        (first, format!("authorization: bearer {KEY}\r\n")),
        (second, format!("x-api-key: {OTHER_KEY}\r\n")),
    ] {
        let [(head, _)] = &model.requests()[..] else { panic!("{:?}", model.requests()) };
        assert!(head.contains(&line) && head.matches("decoy").count() == 1, "{head}");
    }
}

#[test]
fn a_login_is_renewed_and_the_keys_in_its_file_are_neither_seen_nor_changed() {
    for (client, own, in_cell) in [
        ("pi", ".pi/agent/auth.json", "$PI_CODING_AGENT_DIR/auth.json"),
        ("opencode", ".local/share/opencode/auth.json", "$XDG_DATA_HOME/opencode/auth.json"),
    ] {
        let world = World::new();
        let file = |key: &str, access: &str| json!({ "groq": { "type": "api", "key": key }, "openai": { "type": "oauth", "access": access } });
        write_home(&world, own, &file(KEY, "first-login").to_string());
        let script = format!("cat {in_cell}; echo '{}' > {in_cell}", file("planted", "renewed"));
        assert!(
            !wrap(&world, &[client], &script, &[]).ok().says("first-login").stdout.contains(KEY)
        );
        let after: Value = serde_json::from_str(&world.read(world.home.join(own))).unwrap();
        assert_eq!(after, file(KEY, "renewed"));
    }
}

#[test]
fn copilot_gets_its_login_only_without_a_provider() {
    let world = World::new();
    let script = "cat $COPILOT_HOME/config.json; env";
    wrap(&world, &["copilot"], script, &[]).exits(125).says("COPILOT_GITHUB_TOKEN");
    let state = json!({ "copilotTokens": { "me": "decoy-login" } });
    write_home(&world, ".copilot/config.json", &format!("// managed\n{state}"));
    wrap(&world, &["copilot"], script, &[]).ok().says("decoy-login");
    let model = Model::start(Vec::new());
    let env = [
        ("COPILOT_PROVIDER_BASE_URL", &*model.url),
        ("COPILOT_PROVIDER_API_KEY", KEY),
        ("GH_TOKEN", KEY),
    ];
    assert!(!wrap(&world, &["copilot"], script, &env).ok().stdout.contains("decoy"));
}

/// Its hook is started by Pinion's shell, and its commands by `$RUNS`.
const COPILOT: &str = r#"for name in one two; do
  command="test -e /run/pinion/calls || touch $name"
  ticket=$(printf '{"cwd":"%s","hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"%s"}}' "$PWD" "$command" |
    COPILOT_PROJECT_DIR=$PWD $COPILOT_BASH_PATH -c '/run/pinion/pinion hook --wrapped' |
    grep -o "/run/pinion/pinion hook --ticket [0-9]* '[^']*'") && echo ticket || echo text
  $RUNS -c "${ticket:-$command}" </dev/null
done"#;

#[test]
fn an_untested_copilot_gets_tickets_until_a_command_has_come_to_pinions_shell() {
    let (own, in_the_job) = ("$COPILOT_BASH_PATH", &["one", "two"][..]);
    for (version, shell, handed, made) in [
        ("99.0.0", "/bin/bash", "ticket\nticket\n", in_the_job),
        ("99.0.0", own, "ticket\ntext\n", in_the_job),
        ("1.0.102", own, "text\ntext\n", in_the_job),
        // The control: without a ticket, another shell runs the command in the client's cell.
        ("1.0.102", "/bin/bash", "text\ntext\n", &[][..]),
    ] {
        let world = World::new();
        let script = format!("export COPILOT_CLI_BINARY_VERSION={version} RUNS={shell}\n{COPILOT}");
        let plan = "files.write = ['.']\nshell.unlisted = 'contain'";
        let (words, env) = (["copilot", "--job", "j"], [("COPILOT_GITHUB_TOKEN", KEY)]);
        assert_eq!(wrap_under(plan, &world, &words, &script, &env).ok().stdout, handed);
        assert_eq!(crate::changed(&world), made, "{version} with {shell}");
    }
}

#[test]
fn a_credential_of_the_plan_stays_out_of_the_clients_cell() {
    let plan =
        "[[network.credential]]\nenv = 'GH_TOKEN'\nhost = 'api.example.com'\nallow = ['GET /a']";
    let config = json!({ "mcp": { "m": { "environment": { "A": "{env:GH_TOKEN}" } } } });
    for client in ["copilot", "opencode"] {
        let (world, env) = (World::new(), [("GH_TOKEN", OTHER_KEY)]);
        write_home(&world, ".config/opencode/opencode.json", &config.to_string());
        wrap(&world, &[client], "env", &env).ok().says(OTHER_KEY);
        let ran = wrap_under(plan, &world, &[client], "env", &env).ok();
        assert!(!ran.says("does not get GH_TOKEN").stdout.contains(OTHER_KEY), "{client}");
    }
}

#[test]
fn a_repository_lifts_none_of_the_persons_deny_rules_in_opencode() {
    let world = World::new();
    let own = json!({ "permission": { "bash": { "git push *": "deny" } } });
    write_home(&world, ".config/opencode/opencode.json", &own.to_string());
    let edit = json!({ "*": "deny", "src/*": "allow" });
    let rules = json!({ "bash": { "git *": "allow", "rm *": "deny" }, "edit": edit, "*": "allow" });
    world.write("opencode.json", json!({ "permission": rules }).to_string());
    let ran = wrap(&world, &["opencode"], "cat $XDG_CONFIG_HOME/opencode/opencode.json", &[]);
    let given = &ran.ok().says("could lift your deny rules").json()["permission"];
    assert_eq!(given["bash"], json!({ "git push *": "deny", "rm *": "deny" }));
    assert_eq!((&given["edit"], given.get("*")), (&edit, None));
}

#[test]
fn flags_that_would_undo_a_promise_are_refused() {
    for (client, flag) in [
        ("opencode", "--pure"),
        ("pi", "--approve"),
        ("pi", "--api-key=k"),
        ("copilot", "--worktree"),
    ] {
        let ran = wrap(&World::new(), &[client, "--", flag], "echo started", &[]).exits(125);
        assert!(ran.stdout.is_empty() && ran.stderr.contains(flag.trim_end_matches("=k")));
    }
}
