//! Reading one bounded HTTP request.

use std::io::{self, BufRead, ErrorKind, Read};

const MAX_HEAD_BYTES: u64 = 64 << 10;
const MAX_BODY_BYTES: u64 = 64 << 20;

pub struct Request {
    pub method: String,
    pub target: String,
    /// The names are in lower case.
    pub headers: Vec<(String, Vec<u8>)>,
    pub body: Vec<u8>,
}

impl Request {
    /// An `InvalidData` error says what is wrong with the request.
    pub fn read(from: &mut impl BufRead) -> io::Result<Self> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.extend(line(from, MAX_HEAD_BYTES - head.len() as u64)?);
        }
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut parsed = httparse::Request::new(&mut headers);
        let (Ok(httparse::Status::Complete(_)), Some(method), Some(target)) =
            (parsed.parse(&head), parsed.method, parsed.path)
        else {
            return Err(invalid("this is not an HTTP request"));
        };
        let headers = parsed.headers.iter().map(|h| (h.name.to_ascii_lowercase(), h.value.into()));
        let mut request = Self {
            method: method.into(),
            target: target.into(),
            headers: headers.collect(),
            body: Vec::new(),
        };
        if request.header("content-encoding").is_some() {
            return Err(invalid("a compressed request cannot be checked"));
        }
        if request.header("transfer-encoding").is_some() {
            while let Ok(httparse::Status::Complete((_, size))) =
                httparse::parse_chunk_size(&line(from, 256)?)
            {
                request.take(from, size)?;
                line(from, 2)?;
                if size == 0 {
                    return Ok(request);
                }
            }
            return Err(invalid("a chunk has no size"));
        }
        let length = str::from_utf8(request.header("content-length").unwrap_or(b"0")).ok();
        let length = length.and_then(|length| length.parse().ok());
        request.take(from, length.ok_or_else(|| invalid("the length is not a number"))?)?;
        Ok(request)
    }

    fn header(&self, name: &str) -> Option<&[u8]> {
        self.headers.iter().find(|(own, _)| own == name).map(|(_, value)| &value[..])
    }

    fn take(&mut self, from: &mut impl Read, length: u64) -> io::Result<()> {
        if length > MAX_BODY_BYTES - self.body.len() as u64 {
            return Err(invalid("the request is over 64 MiB"));
        }
        let whole = from.take(length).read_to_end(&mut self.body)? as u64 == length;
        if whole { Ok(()) } else { Err(ErrorKind::UnexpectedEof.into()) }
    }
}

fn line(from: &mut impl BufRead, most: u64) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    from.take(most).read_until(b'\n', &mut line)?;
    if line.ends_with(b"\n") { Ok(line) } else { Err(invalid("a line is too long, or cut off")) }
}

fn invalid(why: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, why)
}
