//! Long literals of plain data, which hold nothing to review and cost the parser most memory.

use crate::language::Language;

const LONG: usize = 4096;

/// Turns the middle of each long run of numbers, plain strings and brackets into spaces.
///
/// This does not know where the file's strings begin. So a string counts as plain only if,
/// read as code, it could neither call nor assign anything, nor open a string or a comment.
pub(super) fn blank_long_literals(language: Language, text: &mut [u8]) {
    // For each open bracket, the first and the latest comma directly inside it.
    let mut levels: Vec<Option<(usize, usize)>> = vec![None];
    let mut at = if language == Language::Shell { text.len() } else { 0 };
    while let Some(&byte) = text.get(at) {
        let plain = plain_length(text, at);
        match byte {
            b',' => {
                levels.last_mut().into_iter().for_each(|run| run.get_or_insert((at, at)).1 = at)
            }
            b'[' | b'{' | b'(' if opens_value(text, at) => levels.push(None),
            b']' | b'}' | b')' if levels.len() > 1 => blank(text, levels.pop().flatten()),
            _ if plain > 0 => {}
            _ => {
                levels.drain(..).for_each(|run| blank(text, run));
                levels.push(None);
            }
        }
        at += plain.max(1);
    }
    levels.into_iter().for_each(|run| blank(text, run));
}

fn blank(text: &mut [u8], run: Option<(usize, usize)>) {
    let long = run.filter(|(first, last)| last - first > LONG);
    let middle =
        long.and_then(|(first, last)| text.get_mut(first + 1..=last)).into_iter().flatten();
    middle.filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
}

/// Whether a bracket starts a value, rather than calling or indexing the one before it.
fn opens_value(text: &[u8], at: usize) -> bool {
    let before = text.get(..at).unwrap_or_default().trim_ascii_end();
    before.last().is_some_and(|byte| b",:[{(".contains(byte))
}

/// The length of the number, constant, plain string or space that starts here, or 0.
fn plain_length(text: &[u8], at: usize) -> usize {
    let rest = text.get(at..).unwrap_or_default();
    let word =
        || rest.iter().take_while(|b| b.is_ascii_alphanumeric() || b"._".contains(b)).count();
    match rest {
        [b' ' | b'\t' | b'\n' | b':' | b'-', ..] => 1,
        [b'0'..=b'9', ..] => word(),
        [quote @ (b'"' | b'\''), inside @ ..] => {
            let length = inside.iter().take_while(|b| !b"\"'`\\\n(=;{}#/<".contains(b)).count();
            let closed = inside.get(length) == Some(quote) && inside.get(length + 1) != Some(quote);
            if closed && opens_value(text, at) { length + 2 } else { 0 }
        }
        _ => ["true", "false", "null", "True", "False", "None"]
            .iter()
            .find(|name| rest.starts_with(name.as_bytes()))
            .map_or(0, |name| name.len()),
    }
}
