//! Markup can only come from the program's own literals. Everything else is escaped.

use pinion_gate::text::escape_block;
use std::fmt::Display;

#[derive(Default)]
pub struct Html(String);

impl Html {
    pub fn raw(&mut self, markup: &'static str) -> &mut Self {
        self.0.push_str(markup);
        self
    }

    /// Safe in an element and in a quoted attribute. Control and direction characters are shown.
    pub fn text(&mut self, text: impl Display) -> &mut Self {
        for c in escape_block(&text.to_string()).chars() {
            match c {
                '&' => self.0.push_str("&amp;"),
                '<' => self.0.push_str("&lt;"),
                '>' => self.0.push_str("&gt;"),
                '"' => self.0.push_str("&quot;"),
                '\'' => self.0.push_str("&#39;"),
                c => self.0.push(c),
            }
        }
        self
    }

    pub fn open(&mut self, tag: &'static str, class: &'static str) -> &mut Self {
        self.raw("<").raw(tag);
        if !class.is_empty() {
            self.raw(" class=\"").raw(class).raw("\"");
        }
        self.raw(">")
    }

    pub fn element(
        &mut self,
        tag: &'static str,
        class: &'static str,
        text: impl Display,
    ) -> &mut Self {
        self.open(tag, class).text(text).raw("</").raw(tag).raw(">")
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }
}

impl From<Html> for String {
    fn from(html: Html) -> Self {
        html.0
    }
}
