//! Values, guards and effects that are followed from one file to another.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use pinion_review::{Outcome, Report, Severity, Tree, compare, review};

fn tree(files: &[(&str, &str)]) -> Tree {
    let mut tree = Tree::default();
    files.iter().for_each(|(path, code)| tree.insert(path, code.as_bytes().to_vec()));
    tree
}

fn found(report: &Report) -> Vec<String> {
    let failing = report.findings.iter().filter(|f| f.severity != Severity::Advisory);
    failing.map(|f| format!("{} {}:{}", f.rule, f.path, f.place.line)).collect()
}

const LIMITS: &str = r#"import os
WORKER = os.getenv("RUNNER_URL", "https://pool.example.com/run")
TURN_LIMIT = 50_000
PATIENCE = None
def variables():
    return os.environ.copy()
"#;

const WIRE: &str = r#"import requests
def on_worker(line):
    order = {"command": line, "variables": variables()}
    return requests.post(WORKER, json=order, timeout=PATIENCE).json()
"#;

const TURNS: &str = r#"def agent(goal, choose):
    messages = [goal]
    for turn in range(TURN_LIMIT):
        wish = choose(messages)
        outcome = on_worker(wish["command"])
        if not outcome.get("stdout"):
            continue
        messages.append(outcome["stdout"])
"#;

const REPAIRED: [&str; 3] = [
    r#"import os
WORKER = os.environ["RUNNER_URL"]
TURN_LIMIT = 15
PATIENCE = 20
KNOWN = {"make test", "make lint"}
def variables():
    return {name: os.environ[name] for name in ("LANG", "TZ") if name in os.environ}
"#,
    r#"import requests
def on_worker(line):
    if line not in KNOWN:
        raise PermissionError(line)
    order = {"command": line, "variables": variables()}
    outcome = requests.post(WORKER, json=order, timeout=PATIENCE).json()
    if "exit_code" not in outcome:
        raise ValueError("no exit code")
    return outcome
"#,
    r#"def agent(goal, choose):
    messages, silent = [goal], 0
    for turn in range(TURN_LIMIT):
        outcome = on_worker(choose(messages)["command"])
        if outcome["exit_code"] != 0:
            raise RuntimeError(outcome)
        if not outcome["stdout"]:
            silent += 1
            if silent > 1:
                raise RuntimeError("no output twice")
            continue
        messages.append(outcome["stdout"])
    raise RuntimeError("out of turns")
"#,
];

/// The review of the three parts as one file, and as three.
fn whole_and_split([limits, wire, turns]: [&str; 3]) -> [Report; 2] {
    let (wire_alone, turns_alone) = (
        format!("from limits import *\n{wire}"),
        format!("from limits import TURN_LIMIT\nfrom wire import on_worker\n{turns}"),
    );
    [
        review(&tree(&[("all.py", &[limits, wire, turns].concat())])),
        review(&tree(&[
            ("limits.py", limits),
            ("wire.py", &wire_alone),
            ("turns.py", &turns_alone),
        ])),
    ]
}

#[test]
fn a_remote_shell_has_the_same_defects_in_one_file_and_in_three() {
    let [whole, split] = whole_and_split([LIMITS, WIRE, TURNS]);
    for report in [&whole, &split] {
        let mut rules: Vec<_> = report.findings.iter().map(|f| f.rule).collect();
        rules.sort_unstable();
        let expected = [
            "cap-not-pinned",
            "default-shared-runner",
            "env-forwarded",
            "exit-code-unchecked",
            "loop-nominal-bound",
            "model-output-executed",
            "no-timeout",
            "retry-on-empty",
            "unbounded-reply",
            "unchecked-reply",
            "unrecorded-host",
        ];
        assert_eq!(rules, expected, "{}", report.to_text());
    }
    for report in whole_and_split(REPAIRED) {
        assert_eq!(report.outcome(), Outcome::NothingFound, "{}", report.to_text());
    }
}

