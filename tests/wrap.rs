//! `pinion wrap`, with a shell script in the client's place.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod clients_support;
mod terminal;
mod world;

use clients_support::{KEY, Model, write_home};
use serde_json::json;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use terminal::on_terminal;
use world::{Ran, World};

/// `hook TOOL INPUT` prints the verdict. `shell COMMAND [FIELDS]` also runs what the hook returns.
const PRELUDE: &str = r#"#!/bin/bash
hook() { printf '{"cwd":"%s","hook_event_name":"PreToolUse","tool_name":"%s","tool_input":%s}' "$PWD" "$1" "$2" | /run/pinion/pinion hook --wrapped; }
ticket() { hook Bash "{\"command\":\"$1\"$2}" | grep -o '/run/pinion/pinion hook --ticket [0-9]*'; }
shell() { $(ticket "$@"); }
post() {
  exec 3<>/dev/tcp/127.0.0.1/"${ANTHROPIC_BASE_URL##*:}"
  printf 'POST %s HTTP/1.1\r\nx-api-key: %s\r\ncontent-length: %s\r\n\r\n%s' "$1" "$ANTHROPIC_API_KEY" "${#2}" "$2" >&3
  cat <&3
}
"#;

fn project(plan: &str) -> World {
    let world = World::new();
    world
        .write("src/a.txt", "a\n")
        .write("b.txt", "b\n")
        .plan(&format!("[files]\nwrite = ['src']\n{plan}"));
    world
}

fn wrap(world: &World, script: &str, env: &[(&str, &str)]) -> Ran {
    write_home(world, "bin/claude", &format!("{PRELUDE}{script}\n"));
    fs::set_permissions(world.home.join("bin/claude"), fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = world.command(&["wrap", "claude"]);
    command.env("PATH", format!("{}/bin:/usr/bin:/bin", world.home.display()));
    Ran::of(command.envs(env.iter().copied()))
}

fn events(world: &World, event: &str) -> Vec<serde_json::Value> {
    let log = world.pinion(&["log", "--json"]).ok().lines();
    log.into_iter().filter(|entry| entry["event"] == event).collect()
}

#[test]
fn a_command_runs_in_the_work_cell_once_and_is_logged_once() {
    let world = project("[shell]\nunlisted = 'contain'");
    let look = "test -e /run/pinion/calls/socket";
    let script = format!(
        "{look} && echo client-sees; t=$(ticket '{look} || echo apart >> src/a.txt; exit 3'); $t; echo code=$?; $t; cat src/a.txt; exit 7"
    );
    let ran = wrap(&world, &script, &[]).exits(7).says("used up").says("1 expected");
    assert_eq!(ran.stdout, "client-sees\ncode=3\na\napart\n");
    assert_eq!((events(&world, "call").len(), world.read("src/a.txt")), (1, "a\n".into()));
}

#[test]
fn the_summary_does_not_count_gits_own_files() {
    let world = project("[shell]\nunlisted = 'contain'");
    world.write(".gitignore", "*.log\n").git_init();
    wrap(&world, "shell 'git config a.b c'", &[]).ok().says("Changes: none");
    wrap(&world, "shell 'git config a.b c; touch src/x.log'", &[]).ok().says("Changes: 1 scratch");
}

#[test]
fn a_dry_run_with_much_output_returns_to_the_paused_client() {
    let world = project("[shell]\nunlisted = 'dry-run'");
    let ran = wrap(&world, "shell 'seq 200000; touch src/new' | tail -1; ls src", &[]).ok();
    assert_eq!(ran.says("added src/new").stdout, "200000\na.txt\n");
}

#[test]
fn a_background_command_streams_and_ends_with_its_caller() {
    let world = project("[shell]\nunlisted = 'contain'");
    let script = r#"exec 4< <(exec $(ticket 'exec flock /tmp/l sh -c \"echo up; sleep 600\"' ',"run_in_background":true'))
        read -r line <&4; echo $line; shell 'flock -n /tmp/l true || echo held'; kill $!; shell 'flock -w 30 /tmp/l echo freed'"#;
    assert_eq!(wrap(&world, script, &[]).ok().stdout, "up\nheld\nfreed\n");
}

#[test]
fn file_tools_are_judged_in_the_view_and_blocked_text_stays_in_the_log() {
    let world = project("[shell]\nallow = ['ln -s ../b.txt src/link']");
    let script = r#"shell 'ln -s ../b.txt src/link'
        hook Write '{"file_path":"src/link","content":""}'; hook Bash '{"command":"echo marker"}'"#;
    let ran = wrap(&world, script, &[]).ok().says("Blocked: 2 calls");
    assert!(ran.stdout.contains("(outside-write)") && ran.stdout.contains("(not-in-plan)"));
    assert!(!ran.stdout.contains("marker") && ran.stderr.contains("echo marker"));
}

#[test]
fn the_relay_adds_the_key_and_refuses_provider_side_fetching() {
    let (world, model) = (project(""), Model::start(Vec::new()));
    let env = json!({ "env": { "ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": model.url } });
    write_home(&world, ".claude/settings.json", &env.to_string());
    let script = r#"env; cat ~/.claude/settings.json; post /v1/messages '{}'
        post /v1/messages '{"tools":[{"type":"web_fetch_20250910"}]}'; post /v1/files '{}'"#;
    let ran = wrap(&world, script, &[])
        .ok()
        .says("ALL-STEPS-DONE")
        .says("runs at the provider")
        .says("404");
    assert!(!ran.stdout.contains(KEY));
    let requests = model.requests();
    assert!(requests.len() == 1 && requests[0].0.contains(&format!("x-api-key: {KEY}\r\n")));
    assert_eq!(events(&world, "relay").len(), 1);
}

#[test]
fn the_relay_streams_hides_a_quoted_key_and_follows_no_redirect() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.local_addr().unwrap());
    let replies = [
        "200 OK\r\ntransfer-encoding: chunked\r\n\r\n6\r\nearly\n\r\n".to_owned(),
        format!(
            "401 No\r\nconnection: close\r\ncontent-length: {}\r\n\r\nbad {KEY}",
            KEY.len() + 4
        ),
        format!("307 Moved\r\nlocation: {url}/elsewhere\r\ncontent-length: 0\r\n\r\n"),
    ];
    // The first reply never ends, so only a relay that streams passes any of it on.
    let serving = std::thread::spawn(move || {
        replies.map(|reply| {
            let (mut stream, _) = server.accept().unwrap();
            BufReader::new(&stream).read_until(b'}', &mut Vec::new()).unwrap();
            write!(stream, "HTTP/1.1 {reply}").unwrap();
            stream
        })
    });
    let script = "timeout 60 grep -m1 early <(post /v1/messages {}) || exit; post /v1/messages {}; post /v1/messages {}";
    let ran =
        wrap(&project(""), script, &[("ANTHROPIC_BASE_URL", &url), ("ANTHROPIC_API_KEY", KEY)])
            .ok();
    assert!(
        !ran.says("early").says("401").says("bad ").says("is not followed").stdout.contains(KEY)
    );
    serving.join().unwrap();
}

