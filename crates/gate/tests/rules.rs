//! Plans that contradict themselves, and the matching rules that span several entries.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

use pinion_gate::{Action, Call, Decision, Gate, Plan, Verdict};

const KEY: &str = "ed25519:0000000000000000000000000000000000000000000000000000000000000000";

#[test]
fn each_fault_is_refused_and_its_mended_twin_is_taken() {
    let remote =
        format!("remote = {{ url = 'https://r.example.com', key = '{KEY}', token_env = 'T' }}");
    let verify = "verify = [{ name = 'a', when = 'start', run = ['x'] }, { name = 'b', when = 'apply', run = ['y'] }]";
    for (valid, (from, to), cause) in [
        ("files = { hide = ['a'], reveal = ['b'] }", ("'b'", "'./a/'"), "both files.hide"),
        ("files = { outside = ['~/a'], cache = ['~/b'] }", ("~/b", "~/a/"), "both files.outside"),
        ("files.outside = ['/a']", ("/a", "a"), "must be absolute"),
        ("files.outside = ['/a/b']", ("b'", "..'"), "cannot hold"),
        ("files.write = ['a']", ("'a'", "'../a'"), "help:"),
        ("files.delete = true", ("true", "True"), "letter case"),
        ("stage = 'read'", ("read", "READ"), "letter case"),
        ("[shell]", ("shell", "Shell"), "letter case"),
        ("shell.allow = ['a']", ("'a'", "' '"), "not a command"),
        ("shell.env = ['A']", ("A", "A=1"), "not a variable's name"),
        (
            "shell = { env = ['A'], command = [{ run = 'x', secrets = ['B'] }] }",
            ("B", "A"),
            "also in shell.env",
        ),
        (
            "shell.command = [{ run = 'x' }, { run = 'y', dry_run = true }]",
            ("'y'", "' \"x\"'"),
            "other terms",
        ),
        ("shell.command = [{ run = 'x', cwd = 'a' }]", ("'a'", "'*'"), "wildcard"),
        ("fetch.hosts = ['a.example.com']", ("a.e", "*.e"), "help:"),
        ("network.resolve = { 'a.example.com' = '10.0.0.1:1' }", (":1", ":0"), "with a port"),
        ("network.resolve = { 'a.example.com' = '10.0.0.1:1' }", (":1", ""), "with a port"),
        ("network.proxy = 'http://p.example.com'", ("http", "socks5"), "http URL"),
        ("network = { publish = [1], reach = [2] }", ("2", "1"), "both network.publish"),
        ("network.reach = [65535]", ("65535", "65536"), "out of range"),
        ("limits.cpus = 0.5", ("0.5", "0.001"), "from 0.01 to"),
        ("limits.cpus = 2", ("2", "nan"), "from 0.01 to"),
        ("limits.processes = 1", ("1", "0"), "from 1 to"),
        ("shell.allow = ['a']\nagent.done_when = ['a && a']", ("&& a", "&& b"), "does not list"),
        (verify, ("'b'", "'a'"), "two verifiers"),
        (verify, ("'b'", "''"), "no name"),
        (verify, ("['y']", "[]"), "no program"),
        (&remote, ("https", "http"), "https URL"),
        (&remote, ("//r", "//me@r"), "no user name"),
        (&remote, (":00", ":"), "public key"),
        (&format!("shell.env = ['A']\n{remote}"), ("'T'", "'A'"), "also in shell.env"),
    ] {
        let parse = |body: &str| Plan::parse(&format!("version = 1\n{body}\n"));
        parse(valid).unwrap_or_else(|error| panic!("{valid}: {error}"));
        let error = parse(&valid.replace(from, to)).expect_err(valid).to_string();
        assert!(error.contains(cause) && error.contains("\nhelp: "), "{valid}: {error}");
    }
}

#[test]
fn a_call_in_another_letter_case_is_told_so() {
    let valid = r#"{"tool": "run_shell", "args": {"command": "x"}}"#;
    assert!(Call::parse(valid).is_ok());
    for word in ["tool", "run_shell", "args", "command"] {
        let refusal = Call::parse(&valid.replace(word, &word.to_uppercase())).unwrap_err();
        assert!(refusal.rule().contains("lower case"), "{refusal:?}");
    }
}

#[test]
fn a_whole_number_may_have_a_point() {
    let read = |limit: &str| {
        Call::parse(&format!(r#"{{"tool":"read_file","args":{{"path":"a","limit":{limit}}}}}"#))
            .ok()
    };
    assert_eq!(read("20.0").unwrap(), read("20").unwrap());
    assert_eq!(["20.5", "-1.0", "1e300"].map(read), [None, None, None]);
}

fn decide(body: &str, line: &str) -> Decision {
    let plan = Plan::parse(&format!("version = 1\n[shell]\n{body}")).unwrap();
    Gate::new(plan, "/p").decide(&Call::shell(line))
}

#[test]
fn a_listed_command_runs_only_in_its_own_folder() {
    let plan = "allow = ['make', 'pushd sub', 'popd', 'cd', 'cd -', 'A=1 cd sub', 'cd sub && gen']";
    for line in [
        "pushd sub",
        "cd sub && gen",
        "cd sub && gen 2>&1",
        "cd /p && make",
        "cd a; cd ..; make",
        "make; cd a",
    ] {
        assert_eq!(decide(plan, line).verdict(), Verdict::Allow, "{line}");
    }
    for line in [
        "pushd sub && make",
        "popd; make",
        "cd; make",
        "cd - && make",
        "A=1 cd sub; make",
        "cd sub && gen && make",
        "cd sub && make",
        "cd .. && make",
        "cd /q && make",
        "cd ~ && make",
        "cd $PWD && make",
        "make && cd a; make",
        "cd a; make || cd ..; make",
        "cd a",
    ] {
        assert_eq!(decide(plan, line).verdict(), Verdict::Block, "{line}");
    }
}

#[test]
fn a_twin_in_allow_does_not_get_round_an_entrys_terms() {
    for run in ["deploy", "build && deploy"] {
        let plan =
            |terms| format!("allow = ['{run}', 'x']\n[[shell.command]]\nrun = '{run}'\n{terms}");
        let glued =
            [format!("{run} 2>&1"), format!("{run} | tail"), format!("cd .; {run} >/dev/null")];
        for line in glued.iter().chain(&[format!("x; {run}")][..usize::from(run == "deploy")]) {
            for terms in ["unchanged = ['Makefile']", "dry_run = true"] {
                assert_eq!(decide(&plan(terms), line).verdict(), Verdict::Block, "{line}");
            }
            // Hosts only widen, so the twin may run without them.
            let Decision::Permit(permit) = decide(&plan("hosts = ['a.example.com']"), line) else {
                panic!("{line} was refused");
            };
            assert!(matches!(permit.action(), Action::Run(command) if command.grant.is_none()));
        }
        for line in [run.to_owned(), format!("cd . && {run}"), run.replace("deploy", "'deploy'")] {
            assert_eq!(decide(&plan("dry_run = true"), &line).verdict(), Verdict::DryRun);
            let Decision::Permit(permit) = decide(&plan("unchanged = ['Makefile']"), &line) else {
                panic!("{line} was refused");
            };
            let Action::Run(command) = permit.action() else { panic!("{permit:?}") };
            assert_eq!(command.grant.as_ref().unwrap().unchanged[0].as_str(), "Makefile");
        }
    }
}