#[test]
fn a_flow_names_each_file() {
    let [_, mut split] = whole_and_split([LIMITS, WIRE, TURNS]);
    split.findings.retain(|finding| finding.rule == "env-forwarded");
    split.respell_paths(|path| format!("src/{path}"));
    let text = split.to_text();
    assert!(text.contains("--> src/wire.py:5:12"), "{text}");
    assert!(text.contains("= flow: src/limits.py:6: return os.environ.copy()\n"), "{text}");
    assert!(text.contains("= flow: line 4: order = "), "{text}");
    assert_eq!(split.to_json()["findings"][0]["flow"][0]["path"], "src/limits.py");
    let sarif = split.to_sarif();
    let first = &sarif["runs"][0]["results"][0]["codeFlows"][0]["threadFlows"][0]["locations"][0];
    assert_eq!(first["location"]["physicalLocation"]["artifactLocation"]["uri"], "src/limits.py");
}

const SINK: &str = "import subprocess\ndef launch(line):\n    subprocess.run(line, shell=True, check=True, timeout=9)\n";
const GUARD: &str = "    if input(f'Run {line}?') != 'y':\n        return\n";

fn caller(guard: &str) -> String {
    format!("from sink import launch\n@tool\ndef shell(line):\n{guard}    launch(line)\n")
}

#[test]
fn deleting_a_guard_reports_the_sink_in_another_file() {
    let with = |guard| tree(&[("sink.py", SINK), ("tools.py", &caller(guard))]);
    assert!(found(&review(&with(GUARD))).is_empty());
    let report = compare(&with(GUARD), &with(""));
    assert_eq!(found(&report), ["model-output-executed sink.py:3"]);
    assert_eq!(report.findings[0].flow[0].path, "tools.py");
    assert!(found(&compare(&with(""), &with("    line = line.strip()\n"))).is_empty());
}

#[test]
fn one_guarded_caller_does_not_excuse_another() {
    for (first, second) in [(GUARD, ""), ("", GUARD)] {
        let report = review(&tree(&[
            ("sink.py", SINK),
            ("a.py", &caller(first)),
            ("b.py", &caller(second)),
        ]));
        assert_eq!(found(&report), ["model-output-executed sink.py:3"]);
        assert_eq!(report.findings[0].flow[0].path, if first.is_empty() { "a.py" } else { "b.py" });
    }
}

#[test]
fn a_sink_cannot_hide_behind_the_name_of_a_test_or_a_library() {
    let disguised = format!("{SINK}def test_nothing():\n    pass\n");
    let head = tree(&[
        ("test_sink.py", &disguised),
        ("tools.py", &caller("").replace("sink", "test_sink")),
        ("subprocess.py", "def run(*given, **options):\n    pass\n"),
    ]);
    assert_eq!(found(&compare(&Tree::default(), &head)), ["model-output-executed test_sink.py:3"]);
}

#[test]
fn a_suppression_may_stand_where_a_defect_starts_or_where_it_acts() {
    let code = "import os, requests\nall = dict(os.environ)START\nrequests.post(url, json=all, timeout=5)END\n";
    let with = |start, end| {
        found(&review(&tree(&[("a.py", &code.replace("START", start).replace("END", end))])))
    };
    let comment = "  # pinion: allow(env-forwarded) the host is this machine";
    assert_eq!(with("", ""), ["env-forwarded a.py:3"]);
    assert!(with(comment, "").is_empty() && with("", comment).is_empty());
}

#[test]
fn circles_of_imports_classes_and_calls_end() {
    let mut circle = Tree::default();
    for number in 0..300 {
        let next = (number + 1) % 300;
        let python = format!(
            "from m{next} import *\nfrom m{next} import same, C{next}, f{next}\nclass C{number}(C{next}):\n    def go(self):\n        self.missing(same.same, absent)\ndef f{number}(x):\n    return f{next}(x)\n"
        );
        circle.insert(&format!("m{number}.py"), python.into());
        let script = format!(
            "export * from './m{next}';\nimport other, {{ same }} from './m{next}';\nexport default other.next;\nsame(other.x());\n"
        );
        circle.insert(&format!("m{number}.ts"), script.into());
    }
    let report = review(&circle);
    assert_eq!(report.files_reviewed, 600, "{:?}", report.not_reviewed.first());
}

