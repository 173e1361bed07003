//! The encoding of binary patches.

use std::io::{self, Write};

/// Git's own base 85: lines of at most 52 bytes, each led by a letter that gives its length.
pub(super) struct Base85<'a> {
    out: &'a mut dyn Write,
    pending: Vec<u8>,
}

impl<'a> Base85<'a> {
    const LINE: usize = 52;
    const DIGITS: &'static [u8; 85] =
        b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

    pub fn new(out: &'a mut dyn Write) -> Self {
        Self { out, pending: Vec::new() }
    }

    fn emit(&mut self, count: usize) -> io::Result<()> {
        let mut text = Vec::new();
        for line in self.pending[..count].chunks(Self::LINE) {
            // The letters are among the digits, in the order that lengths 1 to 52 need.
            text.push(Self::DIGITS[9 + line.len()]);
            for group in line.chunks(4) {
                let mut word = [0; 4];
                word[..group.len()].copy_from_slice(group);
                let word = u32::from_be_bytes(word);
                let digit = |place| Self::DIGITS[(word / 85u32.pow(place) % 85) as usize];
                text.extend((0..5).rev().map(digit));
            }
            text.push(b'\n');
        }
        self.pending.drain(..count);
        self.out.write_all(&text)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.emit(self.pending.len())?;
        self.out.write_all(b"\n")
    }
}

impl Write for Base85<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pending.extend_from_slice(bytes);
        self.emit(self.pending.len() - self.pending.len() % Self::LINE)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
