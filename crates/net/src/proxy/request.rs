//! Reading what a client of the proxy asks for. Both readers are pure.

use rustls::server::Acceptor;

pub(super) const MAX_HEAD_BYTES: usize = 16 * 1024;
pub(super) const MAX_HELLO_BYTES: usize = 64 * 1024;

/// What the bytes read so far amount to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    Incomplete,
    Invalid,
    /// `CONNECT`. The request takes `length` bytes, and the rest belongs to the tunnel.
    Tunnel {
        name: String,
        port: u16,
        length: usize,
    },
    /// A request to be sent on in the clear.
    Plain {
        name: String,
        port: u16,
    },
}

/// A `name` in the answer is at most 255 bytes of printable ASCII, in lower case.
pub fn read_request(bytes: &[u8]) -> Request {
    let mut headers = [httparse::EMPTY_HEADER; 100];
    let mut request = httparse::Request::new(&mut headers);
    let length = match request.parse(&bytes[..bytes.len().min(MAX_HEAD_BYTES)]) {
        Ok(httparse::Status::Complete(length)) => length,
        Ok(httparse::Status::Partial) if bytes.len() < MAX_HEAD_BYTES => {
            return Request::Incomplete;
        }
        _ => return Request::Invalid,
    };
    let target = request.path.unwrap_or_default();
    let read = match request.method {
        Some("CONNECT") => target.rsplit_once(':').and_then(|(name, port)| {
            let port = port.parse().ok().filter(|_| !port.starts_with('+'))?;
            Some(Request::Tunnel { name: checked(name)?, port, length })
        }),
        _ => url::Url::parse(target).ok().and_then(|url| {
            let (name, port) = (checked(url.host_str()?)?, url.port_or_known_default()?);
            Some(Request::Plain { name, port })
        }),
    };
    read.unwrap_or(Request::Invalid)
}

fn checked(name: &str) -> Option<String> {
    let fits = |b: u8| b.is_ascii_alphanumeric() || b".-_:[]".contains(&b);
    ((1..=255).contains(&name.len()) && name.bytes().all(fits)).then(|| name.to_ascii_lowercase())
}

/// The first message of a tunnel.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Hello {
    Incomplete,
    NotTls,
    /// With the server name, if it has one.
    Tls(Option<String>),
}

pub(super) fn read_hello(mut bytes: &[u8]) -> Hello {
    if bytes.len() > MAX_HELLO_BYTES {
        return Hello::NotTls;
    }
    let mut acceptor = Acceptor::default();
    while !bytes.is_empty() {
        match acceptor.read_tls(&mut bytes).ok().map(|_| acceptor.accept()) {
            Some(Ok(None)) => {}
            Some(Ok(Some(hello))) => {
                return Hello::Tls(hello.client_hello().server_name().map(str::to_owned));
            }
            _ => return Hello::NotTls,
        }
    }
    Hello::Incomplete
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_incomplete_until_its_last_byte() {
        let head = b"CONNECT Docs.Example.com:443 HTTP/1.1\r\nHost: other\r\n\r\n";
        for end in 0..head.len() {
            assert_eq!(read_request(&head[..end]), Request::Incomplete);
        }
        let tunnel =
            Request::Tunnel { name: "docs.example.com".into(), port: 443, length: head.len() };
        assert_eq!(read_request(&[head, &b"early"[..]].concat()), tunnel);
    }

    #[test]
    fn odd_targets_and_endless_headers_are_invalid() {
        for target in ["a", "a:", ":1", "a:+1", "a:65536", "u@a:1", "a/b:1", "%61:1", "é:1"] {
            let head = format!("CONNECT {target} HTTP/1.1\r\n\r\n");
            assert_eq!(read_request(head.as_bytes()), Request::Invalid, "{target}");
        }
        let endless = format!("CONNECT a:1 HTTP/1.1\r\nX: {}", "x".repeat(MAX_HEAD_BYTES));
        assert_eq!(read_request(endless.as_bytes()), Request::Invalid);
    }
}
