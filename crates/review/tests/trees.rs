//! Suppressions, comparisons, limits and output.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

use std::fs;
use std::os::unix::fs::symlink;

use pinion_review::{Outcome, Report, Severity, Tree, compare, review};

const SLOW: &str = "import requests\ndef page(url):\n    return requests.get(url)\n";

fn tree(files: &[(&str, &str)]) -> Tree {
    let mut tree = Tree::default();
    files.iter().for_each(|(path, code)| tree.insert(path, code.as_bytes().to_vec()));
    tree
}

fn found(report: &Report) -> Vec<String> {
    report.findings.iter().map(|f| format!("{} {}:{}", f.rule, f.path, f.place.line)).collect()
}

fn since(old: &str, new: &str) -> Vec<String> {
    found(&compare(&tree(&[("a.py", old)]), &tree(&[("a.py", new)])))
}

fn commented(comment: &str) -> String {
    SLOW.replace("get(url)", &format!("get(url)  {comment}"))
}

#[test]
fn a_suppression_needs_a_rule_and_a_reason() {
    let above = SLOW
        .replace("    return", "    # pinion: allow(no-timeout) a watchdog ends it\n    return");
    for code in [commented("# pinion: allow(no-timeout) a watchdog ends it"), above] {
        let report = review(&tree(&[("a.py", &code)]));
        assert_eq!(report.outcome(), Outcome::NothingFound);
        assert_eq!(report.suppressed[0].reason, "a watchdog ends it");
    }
    for comment in ["allow(no-timeout)", "allow(no-timeout) --", "allow(*) all", "allow it"] {
        let report = review(&tree(&[("a.py", &commented(&format!("# pinion: {comment}")))]));
        assert_eq!(found(&report), ["no-timeout a.py:3", "bad-suppression a.py:3"], "{comment}");
    }
    for other in
        ["# pinion: allow(fail-open) another rule", ", '# pinion: allow(no-timeout) a string'"]
    {
        assert_eq!(found(&review(&tree(&[("a.py", &commented(other))]))), ["no-timeout a.py:3"]);
    }
}

#[test]
fn a_comparison_reports_only_what_is_new() {
    assert!(since(SLOW, &format!("# moved down\n\n{SLOW}")).is_empty());
    assert!(since(SLOW, &SLOW.replace("page", "renamed")).is_empty());
    let copied = format!("import requests\ndef other(url):\n    return requests.get(url)\n{SLOW}");
    assert_eq!(since(SLOW, &copied), ["no-timeout a.py:3"]);
    let base = tree(&[("a.py", SLOW)]);
    assert!(compare(&base, &tree(&[("b.py", SLOW)])).findings.is_empty());
    assert_eq!(
        found(&compare(&base, &tree(&[("a.py", SLOW), ("b.py", SLOW)]))),
        ["no-timeout b.py:3"]
    );
}

#[test]
fn a_new_suppression_is_a_finding() {
    let excused = commented("# pinion: allow(no-timeout) trust me");
    assert_eq!(since(SLOW, &excused), ["new-suppression a.py:3"]);
    assert!(since(&excused, &format!("\n{excused}")).is_empty());
    // An old comment cannot be reused for other code.
    assert_eq!(since(&excused, &excused.replace(".get", ".post")), ["no-timeout a.py:3"]);
}

#[test]
fn a_deleted_guard_is_a_finding() {
    let guard = "    if not is_allowed(url):\n        raise ValueError\n";
    let direct = format!("import httpx\n@tool\ndef page(url):\n{guard}    httpx.get(url)\n");
    assert_eq!(
        since(&direct, &direct.replace(guard, "")),
        ["guard-removed a.py:3", "model-url-fetched a.py:4"]
    );

    let elsewhere = format!("from web import load\ndef page(url):\n{guard}    load(url)\n");
    assert_eq!(since(&elsewhere, &elsewhere.replace(guard, "")), ["guard-removed a.py:2"]);
    assert!(since(&elsewhere, &elsewhere.replace("is_allowed", "is_safe_url")).is_empty());
    assert!(since(&elsewhere, "from web import load\n").is_empty());
}

#[test]
fn a_cap_is_pinned_by_a_test_that_names_it() {
    let agent =
        ("a.py", "MAX_TURNS = 8\nfor _ in range(MAX_TURNS):\n    client.messages.create()\n");
    let pinned = tree(&[agent, ("test_a.py", "def test_cap():\n    assert a.MAX_TURNS == 8\n")]);
    let report = review(&pinned);
    assert!(report.findings.is_empty());
    assert!(report.to_markdown().contains("| Yes, if test\\_a.py asserts it | No |"));
    assert_eq!(found(&compare(&pinned, &tree(&[agent]))), ["cap-not-pinned a.py:1"]);
}

#[test]
fn findings_in_tests_are_advisory_unless_they_are_new() {
    let tests = tree(&[("test_a.py", &SLOW.replace("page", "test_page"))]);
    assert_eq!(review(&tests).findings[0].severity, Severity::Advisory);
    assert_eq!(compare(&Tree::default(), &tests).outcome(), Outcome::Findings);
    assert_eq!(review(&tree(&[("test_a.py", SLOW)])).outcome(), Outcome::Findings);
}

