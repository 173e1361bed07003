//! The one way from text to the screen. Nothing that passes it can move the cursor or be invisible.

use pinion_gate::secrets::Detector;
use pinion_gate::text::misleads;
use ratatui_core::buffer::Buffer;
use ratatui_core::layout::Rect;
use ratatui_core::style::Style;
use ratatui_core::text::Span;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// More marks on one letter would be drawn over the rows above and below.
const MOST_MARKS: usize = 2;

/// One row of the screen.
pub type Row = Vec<Span<'static>>;

pub fn span(text: impl Into<String>, style: Style) -> Span<'static> {
    Span::styled(text.into(), style)
}

/// Spells out each character that controls the terminal or would leave no trace.
pub fn visible(text: &str) -> String {
    let (mut out, mut base, mut marks) = (String::with_capacity(text.len()), None, 0);
    for letter in text.chars() {
        let is_mark = letter.width() == Some(0);
        let fits = |base: char| !base.is_ascii() || ('\u{300}'..='\u{36f}').contains(&letter);
        let is_stray = is_mark && (marks == MOST_MARKS || !base.is_some_and(fits));
        if misleads(letter) || is_blank(letter) || is_stray {
            out.extend(letter.escape_default());
            base = None;
        } else {
            out.push(letter);
            (base, marks) = if is_mark { (base, marks + 1) } else { (Some(letter), 0) };
        }
    }
    out
}

/// Joiners, fillers and selectors, which draw nothing even on a letter.
fn is_blank(letter: char) -> bool {
    matches!(letter, '\u{ad}' | '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{180b}'..='\u{180f}'
        | '\u{200c}' | '\u{200d}' | '\u{206a}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0e}'
        | '\u{ffa0}' | '\u{e0100}'..='\u{e01ef}')
}

/// The log masks what was known when a line was written. This also masks what was learnt since.
pub fn masked(detector: &Detector, text: &str) -> String {
    match detector.found_in(text.as_bytes()) {
        true => detector.masker_for(text.as_bytes()).mask_str(text).into(),
        false => text.into(),
    }
}

/// Exactly `width` columns: padded, or cut with an ellipsis.
pub fn fit(text: &str, width: usize) -> String {
    let mut text = visible(&text[..text.floor_char_boundary(16 * width + 16)]);
    if text.width() > width {
        let mut used = 0;
        let fits = |letter: &char| {
            used += letter.width().unwrap_or(0);
            used < width
        };
        text = text.chars().take_while(fits).chain(['…']).take(4 * width).collect();
    }
    let padding = " ".repeat(width.saturating_sub(text.width()));
    text + &padding
}

/// Like [`fit`], but keeps the end, as for a path.
pub fn fit_end(text: &str, width: usize) -> String {
    let (text, mut used) = (visible(text), 0);
    let is_over = |letter: char| {
        used += letter.width().unwrap_or(0);
        used >= width
    };
    match text.rsplit_once(is_over).filter(|_| text.width() > width) {
        Some((_, end)) => fit(&format!("…{end}"), width),
        None => fit(&text, width),
    }
}

/// Draws `row` in the line `y` of `area`, and nothing outside it.
pub fn put(screen: &mut Buffer, area: Rect, y: usize, row: &[Span<'_>]) {
    let Some(line) = area.intersection(screen.area).rows().nth(y) else { return };
    let mut x = line.x;
    for span in row {
        let room = usize::from(line.right().saturating_sub(x));
        x = screen.set_stringn(x, line.y, visible(&span.content), room, span.style).0;
    }
}

pub fn width(row: &[Span<'_>]) -> usize {
    row.iter().map(Span::width).sum()
}

/// A search minds case only if it has a capital.
pub fn matches(text: &str, wanted: &str) -> bool {
    text.contains(wanted) || text.to_lowercase().contains(wanted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_would_not_show_is_spelled_out_and_ordinary_text_is_not() {
        for text in ["é e\u{301} 日本語 हिन्दी ✔\u{fe0f} 🙂", ""] {
            assert_eq!(visible(text), text);
        }
        assert_eq!(
            visible("\x1b[H\u{202e}a\u{200d}\u{3164}"),
            r"\u{1b}[H\u{202e}a\u{200d}\u{3164}"
        );
        assert_eq!(visible("\u{301}a\u{301}\u{301}\u{301}"), "\\u{301}a\u{301}\u{301}\\u{301}");
    }

    #[test]
    fn a_column_has_its_width_whatever_it_holds() {
        for text in ["", "short", "日本語日本語日本語", "a\u{301}\n\x1b🙂🙂🙂 and more"]
        {
            for width in 0..20 {
                assert_eq!([fit(text, width).width(), fit_end(text, width).width()], [width; 2]);
            }
        }
        assert_eq!([fit("abcdef", 4), fit_end("abcdef", 4)], ["abc…", "…def"]);
    }
}
