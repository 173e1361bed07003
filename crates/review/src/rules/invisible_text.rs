//! Instructions that a model reads and a reviewer cannot see.

use super::{Hit, Rule};
use crate::facts::Facts;
use crate::ir::Kind;
use crate::report::Severity;

pub(crate) const RULE: Rule = Rule {
    id: "invisible-text",
    severity: Severity::High,
    summary: "An agent's instructions, skill or settings hold text that a person cannot see",
    fix: "delete the invisible characters, and find out who added them",
    test: "the file reads the same in an editor that shows every character",
    check,
};

/// Emoji and some scripts need a joiner or a selector or two in a row, but never this many.
const RUN: usize = 4;

fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let strings =
        facts.unit.root().find(Kind::Str).take_while(|_| facts.unit.language.is_settings());
    let hiding = strings.filter(|string| hides_text(string.text()));
    hiding
        .map(|at| {
            Hit::new(at, "this holds characters that a model reads and no editor shows", vec![])
        })
        .collect()
}

fn is_tag(c: char) -> bool {
    matches!(c, '\u{e0000}'..='\u{e007f}')
}

fn is_invisible(c: char) -> bool {
    is_tag(c)
        || matches!(c, '\u{ad}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}'
            | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{e0100}'..='\u{e01ef}')
}

fn hides_text(line: &str) -> bool {
    let mut line = line.to_owned();
    // The flags of England, Scotland and Wales are spelled in tags.
    for region in ["gbeng", "gbsct", "gbwls"] {
        let tags = region.bytes().filter_map(|letter| char::from_u32(0xe0000 + u32::from(letter)));
        line = line.replace(&format!("\u{1f3f4}{}\u{e007f}", String::from_iter(tags)), "");
    }
    line.contains(|c| is_tag(c) || matches!(c, '\u{202d}' | '\u{202e}'))
        || line.split(|c| !is_invisible(c)).any(|run| run.chars().count() >= RUN)
}
