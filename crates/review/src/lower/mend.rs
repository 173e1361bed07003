//! Valid code that the grammars reject. Each mend keeps every byte's position, and changes only
//! types or plain text, so the tree of the mended copy describes the original.

use crate::language::Language;

pub(super) fn mend(language: Language, source: &str, mut text: Vec<u8>) -> Vec<u8> {
    match language {
        Language::Python => {}
        Language::Shell => brackets_in_defaults(source, &mut text),
        _ => {
            import_types(source, &mut text);
            tagged_generics(source, &mut text);
            ampersands(&mut text);
            for (at, _) in source.match_indices("export type *") {
                fill(&mut text, at + "export ".len(), at + "export type".len(), b' ');
            }
        }
    }
    text
}

fn fill(text: &mut [u8], from: usize, to: usize, byte: u8) {
    let old = text.get_mut(from..to).into_iter().flatten();
    old.filter(|old| **old != b'\n').for_each(|old| *old = byte);
}

/// `typeof import("x")` and `import("x").Type` become plain type names.
fn import_types(source: &str, text: &mut [u8]) {
    for (at, _) in source.match_indices("import(") {
        let (before, rest) = source.split_at(at);
        let Some(close) = rest.bytes().take(200).position(|byte| byte == b')') else { continue };
        let member = matches!(rest.as_bytes().get(close + 1..close + 3), Some([b'.', b'A'..=b'Z']));
        if member || before.ends_with("typeof ") {
            fill(text, at + "import".len(), at + close + 1, b' ');
            fill(text, at, at + 1, b'I');
        }
    }
}

/// The type argument of a tagged template, as in ``styled.div<{ on: boolean }>`...` ``.
fn tagged_generics(source: &str, text: &mut [u8]) {
    for (end, _) in source.match_indices(">`") {
        let mut depth = 0;
        let opens = |at: &usize| {
            match source.as_bytes().get(at.saturating_sub(1)..=*at) {
                Some([b'=', b'>']) => {}
                Some([_, b'>']) => depth += 1,
                Some([_, b'<']) => depth -= 1,
                _ => {}
            }
            depth == 0
        };
        let Some(start) = (end.saturating_sub(1000)..=end).rev().find(opens) else { continue };
        let (tag, inside) =
            (source.get(..start).unwrap_or(""), source.get(start..end).unwrap_or("`"));
        if tag.ends_with(|c: char| c.is_alphanumeric() || c == ')')
            && !inside.contains(['`', '$', '/'])
        {
            fill(text, start, end + 1, b' ');
        }
    }
}

/// A bare `&` in JSX. Wherever else one may stand, `|` parses alike.
fn ampersands(text: &mut [u8]) {
    for at in 1..text.len() {
        if let Some([before, sign @ b'&', after]) = text.get_mut(at - 1..at + 2)
            && *before != b'&'
            && *after != b'&'
        {
            *sign = b'|';
        }
    }
}

/// Brackets in the plain text of `${name:-text}`.
fn brackets_in_defaults(source: &str, text: &mut [u8]) {
    for (at, _) in source.match_indices("${") {
        let inside = text.get_mut(at + 2..).unwrap_or_default();
        let Some(end) = inside.iter().take(1000).position(|byte| *byte == b'}') else { continue };
        let inside = inside.get_mut(..end).unwrap_or_default();
        if !inside.windows(2).any(|pair| matches!(pair, b"$(" | b"<(" | b">(")) {
            inside.iter_mut().filter(|byte| b"()|;".contains(byte)).for_each(|byte| *byte = b'_');
        }
    }
}
