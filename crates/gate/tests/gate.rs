//! The gate's verdicts, and its matching against real shells.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

use pinion_gate::{Action, Call, Decision, Gate, Plan};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::json;

fn gate(body: &str, root: &std::path::Path) -> Gate {
    Gate::new(Plan::parse(&format!("version = 1\n{body}")).unwrap(), root)
}

#[test]
fn each_rule_gives_its_reason() {
    let plan = "files.write = ['src']\nfetch.hosts = ['docs.example.com']\nshell.allow = ['x']";
    let write = |path| ("write_file", json!({ "path": path, "text": "" }));
    let fetch = |url| ("fetch_url", json!({ "url": url }));
    for (stage, (tool, args), reason) in [
        ("read", write("src/a"), "stage"),
        ("write", ("run_shell", json!({ "command": "x" })), "stage"),
        ("write", write("/p/src/a"), "in-plan"),
        ("write", write("src/../../a"), "outside-project"),
        ("write", write("srcx/a"), "outside-write"),
        ("write", write("src/.git/a"), "protected"),
        ("write", write("src/.env"), "hidden"),
        ("write", write("src/.env.example"), "in-plan"),
        ("write", ("read_file", json!({ "path": 1 })), "bad-call"),
        ("write", ("other", json!({})), "unknown-tool"),
        ("read", fetch("https://DOCS.example.com/a"), "in-plan"),
        ("read", fetch("http://docs.example.com"), "scheme"),
        ("read", fetch("https://a@docs.example.com"), "userinfo"),
        ("read", fetch("https://docs.example.com.other.example"), "host"),
        ("read", fetch("https://xdocs.example.com"), "host"),
        ("read", fetch("https://docs.example.com:8443"), "host"),
        ("read", fetch("https://192.0.2.1"), "host"),
    ] {
        let gate = gate(&format!("stage = '{stage}'\n{plan}"), "/p".as_ref());
        let call = Call::parse(&json!({ "tool": tool, "args": args }).to_string());
        let found = call.map_or_else(|no| no.reason(), |call| gate.decide(&call).reason());
        assert_eq!(found.to_string(), reason, "{tool} {args}");
    }
}

#[test]
fn the_rebuilt_script_does_what_bash_does_with_the_proposal() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    std::fs::create_dir(root.join("sub")).unwrap();
    let gate = gate(r#"shell.allow = ["p 0 'a b'", "p 3", "X=1 p 0", "p 3 x || p 0 y"]"#, &root);
    // `p` reports its folder, variable and words, and exits with its first word.
    let run = |shell: &str, prefix: &str, script: &str| {
        let p = r#"p() { printf '<%s>' "$PWD" "$X" "$@" >&5; echo out; echo err >&2; return $1; }"#;
        let mut command = std::process::Command::new(shell);
        command.args(["-c", &format!("{prefix}exec 5>&1; {p}\n{script}")]);
        let ran = command.env_clear().current_dir(&root).output().unwrap();
        (ran.status.code(), ran.stdout, ran.stderr)
    };
    let words = select(vec![
        "p 0 'a b'",
        "\"p\" 0 a\\ b",
        "p 0 a b",
        "p\t\\\n3",
        "p ''3",
        "X='1' p 0",
        "'X=1' p 0",
        "cd sub",
        "cd .",
        "cd sub; cd ..",
        "p 3 x || p 0 y",
        "p 0 y",
        "p 3 $X",
    ]);
    let redirect = select(vec!["", "", " 2>&1", " >/dev/null", " 2> /dev/null", "2>&1"]);
    let join = select(vec![" && ", "||", "; ", "\n", " &&\n"]);
    let steps = prop::collection::vec((join, words, redirect), 1..4);
    let lines = (steps, select(vec!["", "", " | tail -1", "|head -n 5"]));
    let (rng_seed, failure_persistence) = (RngSeed::Fixed(1), None);
    let config = Config { cases: 600, rng_seed, failure_persistence, ..Config::default() };
    let allowed = std::cell::Cell::new(0);
    let result = TestRunner::new(config).run(&lines, |(steps, filter)| {
        let parts = steps.iter().flat_map(|&(join, words, redirect)| [join, words, redirect]);
        let line: String = parts.skip(1).chain([filter]).collect();
        if let Decision::Permit(permit) = gate.decide(&Call::shell(&line))
            && let Action::Run(command) = permit.action()
        {
            allowed.set(allowed.get() + 1);
            let expected = run("/bin/bash", "set -o pipefail; ", &line);
            for shell in ["/bin/bash", "/bin/sh"] {
                prop_assert_eq!(&run(shell, "", &command.script), &expected, "{}", line);
            }
        }
        Ok(())
    });
    result.unwrap();
    assert!(allowed.get() > 50, "only {} lines were compared", allowed.get());
}
