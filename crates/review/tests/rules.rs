//! Each rule against its examples. An examples file has sections headed `=== flawed NAME` or
//! `=== sound NAME`. In a section, `--- NAME` starts another file, and `\u{200b}` is that character.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

use pinion_review::{RULES, Report, Tree, review};

macro_rules! examples {
    ($($rule:literal)*) => { [$(($rule, include_str!(concat!("examples/", $rule, ".txt")))),*] };
}

const EXAMPLES: [(&str, &str); 26] = examples!(
    "no-timeout" "env-forwarded" "loop-unbounded" "loop-nominal-bound" "retry-on-empty"
    "exit-code-unchecked" "default-shared-runner" "model-url-fetched" "redirects-followed"
    "substring-host-check" "failed-fetch-empty" "prompt-in-repo" "model-output-executed"
    "cwd-import-shadow" "fail-open" "unchecked-reply" "unbounded-reply" "unrecorded-host"
    "first-word-allowlist" "cap-not-pinned" "secret-in-reply" "permissions-off" "literal-secret"
    "invisible-text" "outsider-prompt" "mcp-unpinned"
);

/// (rule, flawed, file name, code)
fn cases() -> impl Iterator<Item = (&'static str, bool, &'static str, &'static str)> {
    EXAMPLES.into_iter().flat_map(|(rule, text)| {
        text.strip_prefix("=== ").unwrap().split("\n=== ").map(move |section| {
            let (heading, code) = section.split_once('\n').unwrap();
            let (verdict, name) = heading.split_once(' ').unwrap();
            assert!(matches!(verdict, "flawed" | "sound"), "{heading}");
            (rule, verdict == "flawed", name, code)
        })
    })
}

fn review_of(name: &str, code: &str) -> Report {
    let mut tree = Tree::default();
    for file in format!("{name}\n{}", unescaped(code)).split("\n--- ") {
        let (name, code) = file.split_once('\n').unwrap();
        tree.insert(name.trim(), format!("{}\n", code.trim_end()).into());
    }
    review(&tree)
}

fn unescaped(code: &str) -> String {
    let mut parts = code.split("\\u{");
    let start = parts.next().unwrap().to_owned();
    parts.map(|part| part.split_once('}').unwrap()).fold(start, |text, (number, rest)| {
        format!("{text}{}{rest}", char::from_u32(u32::from_str_radix(number, 16).unwrap()).unwrap())
    })
}

#[test]
fn flawed_examples_are_found_and_sound_ones_are_not() {
    let wrong = cases().filter_map(|(rule, flawed, name, code)| {
        let report = review_of(name, code);
        let right = report.files_reviewed == 1 + code.matches("\n--- ").count()
            && report.findings.iter().any(|f| f.rule == rule) == flawed;
        (!right).then(|| format!("{rule}: {name} (flawed: {flawed}) {:?}", report.not_reviewed))
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_bom_and_crlf_change_nothing() {
    for (_, _, name, code) in cases() {
        let saved = format!("\u{feff}{}", code.replace('\n', "\r\n"));
        assert_eq!(review_of(name, &saved).to_json(), review_of(name, code).to_json(), "{name}");
    }
}

#[test]
fn no_cut_of_an_example_breaks_the_review() {
    let mut tree = Tree::default();
    let mut count = 0;
    for (rule, _, name, code) in cases() {
        for cut in (1..code.len()).step_by(23) {
            let (start, end) = code.split_at(cut);
            tree.insert(&format!("{rule}/{cut}/a-{count}/{name}"), start.into());
            tree.insert(&format!("{rule}/{cut}/b-{count}/{name}"), format!("{end}é{start}").into());
            count += 2;
        }
    }
    let report = review(&tree);
    assert_eq!(report.files_reviewed + report.not_reviewed.len(), count);
    assert!(report.not_reviewed.iter().all(|file| file.reason.starts_with("cannot be parsed")));
}

#[test]
fn every_rule_has_examples_and_a_docs_entry() {
    let docs = include_str!("../../../docs/review.md");
    for rule in RULES {
        assert!(docs.contains(&format!("| `{}` |", rule.id)), "{} has no docs entry", rule.id);
        // These need comments or two trees, and are tested in `trees.rs`.
        if !rule.id.ends_with("-suppression") && rule.id != "guard-removed" {
            for wanted in [true, false] {
                assert!(
                    cases().any(|(id, flawed, ..)| id == rule.id && flawed == wanted),
                    "{}",
                    rule.id
                );
            }
        }
    }
}
