//! Nothing unlisted is allowed, and a grant goes only to its own command.
#![no_main]

use pinion_gate::{Action, Call, Decision, Gate, Plan, shell};
use std::sync::LazyLock;

const PLAN: &str = r#"version = 1
[shell]
allow = ["make", "pytest -q", "X=1 lint 'a b'", "gen && fmt", "ls *.rs"]
[[shell.command]]
run = "npm install"
cwd = "web"
hosts = ["registry.example.com"]
"#;

static GATE: LazyLock<Gate> = LazyLock::new(|| Gate::new(Plan::parse(PLAN).unwrap(), "/p"));

/// Whether the text is nothing but the given pieces, told without the parser under test.
fn is_made_of(mut text: &str, pieces: &[&str]) -> bool {
    while let Some(rest) = pieces.iter().find_map(|piece| text.strip_prefix(piece)) {
        text = rest;
    }
    text.is_empty()
}

fn script_is_listed(script: &str) -> bool {
    let script = match script.split_once("{ exit \"$({ { (") {
        Some((before, filtered)) => {
            let (command, filter) =
                filtered.split_once(") 3>&- 4>&- && :; echo $? >&3; }").unwrap();
            let filter = filter.replace("head", "tail");
            let count = filter.strip_prefix(" | { command -p tail -n ").unwrap();
            let count = count.strip_suffix("; command -p cat >/dev/null; } >&4; } 3>&1)\"; } 4>&1");
            count.unwrap().parse::<u32>().unwrap();
            format!("{before}{command}")
        }
        None => script.into(),
    };
    let step = |listed: &str, step: &str| {
        let glue = [" 2>&1", " >/dev/null", " 2>/dev/null"];
        step.strip_prefix(listed).is_some_and(|rest| is_made_of(rest, &glue))
    };
    let chained = script.replace(" && ", "; ").replace(" || ", "; ");
    let singles = ["make", "pytest -q", "X=1 lint 'a b'", ":"];
    script == "ls *.rs"
        || step("gen && fmt", &script)
        || chained.split("; ").all(|text| singles.iter().any(|listed| step(listed, text)))
}

/// The proposal holds no word that the plan lacks. A `cd` may name any folder, so it is not judged.
fn proposal_is_listed(line: &str) -> bool {
    let bare = line.replace(|c: char| " \t\n'\"\\".contains(c) || c.is_ascii_digit(), "");
    let words = "make pytest-q X=lintab gen&&fmt ls*.rs >& >/dev/null && || ; |head |tail --lines= --lines -n -";
    bare.contains("cd") || is_made_of(&bare, &words.split(' ').collect::<Vec<_>>())
}

libfuzzer_sys::fuzz_target!(|line: &str| {
    let words: Vec<&str> = line.split(',').collect();
    let steps = shell::parse(&shell::join(&words)).expect("a joined list is literal");
    assert!(matches!(&steps[..], [step] if step.words == words && step.assignments == 0));

    let Decision::Permit(permit) = GATE.decide(&Call::shell(line)) else { return };
    let Action::Run(command) = permit.action() else { panic!("{permit:?}") };
    if command.grant.is_some() {
        assert_eq!((&*command.script, command.cwd.as_bytes()), ("npm install", &b"web"[..]));
    } else {
        assert!(command.cwd.is_root() && script_is_listed(&command.script), "{command:?}");
        assert!(proposal_is_listed(line));
    }
});
