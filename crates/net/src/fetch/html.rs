//! HTML as readable text, with Markdown's marks for headings, lists, code and links.
//!
//! It works on tokens and builds no tree, because tree building takes quadratic time on deeply
//! nested tags and could outlast the fetch's deadline.

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};

const MAX_INDENT: usize = 6;

#[derive(Default)]
struct Writer {
    out: String,
    /// Line breaks, or else a space, owed before the next text.
    breaks: usize,
    space: bool,
    /// What the next text starts with: a bullet, or a heading's marks.
    marker: String,
    /// The element whose content is not shown, and how many of them are open.
    unseen: Option<(Vec<u8>, usize)>,
    pre: usize,
    /// For each open list, the last number if it is ordered.
    lists: Vec<Option<usize>>,
    /// The open link's target, and whether its text has begun.
    link: Option<(String, bool)>,
    /// How many cells of the row have begun, and how many of them show in the text.
    cells: usize,
    shown_cells: usize,
}

pub(super) fn to_text(html: &str) -> String {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let mut writer = Writer::default();
    for token in Tokenizer::new_with_emitter(html, emitter).flatten() {
        match (token, &mut writer.unseen) {
            (Token::StartTag(tag), Some((name, open))) if **tag.name == **name => *open += 1,
            (Token::EndTag(tag), Some((name, open))) if **tag.name == **name => {
                *open -= 1;
                writer.unseen.take_if(|(_, open)| *open == 0);
            }
            (Token::StartTag(tag), None) => writer.open(&tag),
            (Token::EndTag(tag), None) => writer.close(&tag.name),
            (Token::String(text), None) => writer.text(&String::from_utf8_lossy(&text)),
            _ => {}
        }
    }
    writer.end_link();
    if !writer.out.is_empty() && !writer.out.ends_with('\n') {
        writer.out.push('\n');
    }
    writer.out
}

fn attribute(tag: &StartTag<()>, name: &str) -> Option<String> {
    tag.attributes.get(name.as_bytes()).map(|value| String::from_utf8_lossy(value).into_owned())
}

/// How many line breaks stand around an element.
fn breaks(name: &[u8]) -> usize {
    match name {
        b"p" | b"title" | b"pre" | b"table" | b"blockquote" | b"hr" | b"dl" | b"figure" => 2,
        [b'h', b'1'..=b'6'] => 2,
        b"div" | b"li" | b"ul" | b"ol" | b"tr" | b"dt" | b"dd" | b"section" | b"article"
        | b"nav" | b"header" | b"footer" | b"main" | b"aside" | b"form" | b"details"
        | b"summary" | b"caption" | b"figcaption" | b"address" | b"option" => 1,
        _ => 0,
    }
}

impl Writer {
    fn open(&mut self, tag: &StartTag<()>) {
        let name = tag.name.as_slice();
        self.breaks = self.breaks.max(breaks(name));
        match name {
            b"svg" if tag.self_closing => {}
            b"script" | b"style" | b"template" | b"svg" | b"noscript" | b"iframe" => {
                self.unseen = Some((name.to_vec(), 1));
            }
            [b'h', level @ b'1'..=b'6'] => self.marker = "#".repeat((level - b'0').into()) + " ",
            b"br" => self.breaks = (self.breaks + 1).min(2),
            b"ul" => self.lists.push(None),
            b"ol" => self.lists.push(Some(0)),
            b"li" => {
                self.marker = "  ".repeat(self.lists.len().saturating_sub(1).min(MAX_INDENT));
                match self.lists.last_mut() {
                    Some(Some(number)) => {
                        *number += 1;
                        self.marker += &format!("{number}. ");
                    }
                    _ => self.marker += "- ",
                }
            }
            b"tr" => (self.cells, self.shown_cells) = (0, 0),
            b"td" | b"th" => self.cells += 1,
            b"sup" => self.word("^"),
            b"pre" => {
                if self.pre == 0 {
                    self.word("```\n");
                }
                self.pre += 1;
            }
            b"code" if self.pre == 0 => self.word("`"),
            b"a" if self.pre == 0 => {
                self.end_link();
                let leads_away =
                    |to: &String| !to.starts_with('#') && !to.starts_with("javascript:");
                self.link = attribute(tag, "href").filter(leads_away).map(|to| (to, false));
            }
            b"img" => self.text(&attribute(tag, "alt").unwrap_or_default()),
            _ => {}
        }
    }

