//! Output, input, terminals and signals.

use crate::world::{Ran, World};
use crate::{CONTAIN, SECRET, calls, client, project, shell, wrap};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};

/// A wrapped client on a terminal, which it lends to its commands.
pub struct Screen {
    terminal: File,
    child: Child,
    pub shown: String,
}

impl Screen {
    pub fn open(mut command: Command) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let terminal = File::from(openpt(flags).unwrap());
        unlockpt(&terminal).unwrap();
        let side = || ioctl_tiocgptpeer(&terminal, flags).unwrap();
        let child = command.stdin(side()).stdout(side()).stderr(side()).spawn().unwrap();
        Self { terminal, child, shown: String::new() }
    }

    /// Waits for `text`, and then types `keys`.
    pub fn answer(&mut self, text: &str, keys: &str) -> &mut Self {
        while !self.shown.contains(text) {
            let mut bytes = [0; 4096];
            let length = self.terminal.read(&mut bytes).unwrap_or(0);
            assert!(length > 0, "no {text:?} in {:?}", self.shown);
            self.shown += &String::from_utf8_lossy(&bytes[..length]);
        }
        self.terminal.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn close(&mut self) {
        self.answer("Changes", "").child.wait().unwrap();
    }
}

/// A command that waits in vain must end the test.
fn bounded(plan: &str) -> World {
    project(&format!("limits.command_seconds = 60\n{plan}"))
}

fn made(world: &World) -> bool {
    world.pinion(&["diff", "--json"]).stdout.contains("typed.txt")
}

#[test]
fn output_comes_masked_while_the_command_runs_and_is_cut_only_in_the_log() {
    let grant = "shell.command = [{ run = 'deploy', secrets = ['DEPLOY_TOKEN'] }]";
    let world = bounded(&format!("{CONTAIN}\n{grant}\nlimits.output_bytes = 1000"));
    let (start, end) = SECRET.split_at(9);
    let line = format!(
        "printf {start}; sleep 0.1; echo {end}; until test -e go; do sleep 0.02; done; seq 100000"
    );
    let script = format!("{} | {{ read -r first; echo $first; touch go; wc -l; }}", shell(&line));
    assert_eq!(wrap(&world, &script).stdout, "[masked]\n100000\n");
    let log = world.pinion(&["log", "--json"]).ok().lines();
    assert!(log.iter().any(|entry| entry["truncated"] == true && entry["exit_code"] == 0));
}

#[test]
fn piped_input_reaches_a_listed_shell_only_where_the_plan_says_so() {
    for (plan, reaches) in [
        ("shell.allow = ['sh']\nshell.unlisted = 'contain'", true),
        ("shell.command = [{ run = 'sh', input = true }]", true),
        ("shell.allow = ['sh']", false),
        ("shell.allow = ['sh']\nshell.unlisted = 'ask'", false),
        ("shell.allow = ['sh']\nshell.unlisted = 'dry-run'", false),
        (
            "shell.unlisted = 'contain'\nshell.command = [{ run = 'sh', hosts = ['example.com'] }]",
            false,
        ),
    ] {
        let world = bounded(plan);
        wrap(&world, &format!("echo touch typed.txt | {}", shell("sh")));
        assert_eq!(made(&world), reaches, "{plan}");
    }
}

#[test]
fn a_plan_cannot_give_input_to_a_command_with_a_grant() {
    let world = World::new();
    let plan = "version = 1\nshell.command = [{ run = 'sh', input = true, secrets = ['A'] }]";
    world.write("pinion.toml", plan).pinion(&["check"]).says("remove `input`");
}

#[test]
fn a_command_has_the_clients_terminal_and_its_ctrl_c() {
    let world = bounded(CONTAIN);
    let line = "trap 'echo caught; exit' INT; test -t 0 && read -rp 'name? ' name; echo hello $name; while :; do sleep 0.02; done";
    let mut screen = Screen::open(client(&world, &shell(line)));
    screen.answer("name? ", "é\r").answer("hello é", "\x03").answer("caught", "").close();
}

/// An interactive bash asks for single keys, which gets any other command the keyboard.
#[test]
fn a_line_typed_into_a_listed_shell_is_blocked_and_logged() {
    let line = "bash --rcfile rc";
    let world = bounded(&format!("shell.allow = ['{line}']"));
    world.write("rc", "PS1=ready:; trap exit INT");
    let mut screen = Screen::open(client(&world, &format!("trap : INT; {}", shell(line))));
    screen.answer("ready:", "touch typed.txt\r").answer("(not-in-plan)", "\x03").close();
    let typed = &calls(&world)[1];
    assert!(!made(&world) && typed["verdict"] == "block" && typed["text"] == "touch typed.txt");

    let world = bounded(CONTAIN);
    let mut screen = Screen::open(client(&world, &shell("PS1=ready: bash --norc")));
    screen.answer("ready:", "touch typed.txt; exit\r").close();
    assert!(made(&world), "the control");
}

#[test]
fn a_signal_reaches_the_command_and_a_kill_ends_it() {
    let world = bounded(CONTAIN);
    let start = |line: &str| {
        let input = serde_json::json!({ "command": line });
        let ticket =
            format!("hook Bash '{input}' | grep -o '/run/pinion/pinion hook --ticket [0-9]*'");
        format!("t=$({ticket}); exec 4< <(exec $t); read -r up <&4")
    };
    world.write("polite", "trap 'echo tidied; exit' TERM; echo up; while :; do sleep 0.02; done");
    world.write("holder", "echo up; sleep 600");
    let (polite, holder) = (start("bash polite"), start("flock /tmp/l bash holder"));
    let freed = shell("flock -w 30 /tmp/l echo freed");
    let script = format!("{polite}; kill $!; cat <&4; {holder}; kill -9 $!; {freed}");
    assert_eq!(wrap(&world, &script).stdout, "tidied\nfreed\n");
}

#[test]
fn a_client_chooses_how_output_looks_but_names_no_program() {
    let script = format!(
        "export TERM=dumb PAGER=cat GIT_PAGER=./x LANG=../x OTHER=1; {}",
        shell("echo $TERM $PAGER $GIT_PAGER $LANG $OTHER")
    );
    let ran = Ran::of(&mut client(&project(CONTAIN), &script));
    assert_eq!(ran.ok().stdout, "dumb cat C.UTF-8\n");
}

#[test]
fn the_client_outlives_a_command_that_runs_out_of_memory() {
    let world = project(&format!("{CONTAIN}\nlimits.memory_mb = 40"));
    let hog = shell("(head -c 100000000 /dev/zero; sleep 30) | tail");
    let ran = wrap(&world, &format!("{hog} 2>&1; {}", shell("echo the-next-call")));
    ran.says("limits.memory_mb").says("the-next-call");
}

#[test]
fn a_refused_host_names_an_approval_only_where_one_would_help() {
    let world = project(CONTAIN);
    let ask = |request: &str| {
        let connect = "port=${HTTPS_PROXY##*:}; exec 3<>/dev/tcp/127.0.0.1/${port%/}";
        let send =
            format!("printf '{request} HTTP/1.1\\r\\nHost: docs.example.com\\r\\n\\r\\n' >&3");
        wrap(&world, &format!("{} 2>&1", shell(&format!("{connect}; {send}; head -n1 <&3"))))
    };
    let plain = ask("GET http://docs.example.com/").says("Use https://docs.example.com instead");
    assert!(!plain.stdout.contains("A person can allow it"), "{}", plain.stdout);
    ask("CONNECT docs.example.com:443").says("A person can allow it");
}
