//! Reads calls a line at a time, in bounded memory, from files as people save them.

use pinion_error::Error;
use pinion_gate::text::has_utf16_mark;
use pinion_gate::{MAX_CALL_BYTES, Request};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

/// The lines that are not blank. None is waited for before it is asked for.
pub struct Lines {
    name: String,
    input: Box<dyn BufRead + Send>,
    number: u64,
}

#[derive(Clone)]
pub struct Line {
    /// From 1, counting blank lines too.
    pub number: u64,
    /// Without a byte-order mark or line ending. An over-long line is cut to just over
    /// [`MAX_CALL_BYTES`], so [`Request::parse`] refuses it.
    pub bytes: Vec<u8>,
}

impl Line {
    pub fn request(&self) -> Request {
        Request::parse(&self.bytes)
    }
}

impl Lines {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Result<Self, Error> {
        if path == Path::new("-") {
            return Ok(Self::new("standard input", io::stdin()));
        }
        let name = path.display().to_string();
        let file = File::open(path).map_err(|error| unreadable(&name, &error))?;
        Ok(Self::new(&name, file))
    }

    pub fn new(name: &str, input: impl Read + Send + 'static) -> Self {
        Self { name: name.into(), input: Box::new(BufReader::new(input)), number: 0 }
    }

    fn read(&mut self) -> io::Result<Option<Vec<u8>>> {
        // Room for a byte-order mark and CRLF around the longest call.
        let most = MAX_CALL_BYTES + 6;
        let mut bytes = Vec::new();
        if self.input.by_ref().take(most as u64).read_until(b'\n', &mut bytes)? == 0 {
            return Ok(None);
        }
        if bytes.pop_if(|byte| *byte == b'\n').is_none() && bytes.len() == most {
            self.input.skip_until(b'\n')?;
        }
        bytes.pop_if(|byte| *byte == b'\r');
        if bytes.starts_with(b"\xef\xbb\xbf") {
            bytes.drain(..3);
        }
        Ok(Some(bytes))
    }
}

impl Iterator for Lines {
    type Item = Result<Line, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let failure = match self.read().transpose()? {
                Err(error) => unreadable(&self.name, &error),
                Ok(bytes) if self.number == 0 && has_utf16_mark(&bytes) => {
                    Error::new(format!("{} is saved as UTF-16", self.name))
                        .with_help("save it as UTF-8")
                }
                Ok(bytes) => {
                    self.number += 1;
                    if bytes.len() <= MAX_CALL_BYTES && bytes.trim_ascii().is_empty() {
                        continue;
                    }
                    return Some(Ok(Line { number: self.number, bytes }));
                }
            };
            self.input = Box::new(io::empty());
            return Some(Err(failure));
        }
    }
}

fn unreadable(name: &str, error: &io::Error) -> Error {
    Error::new(format!("cannot read {name}: {error}"))
        .with_help("name a file with one call a line, or `-` for standard input")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(bytes: &[u8]) -> Vec<Result<Line, Error>> {
        Lines::new("calls", io::Cursor::new(bytes.to_vec())).collect()
    }

    #[test]
    fn marks_endings_and_blank_lines_are_dropped() {
        let read = lines(b"\xef\xbb\xbfa\r\n\r\n \t\nb").into_iter().flatten();
        let read: Vec<_> = read.map(|line| (line.number, line.bytes)).collect();
        assert_eq!(read, [(1, b"a".to_vec()), (4, b"b".to_vec())]);
    }

    #[test]
    fn an_overlong_line_is_one_refused_call() {
        let call = br#"{"tool":"list_dir","args":{"path":"."}}"#;
        let read = lines(&[&call[..], &vec![b' '; MAX_CALL_BYTES], b"x\n", call].concat());
        let valid: Vec<_> = read.iter().flatten().map(|line| line.request().call.is_ok()).collect();
        assert_eq!(valid, [false, true]);
    }

    #[test]
    fn utf16_is_named_once() {
        let read = lines(b"\xff\xfe{\0}\0\n\0{\0}\0");
        assert!(matches!(&read[..], [Err(failure)] if format!("{failure:?}").contains("UTF-16")));
    }
}
