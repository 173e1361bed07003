//! Markup can only come from the program's own literals. Everything else is escaped.

use pinion_gate::text::escape_block;
use std::fmt::Display;
use std::io::{self, BufWriter, Write};

/// A page that is written as it is made, since it can be larger than memory should hold.
pub struct Html {
    out: BufWriter<Box<dyn Write>>,
    size: usize,
    /// Nothing is written after the first failure.
    written: io::Result<()>,
}

impl Html {
    pub fn new(out: Box<dyn Write>) -> Self {
        Self { out: BufWriter::with_capacity(64 << 10, out), size: 0, written: Ok(()) }
    }

    pub fn raw(&mut self, markup: &'static str) -> &mut Self {
        self.write(markup)
    }

    /// Safe in an element and in a quoted attribute. Control and direction characters are shown.
    pub fn text(&mut self, text: impl Display) -> &mut Self {
        let mut safe = String::new();
        for c in escape_block(&text.to_string()).chars() {
            match c {
                '&' => safe.push_str("&amp;"),
                '<' => safe.push_str("&lt;"),
                '>' => safe.push_str("&gt;"),
                '"' => safe.push_str("&quot;"),
                '\'' => safe.push_str("&#39;"),
                c => safe.push(c),
            }
        }
        self.write(&safe)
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
        self.size
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.written.and_then(|()| self.out.flush())
    }

    fn write(&mut self, piece: &str) -> &mut Self {
        self.size += piece.len();
        if self.written.is_ok() {
            self.written = self.out.write_all(piece.as_bytes());
        }
        self
    }
}