#[test]
fn a_login_and_history_persist_and_settings_do_not_change() {
    let world = project("[shell]\nunlisted = 'contain'");
    write_home(&world, ".claude/.credentials.json", r#"{"token":"first"}"#);
    write_home(&world, ".claude/settings.json", r#"{"model":"mine"}"#);
    let script = r#"cd ~/.claude; cat .credentials.json; grep -c mine settings.json; rm -f settings.json; echo {} > settings.json
        echo '{"token":"renewed"}' > .credentials.json; echo earlier > history; cd - >/dev/null; shell 'ls -A ~/.claude || echo unseen'"#;
    assert_eq!(wrap(&world, script, &[]).ok().stdout, "{\"token\":\"first\"}1\nunseen\n");
    let own = world.sh("cd ~/.claude; ls -A; cat settings.json .credentials.json").ok().stdout;
    assert_eq!(
        own,
        ".credentials.json\nsettings.json\n{\"model\":\"mine\"}{\"token\":\"renewed\"}\n"
    );
    let again = wrap(
        &world,
        "cd ~/.claude; cat history; test -e .credentials.json || echo withheld",
        &[("ANTHROPIC_API_KEY", KEY)],
    );
    assert_eq!(again.ok().stdout, "earlier\nwithheld\n");
}

#[test]
fn a_login_that_reaches_the_view_is_masked_and_held() {
    let world = project("[shell]\nunlisted = 'contain'");
    write_home(
        &world,
        ".claude/.credentials.json",
        &json!({ "login": { "accessToken": KEY } }).to_string(),
    );
    let ran =
        wrap(&world, "cp ~/.claude/.credentials.json src/copy; shell 'cat src/copy'", &[]).ok();
    assert!(!ran.says("accessToken").says("1 sensitive").stdout.contains(KEY));
}

#[test]
fn the_person_is_told_that_an_ask_rule_rests_and_that_a_command_waits() {
    let world = project("[shell]\nunlisted = 'ask'\n[limits]\nask_seconds = 1");
    assert!(!wrap(&world, "true", &[]).ok().stderr.contains("cannot be kept"));
    write_home(&world, ".claude/settings.json", r#"{"permissions": {"ask": ["Bash(rm:*)"]}}"#);
    wrap(&world, "shell 'rm b.txt'", &[]).says("cannot be kept").says("waits for a person");
}

#[test]
fn linked_settings_and_skills_are_seen() {
    let world = project("");
    write_home(&world, "dotfiles/notes.md", "own words\n");
    write_home(&world, "dotfiles/skill/SKILL.md", "own skill\n");
    world.sh("mkdir -p ~/.claude/skills; cd ~/.claude; ln -s ../dotfiles/notes.md CLAUDE.md; ln -s ../../dotfiles/skill /bin/sh skills").ok();
    let ran = wrap(&world, "cd ~/.claude; cat CLAUDE.md skills/skill/SKILL.md", &[]).ok();
    ran.says("own words").says("runs under Pinion").says("own skill");
}

#[test]
fn a_client_that_skips_its_hook_is_contained_and_the_log_says_so() {
    let world = project("");
    wrap(&world, "rm b.txt", &[]).ok().says("never called its hook").says("1 deletion");
    assert!(world.exists("b.txt") && events(&world, "unhooked").len() == 1);
}

#[test]
fn a_client_in_the_project_is_not_run_and_no_job_is_left() {
    let world = project("");
    world.write("bin/claude", "#!/bin/sh\n").sh("chmod +x bin/claude").ok();
    let mut command = world.command(&["wrap", "claude"]);
    Ran::of(command.env("PATH", world.project.join("bin"))).exits(125).says("no `claude` on PATH");
    assert_eq!(world.pinion(&["jobs", "--json"]).ok().json(), json!([]));
}

#[test]
fn no_first_plan_is_written_for_a_client_that_is_not_installed() {
    let world = World::new();
    let mut command = world.command(&["wrap", "claude"]);
    command.env("PATH", world.home.join("bin"));
    let shown = on_terminal(command, "n\n").exits(125).says("no `claude` on PATH").stdout;
    assert!(!shown.contains("no plan yet") && !world.exists("pinion.toml"), "{shown}");
}

#[test]
fn a_first_plan_comes_with_the_hint_to_commit_it_only_in_a_repository() {
    for is_repository in [true, false] {
        let world = World::new();
        if is_repository {
            world.git_init();
        }
        write_home(&world, "bin/claude", "#!/bin/sh\n");
        world.sh("chmod +x ~/bin/claude").ok();
        let mut command = world.command(&["wrap", "claude"]);
        command.env("PATH", format!("{}/bin:/usr/bin:/bin", world.home.display()));
        let shown = on_terminal(command, "n\n").says("Wrote and pinned").stdout;
        assert!(world.exists("pinion.toml"));
        assert_eq!(shown.contains("Commit it now"), is_repository, "{shown}");
    }
}

#[test]
fn any_other_agent_is_contained_with_a_proxy_for_its_hosts() {
    let world = project("");
    let agent = "echo $HTTPS_PROXY; echo new > src/a.txt; exit 4";
    let ran = world.pinion(&["wrap", "--host", "api.example.com", "--", agent]).exits(4);
    ran.says("http://127.0.0.1:").says("not matched").says("1 expected");
    assert_eq!(world.read("src/a.txt"), "a\n");
}

/// It has changed a file, and runs for as long as its input stays open.
fn start_waiting_agent(world: &World) -> (std::process::Child, std::process::ChildStdin) {
    let mut wrap =
        world.command(&["wrap", "--job", "j", "--", "echo new > src/a.txt; echo up; cat"]);
    wrap.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut running = wrap.spawn().unwrap();
    let input = running.stdin.take().unwrap();
    std::io::Read::read_exact(running.stdout.as_mut().unwrap(), &mut [0; 2]).unwrap();
    (running, input)
}

#[test]
fn an_agent_that_an_apply_ends_is_not_followed_by_the_advice_to_apply() {
    for (ending, lands) in [("apply", true), ("kill", false)] {
        let world = project("");
        let (running, _open_input) = start_waiting_agent(&world);

        world.pinion(&[ending, "--job", "j"]).ok();
        let told = Ran::from(running.wait_with_output().unwrap()).says("job was stopped").stderr;
        assert_eq!(world.read("src/a.txt") == "new\n", lands);
        assert_eq!(told.contains("pinion apply --job j"), !lands, "{told}");
    }
}

#[test]
fn an_apply_that_ends_the_agent_and_lands_nothing_leaves_a_summary() {
    let world = project("");
    let (running, _open_input) = start_waiting_agent(&world);
    assert_eq!(world.calls("j", &[world::shell("unlisted")])[0]["status"], "blocked");

    // The apply can make no record of itself, and finds that out only after the stop.
    world.sh(r#"cd "$PINION_STATE_DIR"/jobs/*/j && mkdir -p landing && touch landing/old"#).ok();
    world.pinion(&["apply", "--job", "j"]).exits(2);
    let told = Ran::from(running.wait_with_output().unwrap()).says("the job is being applied");
    told.says("Blocked: 1 call").says("pinion diff --job j");
    assert_eq!(world.read("src/a.txt"), "a\n");
}
