//! However a server decodes a path that a rule covers, it stays below the rule's start.
#![no_main]

use percent_encoding::percent_decode_str;
use pinion_gate::plan::{RequestPath, RequestRule};

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some((written, raw)) = text.split_once('\n') else { return };
    let (Ok(rule), Some(path)) = (RequestRule::try_from(written.to_owned()), RequestPath::parse(raw))
    else {
        return;
    };
    let [method, pattern] = written.split_whitespace().collect::<Vec<_>>()[..] else { panic!() };
    assert!(!rule.covers("TRACE", &path));
    if rule.covers(method, &path) {
        let pattern = decoded(pattern);
        let start = pattern.split('*').next().unwrap().trim_end_matches('/');
        assert!(decoded(raw).starts_with(start));
        let read = decoded(&decoded(raw));
        assert!(read.split(['/', '\\']).all(|part| part.split(';').next() != Some("..")));
    }
});
