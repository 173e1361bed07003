//! No file that a patch names goes unjudged, and nothing rides along with a patch's heredoc.
#![no_main]

use pinion_clients::patch::{in_heredoc, touches};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(found) = touches(text) {
        for header in ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "]
        {
            for path in text.lines().filter_map(|line| line.trim().strip_prefix(header)) {
                assert!(found.iter().any(|touch| touch.path == path), "{path:?}");
            }
        }
    }
    if let Some(body) = in_heredoc(text) {
        let lines: Vec<&str> = text.trim_matches([' ', '\n']).split('\n').collect();
        let [first, inside @ .., end] = &lines[..] else { panic!("{lines:?}") };
        let opening = first.replace(' ', "").replace('"', "'");
        assert_eq!(opening, format!("apply_patch<<'{end}'"));
        assert!(inside.join("\n") == body && !inside.contains(end));
    }
});
