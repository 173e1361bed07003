//! Tunnels through the HTTP proxy of `network.proxy`.

use crate::RouteError;
use crate::dial::{connect_any, left, lookup};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use std::fmt;
use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Instant;

const MAX_REPLY_BYTES: usize = 16 * 1024;

#[derive(Clone)]
pub(crate) struct Upstream {
    name: String,
    port: u16,
    /// A whole header line, or nothing.
    authorization: String,
}

impl Upstream {
    pub(crate) fn parse(text: &str) -> Result<Self, RouteError> {
        let url = url::Url::parse(text).map_err(|_| RouteError::ProxyUrl)?;
        let name = url.host_str().filter(|_| url.scheme() == "http" && url.path() == "/");
        let mut authorization = String::new();
        if !url.username().is_empty() {
            let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            let pair = STANDARD.encode(percent_decode_str(&pair).collect::<Vec<u8>>());
            authorization = format!("Proxy-Authorization: Basic {pair}\r\n");
        }
        let name = name.ok_or(RouteError::ProxyUrl)?.into();
        Ok(Self { name, port: url.port().unwrap_or(80), authorization })
    }

    pub(crate) fn tunnel(&self, target: &str, deadline: Instant) -> io::Result<TcpStream> {
        let mut stream = connect_any(&lookup(&self.name, self.port, deadline)?, deadline)?;
        stream.set_write_timeout(Some(left(deadline)?))?;
        let login = &self.authorization;
        let request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{login}\r\n");
        stream.write_all(request.as_bytes())?;
        // A byte at a time, because what follows the reply belongs to the tunnel.
        let (mut reply, mut byte) = (Vec::new(), [0]);
        while !(reply.ends_with(b"\n\r\n") || reply.ends_with(b"\n\n")) {
            stream.set_read_timeout(Some(left(deadline)?))?;
            match stream.read(&mut byte) {
                Ok(0) => return Err(io::Error::other("it closed the connection")),
                Ok(_) if reply.len() < MAX_REPLY_BYTES => reply.push(byte[0]),
                Ok(_) => break,
                Err(e) if matches!(e.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                Err(error) => return Err(error),
            }
        }
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut response = httparse::Response::new(&mut headers);
        match response.parse(&reply).ok().filter(|status| status.is_complete()).and(response.code) {
            Some(200..300) => Ok(stream),
            Some(407) => Err(io::Error::other("it wants a user name and password (status 407)")),
            Some(code) => Err(io::Error::other(format!("it answered with status {code}"))),
            None => Err(io::Error::other("its answer is not HTTP")),
        }
    }
}

/// Leaves out the password.
impl fmt::Debug for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.name, self.port)
    }
}