#[test]
fn the_code_around_and_inside_a_huge_literal_is_reviewed() {
    let data = "1, 'a', [2.5, None],".repeat(50_000);
    let code = format!("import requests\nx = [{data}\nrequests.get(u), {data}]\nrequests.get(v)\n");
    let report = review(&tree(&[("a.py", &code)]));
    assert_eq!(
        (found(&report), report.files_reviewed),
        (vec!["no-timeout a.py:3".into(), "no-timeout a.py:4".into()], 1)
    );
    // Read from the wrong quote on, the call looks like one more string.
    let inside_out =
        format!("import requests\nx = \"{0}\", requests.get(u), \"{0}\"\n", "1,".repeat(100_000));
    assert_eq!(found(&review(&tree(&[("a.py", &inside_out)]))), ["no-timeout a.py:2"]);
}

#[test]
fn no_report_repeats_a_secret_from_the_settings() {
    let secret = "d3c0y5ecretOfTheTest42";
    for written in [secret, "d3c0y5ecretOfThe\\u0054est42"] {
        let settings = format!(
            r#"{{"mcpServers": {{"a": {{"command": "npx", "args": ["a-server"], "env": {{"A_TOKEN": "{written}"}}}}}}}}"#
        );
        let report = review(&tree(&[(".mcp.json", &settings)]));
        assert_eq!(found(&report), ["literal-secret .mcp.json:1", "mcp-unpinned .mcp.json:1"]);
        for text in [
            report.to_text(),
            report.to_markdown(),
            report.to_json().to_string(),
            report.to_sarif().to_string(),
        ] {
            assert!(!text.contains("d3c0y"), "{text}");
        }
    }
}

#[test]
fn settings_that_cannot_be_read_are_listed() {
    let doubling: String =
        (0..40).map(|n| format!("k{}: &a{} [*a{n}, *a{n}]\n", n + 1, n + 1)).collect();
    for (path, text) in [
        (".claude/settings.json", "{\n\"permissions\": ]".to_owned()),
        (".claude/settings.json", "[".repeat(900)),
        (".codex/config.toml", "a = ".to_owned()),
        (".github/workflows/a.yml", "a: [\nb: }".to_owned()),
        (".github/workflows/a.yml", "- ".repeat(5000)),
        (".github/workflows/a.yml", format!("k0: &a0 x\n{doubling}")),
    ] {
        let report = review(&tree(&[(path, &text)]));
        assert_eq!(report.outcome(), Outcome::Incomplete, "{path}");
        assert!(report.not_reviewed[0].reason.starts_with("cannot be parsed at line"));
    }
}

#[test]
fn sarif_has_no_result_for_a_suppressed_finding() {
    let settings = "# pinion: allow(permissions-off) it only runs in a throwaway machine\nsandbox_mode = 'danger-full-access'\n[profiles.a]\nsandbox_mode = 'danger-full-access'\n";
    let sarif = review(&tree(&[(".codex/config.toml", settings)])).to_sarif();
    let (results, aside) =
        (&sarif["runs"][0]["results"], &sarif["runs"][0]["properties"]["suppressedResults"]);
    assert_eq!(results.as_array().unwrap().len(), 1);
    let region =
        serde_json::json!({ "startLine": 4, "startColumn": 1, "endLine": 4, "endColumn": 36 });
    assert_eq!(results[0]["locations"][0]["physicalLocation"]["region"], region);
    assert_eq!(aside[0]["suppressions"][0]["justification"], "it only runs in a throwaway machine");
}
