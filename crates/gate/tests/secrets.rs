//! Masking and detecting secrets. Every secret here is a decoy.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use pinion_gate::secrets::{Detector, Fingerprints, Masker, env_values};

const SECRET: &str = "decoy>>>???value~~~4711";

fn masker() -> Masker {
    Masker::new([SECRET.into(), "4711-and-more".into(), "first line\nsecond".into()])
}

fn token() -> String {
    format!("ghp_{}", "a1B2".repeat(9))
}

fn key(between: &str) -> String {
    let line = "QUJD0123".repeat(8);
    let mark = |word| format!("-----{word} RSA PRIVATE KEY-----");
    [&mark("BEGIN"), &line, &line, "QUI=", &mark("END")].join(between)
}

/// Masks `text` whole, and checks that every way of cutting it gives the same.
fn masked(text: &str) -> String {
    let masker = masker();
    let whole = masker.mask_str(text).into_owned();
    for size in 1..=text.len() {
        let (mut stream, mut out) = (masker.stream(), Vec::new());
        text.as_bytes().chunks(size).for_each(|chunk| stream.push(chunk, &mut out));
        stream.finish(&mut out);
        assert_eq!(String::from_utf8(out).unwrap(), whole, "in reads of {size}");
    }
    whole
}

fn encodings() -> Vec<String> {
    let mut all = Vec::new();
    for engine in [STANDARD, URL_SAFE] {
        for lead in 40..58 {
            let encoded = engine.encode(format!("{}{SECRET}\n", " ".repeat(lead)));
            let (head, tail) = encoded.split_at(76);
            all.extend(["", "\n", "\r\n"].map(|wrap| format!("{head}{wrap}{tail}")));
        }
    }
    all
}

#[test]
fn values_are_masked_even_where_they_overlap() {
    assert_eq!(masked(&format!("{SECRET} é {SECRET}")), "[masked] é [masked]");
    assert_eq!(masked(&format!("<{SECRET}-and-more>")), "<[masked]>");
    assert_eq!(masked("first line\r\nsecond!"), "[masked]!");
    assert_eq!(masked("?t=decoy%3E%3E%3E%3F%3F%3Fvalue~~~4711"), "?t=[masked]");
    assert_eq!(masked("decoy>>> only"), "decoy>>> only");
}

#[test]
fn base64_is_masked_at_every_alignment_and_wrap() {
    for encoded in encodings() {
        let out = masked(&encoded);
        assert!(out.contains("[masked]") && out.len() + 20 < encoded.len(), "{out}");
    }
}

#[test]
fn shapes_are_masked_and_lookalikes_are_not() {
    assert_eq!(masked(&format!("\x1b[31m{} ok", token())), "\x1b[31mghp_[masked] ok");
    assert_eq!(masked(&format!("id=AKIA{}", "AB12".repeat(4))), "id=AKIA[masked]");
    assert_eq!(masked(&key("\n")).lines().nth(1), Some("[masked]"));
    for text in [key("\r\n"), key("\\n"), key("\n  12\t"), key("\n")[..120].to_owned()] {
        assert!(!masked(&text).contains("QU"), "{text}");
    }
    for text in [
        "task-0123456789abcdef0123456789abcdef01",
        "sk-learn-is-a-library-with-version-1-of-many",
        "npm_config_registry npm_package_dependencies_typescript_eslint",
        "ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
        "[\"-----BEGIN PRIVATE KEY-----\", \"-----END PRIVATE KEY-----\"]",
    ] {
        assert_eq!(masked(text), text);
    }
}

#[test]
fn a_prompt_shows_at_once_and_little_is_ever_held() {
    for prompt in ["Password: ", "$ ", "ok? [y/n]", "$ g", "$ sk-"] {
        let mut out = Vec::new();
        masker().stream().push(prompt.as_bytes(), &mut out);
        assert_eq!(out, prompt.as_bytes());
    }
    let (mut stream, mut out) = (masker().stream(), Vec::new());
    stream.push(&key("\n").as_bytes()[..40], &mut out);
    stream.push(&[b'A'; 100_000], &mut out);
    assert!(out.len() > 80_000);
}

#[test]
fn settings_are_not_secrets() {
    let file = "\u{feff}# note\r\nDEBUG=true\r\nPORT=3000\nHOST=localhost\nNODE_ENV=development\n\
        export API_KEY = 'abc def' # why\nURL=http://localhost:3000/api\nDB_NAME=billing_test\n\
        DB=postgres://app:hunter22@db/app\nOTHER=zq81-decoy # note\nPEM=\"one\r\ntwo\"\nEMPTY=\n\
        MY_SECRET=\"one\r\ntwo\"\npassword: c2VjcmV0cw==\n";
    let values = env_values(file.as_bytes());
    let values: Vec<_> = values.iter().map(|v| str::from_utf8(v).unwrap()).collect();
    let url = "postgres://app:hunter22@db/app";
    assert_eq!(values, ["abc def", "c2VjcmV0cw==", "hunter22", "one\ntwo", url, "zq81-decoy"]);
}

#[test]
fn fingerprints_recognise_a_value_that_they_do_not_hold() {
    let mut prints = Fingerprints::default();
    prints.add(SECRET, b"salt");
    let stored = serde_json::to_string(&prints).unwrap();
    assert!(!stored.contains("decoy"));
    let later = stored.replace("\"version\":1", "\"version\":2");
    assert!(serde_json::from_str::<Fingerprints>(&later).is_err());
    let detector = Detector::new(serde_json::from_str(&stored).unwrap());
    for text in encodings().into_iter().chain([format!("x{SECRET}"), token(), key("\n")]) {
        assert!(detector.found_in(text.as_bytes()), "{text}");
        assert!(detector.newly_in(b"old", text.as_bytes()));
        assert!(!detector.newly_in(text.as_bytes(), format!("new\n{text}").as_bytes()));
    }
    assert!(!detector.found_in(b"decoy>>>???value~~~4712"));
    assert!(!Detector::default().found_in(SECRET.as_bytes()));
}
