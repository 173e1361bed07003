//! A permit never reaches past the plan's paths or hosts, and a call reads back as itself.
#![no_main]

use pinion_gate::{Action, Call, Decision, Gate, Plan, Request};
use std::sync::LazyLock;

const PLAN: &str = "version = 1
files = { write = ['src'], hide = ['private'] }
shell.allow = ['make']
fetch.hosts = ['docs.example.com']";

static GATE: LazyLock<Gate> = LazyLock::new(|| Gate::new(Plan::parse(PLAN).unwrap(), "/p"));

libfuzzer_sys::fuzz_target!(|line: &[u8]| {
    let Ok(call) = Request::parse(line).call else { return };
    let again = Call::parse(&serde_json::to_string(&call).unwrap()).unwrap();
    assert_eq!(GATE.decide(&again).reason(), GATE.decide(&call).reason());

    let Decision::Permit(permit) = GATE.decide(&call) else { return };
    let (path, writes) = match permit.action() {
        Action::Read { path, .. } | Action::List { path } | Action::Search { path, .. } => {
            (path, false)
        }
        Action::Write { path, .. } | Action::Edit { path, .. } | Action::Delete { path, .. } => {
            (path, true)
        }
        Action::Fetch { url, .. } => {
            return assert!(
                url.as_str().starts_with("https://docs.example.com/")
                    || url.as_str().starts_with("https://docs.example.com./")
            );
        }
        Action::Run(command) => return assert!(command.timeout.as_secs() <= 600),
        Action::ReadProcess(_) | Action::StopProcess(_) => return,
        Action::ClientTool => panic!("no line of JSON is a tool of a client"),
    };
    let text = String::from_utf8_lossy(path.as_bytes());
    let parts: Vec<&str> = text.split('/').collect();
    assert!(!text.starts_with('/') && !text.contains('\0') && parts[0] != "private");
    assert!(!parts.contains(&"..") && !parts.contains(&".ssh"));
    assert!(!writes || parts[0] == "src" && !parts.contains(&".git"));
});
