//! A plan that lacks something says what, and the cure keeps the job.

use crate::machine::Machine;
use crate::world::{self, client::Client};
use serde_json::json;

const OLD_PLAN: &str = "shell.unlisted = 'contain'";

fn with_old_plan(profile: &str, set_up: &str) -> Machine {
    let machine = Machine::new(profile, set_up);
    machine.world.plan(OLD_PLAN);
    machine
}

#[test]
fn check_names_what_an_old_plan_lacks_and_still_passes() {
    let machine = with_old_plan("export USER=dev", "touch go.mod; mkdir -p ~/go/pkg/mod");
    machine.pinion("check").ok().says(r#"add "~/go/pkg/mod" to files.cache (go uses it)"#);
    let lacks = &machine.pinion("check --json").ok().json()["lacks"];
    assert_eq!((&lacks[1]["key"], &lacks[1]["value"]), (&json!("shell.env"), &json!("USER")));
    machine.bare("rm pinion.toml").ok();
    machine.init();
    assert_eq!(machine.pinion("check --json").ok().json()["lacks"], json!([]));
}

#[test]
fn every_entrance_names_the_folder_and_pin_cures_the_job() {
    let set_up = "touch .pre-commit-config.yaml; file ~/.cache/pre-commit/db cached";
    let machine = with_old_plan("", set_up);
    let (line, cure) =
        ("cat ~/.cache/pre-commit/db", r#"add "~/.cache/pre-commit" to files.cache"#);
    machine.job("--job j", "echo work > kept").ok();
    let ran = machine.job("--job j", line).exits(1).says(cure).says("pinion pin --job j");
    assert_eq!(ran.stderr.matches(" to files.").count(), 1, "{}", ran.stderr);
    let answer = Client::open(&machine.world, &["--job", "j"]).call(&world::shell(line));
    assert!(answer["notes"][0].as_str().unwrap().contains(cure), "{answer}");
    machine.pinion("log --job j --json").says("to files.cache");

    let plan = format!("version = 1\n{OLD_PLAN}\nfiles.cache = ['~/.cache/pre-commit']");
    machine.world.write("pinion.toml", plan).pinion(&["pin", "--yes", "--job", "j"]).ok();
    machine.job("--job j", &format!("cat kept; {line}")).ok().says("work\ncached");
}

#[test]
fn a_note_does_not_tell_the_agent_whether_a_path_exists() {
    let machine = with_old_plan("", "program ~/sdk/bin/tool ran; mkdir ~/sdk/lib");
    let line = "~/sdk/bin/tool";
    machine.job("", line).exits(127).says(r#"is kept from the job; to show it, add "~/sdk" to"#);
    let notes = || machine.world.calls("j", &[world::shell(line)])[0]["notes"].clone();
    let while_there = notes();
    assert!(while_there[0].as_str().unwrap().contains(r#"add "~/sdk" to files.outside"#));
    machine.bare("rm -r ~/sdk").ok();
    assert_eq!(notes(), while_there);
    assert!(!machine.job("", line).stderr.contains("files.outside"));
}

#[test]
fn an_ordinary_failure_gets_no_note() {
    let machine = with_old_plan("export USER=dev", "touch go.mod; mkdir -p ~/go/pkg/mod");
    assert_eq!(machine.job("", "echo '1 test failed'; exit 1").exits(1).stderr, "");
    assert!(!machine.job("", "ls no-such-file").exits(2).stderr.contains("the job lacks"));
    machine.job("", "no-such-program").exits(127).says("the job lacks");
    machine.job("", "set -u; echo $USER").says(r#"add "USER" to shell.env"#);
}

#[test]
fn a_cache_is_blamed_only_for_what_it_could_have_held() {
    let machine = with_old_plan("", "echo {} > package.json; mkdir ~/.npm");
    let fails = |error: &str| {
        let log = "A complete log of this run can be found in: $HOME/.npm/_logs/debug-0.log";
        machine.job("", &format!("printf 'npm error %s\\n' '{error}' \"{log}\"; exit 1")).exits(1)
    };
    for error in ["401 Unauthorized - GET /a", "404 Not Found - GET /a", "Missing script: a"] {
        assert!(!fails(error).stderr.contains("the job lacks"), "{error}");
    }
    for error in ["code ENOTCACHED", "code EAI_AGAIN"] {
        fails(error).says("the job lacks ~/.npm");
    }
}

#[test]
fn another_version_never_runs_in_silence() {
    let set_up = "program ~/.pyenv/shims/uname managed; program ~/.asdf/shims/tool shim
        file ~/.tool-versions 'tool 1'";
    let machine = Machine::new("PATH=~/.pyenv/shims:~/.asdf/shims:$PATH", set_up);
    machine.world.plan(&format!("{OLD_PLAN}\nfiles.outside = ['~/.asdf']"));
    let ran = machine.job("", "cd . && uname").ok().says("Linux");
    ran.says("`uname` in the job may not be").says(r#"add "~/.pyenv" to files.outside"#);
    machine.job("", "tool").ok().says(r#"add "~/.tool-versions" to files.outside"#);
    assert_eq!(machine.job("", "true").stderr, "");
    machine.bare("rm pinion.toml").ok();
    machine.init();
    let ran = machine.job("", "uname; tool");
    assert_eq!((&*ran.stdout, &*ran.stderr), ("managed\nshim\n", ""));
    machine.bare("file ~/.asdfrc 'token = decoy-4f9a1c77'").ok();
    machine.job("", "tool").ok().says("take the credential out of ~/.asdfrc");
}

#[test]
fn a_running_job_gets_new_folders_and_variables_with_its_next_command() {
    let set_up = "file ~/sdk/a outside; file ~/sdk/.netrc decoy; file ~/store/b cached
        file ~/real/c linked; ln -s real ~/link; file ~/unlisted/d decoy";
    let machine = with_old_plan("", set_up);
    let world = &machine.world;
    // Below the cell's read-only root.
    let far = tempfile::tempdir_in("/var/tmp").unwrap();
    std::fs::write(far.path().join("e"), "far\n").unwrap();
    let mut command = world.command(&["calls", "--job", "j"]);
    command.env("USER", "dev");
    let mut client = Client::start(command);
    let read =
        "echo ${USER-nobody}; cat ~/sdk/a ~/sdk/.netrc ~/store/b ~/link/c ~/unlisted/d 2>&-; :";
    assert_eq!(client.output(&format!("sleep 600 & echo $! > /tmp/pid; {read}")), "nobody\n");

    let far = far.path().display();
    let files = format!("files.outside = ['~/sdk', '~/link', '{far}']\nfiles.cache = ['~/store']");
    world.write("pinion.toml", format!("version = 1\n{OLD_PLAN}\n{files}\nshell.env = ['USER']"));
    let pinned = world.pinion(&["pin", "--yes", "--json", "--job", "j"]).ok().json();
    assert_eq!(pinned["at_next_start"], json!(["shell.env"]));
    assert_eq!(client.output(read), "dev\noutside\ncached\nlinked\n");
    assert_eq!(client.output(&format!("cat {far}/e")), "far\n");
    let write = "kill -0 $(cat /tmp/pid) && echo new > ~/store/b && ! touch ~/sdk/x /x 2>&-";
    assert_eq!(client.output(&format!("{write} && cat ~/store/b")), "new\n");
    assert_eq!(machine.bare("cat ~/store/b; ls ~/sdk").stdout, "cached\na\n");

    // One that would cover the view waits for the next start.
    world.write("pinion.toml", format!("version = 1\n{OLD_PLAN}\nfiles.outside = ['~/code']"));
    world
        .pinion(&["pin", "--yes", "--job", "j"])
        .ok()
        .says("next starts: files.cache, files.outside");
    assert_eq!(client.output("echo mine > own; cat own"), "mine\n");
    drop(client);
    world.write("pinion.toml", format!("version = 1\n{OLD_PLAN}\n{files}"));
    world.pinion(&["pin", "--yes", "--job", "j"]).ok();
    assert_eq!(machine.job("--job j", "cat ~/store/b").stdout, "new\n");
}

#[test]
fn under_wrap_both_the_agent_and_the_person_are_told() {
    let machine = with_old_plan("PATH=~/bin:$PATH", "touch go.mod; mkdir -p ~/go/pkg/mod ~/bin");
    // A script in the client's place.
    let client = r#"#!/bin/bash
        use='"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"ls ~/go/pkg/mod"}'
        reply=$(echo "{\"cwd\":\"$PWD\",$use}" | /run/pinion/pinion hook --wrapped)
        $(grep -o '/run/pinion/pinion hook --ticket [0-9]*' <<< "$reply") 2>&1"#;
    machine.world.write("../../bin/claude", client);
    machine.bare("chmod +x ~/bin/claude").ok();
    let ran = machine.pinion("wrap claude").says("Missing in the job");
    let cure = r#"add "~/go/pkg/mod" to files.cache"#;
    assert!(ran.stdout.contains(cure) && ran.stderr.contains(cure), "{ran:#?}");
}
