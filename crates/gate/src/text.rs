//! Text for a person to read, and making untrusted text safe to show.

use std::fmt::Write;

const STAND_IN_START: &str = "pinion-";
const STAND_IN_END: &str = "-stand-in";

/// Escapes control and bidirectional characters, line breaks included, so the text stays one line.
pub fn escape_line(text: &str) -> String {
    escape(text, |_| false)
}

/// Like [`escape_line`], but keeps line feeds and tabs.
pub fn escape_block(text: &str) -> String {
    escape(text, |c| matches!(c, '\n' | '\t'))
}

/// Like [`escape_line`] for bytes that need not be UTF-8, such as a file's name.
pub fn escape_bytes(bytes: &[u8]) -> String {
    let mut out = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        out.push_str(&escape_line(chunk.valid()));
        for byte in chunk.invalid() {
            let _ = write!(out, "\\x{byte:02x}");
        }
    }
    out
}

fn escape(text: &str, keep: impl Fn(char) -> bool) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if keep(c) || !misleads(c) {
            out.push(c);
        } else {
            out.extend(c.escape_default());
        }
    }
    out
}

/// Whether the character can move the cursor, reorder text or be invisible.
pub fn misleads(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{061c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// `1 file`, `2 files`.
pub fn plural(number: usize, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}

/// Whether text that starts with ASCII was saved as UTF-16, with its mark or without.
pub fn is_utf16(bytes: &[u8]) -> bool {
    has_utf16_mark(bytes)
        || matches!(bytes, [1..=255, 0, 1..=255, 0, ..] | [0, 1..=255, 0, 1..=255, ..])
}

/// Stray bytes that only begin like the mark are one bad call, and the next is still served.
pub fn has_utf16_mark(bytes: &[u8]) -> bool {
    matches!(bytes, [0xff, 0xfe, 1..=255, 0, ..] | [0xfe, 0xff, 0, 1..=255, ..])
}

/// Why a line of JSON could not be read. Only the caller knows the line's number.
pub fn json_fault(line: &[u8], error: &serde_json::Error) -> String {
    match std::str::from_utf8(line) {
        Ok(_) => error.to_string().replace(" at line 1 column ", " at column "),
        Err(_) => "it is not UTF-8; save it as UTF-8".into(),
    }
}

/// What commands get in place of a variable's secret value.
pub(crate) fn stand_in(variable: &str) -> String {
    format!("{STAND_IN_START}{variable}{STAND_IN_END}")
}

/// All in `text` that has the form of a stand-in, without its padding.
pub fn stand_ins(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    (0..text.len()).filter_map(move |at| {
        let rest = text[at..].strip_prefix(STAND_IN_START.as_bytes())?;
        let name = rest.iter().take_while(|&&it| it.is_ascii_alphanumeric() || it == b'_').count();
        let after = rest[name..].strip_prefix(STAND_IN_END.as_bytes())?;
        Some(&text[at..text.len() - after.len()])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_and_direction_marks_become_visible() {
        assert_eq!(escape_line("é\x1b[2J\u{202e}\n"), "é\\u{1b}[2J\\u{202e}\\n");
        assert_eq!(escape_block("a\n\tb\r"), "a\n\tb\\r");
        assert_eq!(escape_bytes(b"a\xff\n"), "a\\xff\\n");
    }
}
