//! A file's lines, made safe for a terminal.

use pinion_gate::text::escape_bytes;
use std::io;

/// One line without its line feed. Tabs stay.
pub fn printable(line: &[u8]) -> String {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.split(|&byte| byte == b'\t').map(escape_bytes).collect::<Vec<_>>().join("\t")
}

/// Passes whole lines on, made [`printable`].
pub struct Escaping<W> {
    out: W,
    line: Vec<u8>,
}

impl<W> Escaping<W> {
    pub fn new(out: W) -> Self {
        Self { out, line: Vec::new() }
    }
}

impl<W: io::Write> io::Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend(piece);
            if piece.ends_with(b"\n") {
                writeln!(self.out, "{}", printable(&std::mem::take(&mut self.line)))?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