#[test]
fn what_cannot_be_read_is_listed() {
    let deep =
        |open: &str, close: &str| format!("x={}1{}\n", open.repeat(5000), close.repeat(5000));
    let cases = [
        ("a.py", "def broken(:\n".to_owned(), "cannot be parsed at line 1"),
        ("a.py", deep("(", ")"), "nested more than 1000 levels"),
        ("a.ts", deep("[", "]"), "nested more than 1000 levels"),
        ("a.sh", deep("$(a ", ")"), "nested more than 1000 levels"),
        ("a.js", "a;".repeat(2 << 20), "larger than 2 MiB"),
        ("a.js", "[".repeat(1 << 20), "nested more than 1000 levels"),
        ("a.js", "fetch(u);".repeat(2000), "too tangled"),
    ];
    for (path, code, reason) in cases {
        let report = review(&tree(&[(path, &code)]));
        assert_eq!(report.outcome(), Outcome::Incomplete);
        assert!(report.not_reviewed[0].reason.starts_with(reason), "{:?}", report.not_reviewed);
    }
    let partly = review(&tree(&[("a.py", &format!("{SLOW}def broken(:\n"))]));
    assert_eq!((partly.findings.len(), partly.not_reviewed.len()), (1, 1));
}

#[test]
fn nesting_just_under_the_limit_is_reviewed() {
    let code = format!("import requests\n{}requests.get(u){}\n", "[".repeat(980), "]".repeat(980));
    assert_eq!(found(&review(&tree(&[("a.py", &code)]))), ["no-timeout a.py:2"]);
}

#[test]
fn valid_code_that_the_grammars_reject_is_reviewed() {
    let report = review(&tree(&[
        ("a.ts", "const m = await load<typeof import('m')>();\nexport type * from 'm';\n"),
        ("b.tsx", "const B = styled.b<{ on: () => void }>`a`;\nconst c = <B>this & that</B>;\n"),
        ("c.sh", "tools=\"${TOOLS:-Read,Bash(git add *)}\"\n"),
        ("d.js", "function f(x: number) {}\n"),
    ]));
    assert_eq!(report.files_reviewed, 4, "{:?}", report.not_reviewed);
}

#[test]
fn a_folder_cannot_hide_its_files() {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path().join("project");
    for folder in [".hidden", "node_modules"] {
        fs::create_dir_all(root.join(folder)).unwrap();
        fs::write(root.join(folder).join("a.py"), SLOW).unwrap();
    }
    fs::write(root.join(".gitignore"), "*\n").unwrap();
    fs::write(root.join("tool"), format!("#!/usr/bin/env python3\n{SLOW}")).unwrap();
    fs::write(root.join("return.py"), format!("# {}", ["note\r", SLOW].concat())).unwrap();
    fs::write(root.join("data.txt"), SLOW).unwrap();
    fs::write(scratch.path().join("outside.py"), SLOW).unwrap();
    symlink("data.txt", root.join("linked.py")).unwrap();
    symlink("../outside.py", root.join("out.py")).unwrap();
    symlink(".", root.join("cycle")).unwrap();

    let report = review(&Tree::open(&root, "").unwrap());
    let paths: Vec<_> = report.findings.iter().map(|f| f.path.as_str()).collect();
    assert_eq!(paths, [".hidden/a.py", "linked.py", "return.py", "tool"]);
    assert_eq!(report.not_reviewed[0].path, "out.py");
    assert_eq!(report.skipped[0].path, "node_modules");
}

#[test]
fn text_shows_the_place_the_flow_the_fix_and_the_test() {
    let code = "import httpx\nWAIT = None\nif True:\n    é = httpx.get(u, timeout=WAIT)\n";
    let expected = "\
warning[no-timeout]: the timeout of this request is switched off
 --> a.py:4:9
  |
4 | é = httpx.get(u, timeout=WAIT)
  |     ^^^^^^^^^^^^^^^^^^^^^^^^^^
  = flow: line 2: WAIT = None
  = fix: set a finite timeout, and treat running out of it as a failure
  = test: a peer that never answers ends in an error within the limit

1 finding in 1 file: 0 high, 1 medium, 0 advisory.
";
    assert_eq!(review(&tree(&[("a.py", code)])).to_text(), expected);
}

#[test]
fn text_from_the_tree_stays_text() {
    let report = review(&tree(&[("<b>|\u{1b}[2J\n é.py", &commented("# \u{1b}[2J\u{202e}"))]));
    for text in [report.to_text(), report.to_markdown()] {
        assert!(!text.contains(['\u{1b}', '\u{202e}']) && !text.contains("\n é"), "{text}");
    }
    assert!(report.to_markdown().contains("| \\<b\\>\\|"));
    let place = &report.to_sarif()["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "%3Cb%3E%7C%1B%5B2J%0A%20%C3%A9.py");
}

#[test]
fn no_findings_is_not_called_safe() {
    let report = review(&tree(&[("a.py", "x = 1\n")]));
    for text in [report.to_text(), report.to_markdown()] {
        assert!(text.contains("still needs reading") && !text.contains("safe"), "{text}");
    }
}