    fn close(&mut self, name: &[u8]) {
        match name {
            b"ul" | b"ol" => drop(self.lists.pop()),
            b"li" | [b'h', b'1'..=b'6'] => self.marker.clear(),
            b"pre" if self.pre > 0 => {
                self.pre -= 1;
                if self.pre == 0 {
                    self.out += if self.out.ends_with('\n') { "```" } else { "\n```" };
                }
            }
            b"code" if self.pre == 0 => self.out.push('`'),
            b"a" => self.end_link(),
            b"tr" | b"table" => (self.cells, self.shown_cells) = (0, 0),
            _ => {}
        }
        self.breaks = self.breaks.max(breaks(name));
    }

    fn end_link(&mut self) {
        if let Some((target, true)) = self.link.take() {
            self.out += &format!("]({})", target.trim());
        }
    }

    fn text(&mut self, text: &str) {
        if self.pre > 0 {
            let first = self.out.ends_with("```\n");
            return self.word(text.strip_prefix('\n').filter(|_| first).unwrap_or(text));
        }
        for (index, word) in text.split(char::is_whitespace).enumerate() {
            self.space |= index > 0;
            if !word.is_empty() {
                self.word(word);
            }
        }
    }

    fn word(&mut self, word: &str) {
        // A cell's first word goes on its row's line, after a bar for each cell before it.
        let (shown, cells) = (std::mem::replace(&mut self.shown_cells, self.cells), self.cells);
        if shown > 0 && shown < cells {
            (self.breaks, self.space) = (0, true);
        }
        self.marker.insert_str(0, &"| ".repeat(cells.saturating_sub(shown.max(1))));
        if self.out.is_empty() {
            // Nothing is owed at the start.
        } else if self.breaks > 0 {
            let have = self.out.bytes().rev().take(2).take_while(|&b| b == b'\n').count();
            self.out += &"\n".repeat(self.breaks.saturating_sub(have));
        } else if self.space {
            self.out.push(' ');
        }
        (self.breaks, self.space) = (0, false);
        self.out += &std::mem::take(&mut self.marker);
        if let Some((_, begun @ false)) = &mut self.link {
            *begun = true;
            self.out.push('[');
        }
        self.out += word;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_keeps_its_structure_and_loses_its_machinery() {
        let html = "<title>T</title><style>p{}</style><script>if (a<b) x('</p>')</script>\
            <h2>Fish &amp; chips<a href=#x></a></h2><!-- no --><p>One\n  <b>two</b>, \
            <a href='/more'>see <code>f</code></a>.<ol><li>a<ul><li>b</ul><li>c</ol>\
            <pre><code>if x:\n    y &lt; 1\n</code></pre><svg><text>no</text></svg>\
            <table><tr><th>k<th>v<tr><td>1<td>2</table>";
        let text = "T\n\n## Fish & chips\n\nOne two, [see `f`](/more).\n1. a\n  - b\n2. c\n\n\
            ```\nif x:\n    y < 1\n```\n\nk | v\n1 | 2\n";
        assert_eq!(to_text(html), text);
    }

    #[test]
    fn rows_keep_their_columns_and_powers_their_meaning() {
        let table =
            "<table><tr><td>a<td>1<tr><td><td>2<tr><td><p>b</p><td><p>2<sup>10</sup></table>c";
        assert_eq!(to_text(table), "a | 1\n| 2\n\nb | 2^10\n\nc\n");
    }

    #[test]
    fn deep_nesting_is_no_trouble() {
        assert_eq!(to_text(&("<div><ul>".repeat(50_000) + "deep")), "deep\n");
    }
}
