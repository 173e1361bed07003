//! One client of the proxy, from its request to the end of its tunnel.

use super::request::{Hello, Request, read_hello, read_request};
use super::{Connection, Rules};
use crate::acceptor::Slot;
use crate::dial::left;
use crate::{Addresses, RouteError, pump};
use pinion_gate::{Host, Reason, Verdict};
use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

/// For the request, the TLS hello and the connection together.
const SET_UP: Duration = Duration::from_secs(60);
const IDLE: Duration = Duration::from_secs(300);
/// A fatal TLS alert, `access_denied`, so that the client's message points the right way.
const ACCESS_DENIED: [u8; 7] = [21, 3, 3, 0, 2, 2, 49];

/// The server sees no connection until every check has passed.
pub(super) fn serve(rules: &Rules, mut client: &TcpStream, slot: &Slot) -> io::Result<()> {
    let deadline = Instant::now() + SET_UP;
    client.set_write_timeout(Some(SET_UP))?;
    let mut bytes = Vec::new();
    let (name, port, length) = loop {
        match read_request(&bytes) {
            Request::Incomplete => read_more(client, &mut bytes, deadline)?,
            Request::Tunnel { name, port, length } => break (name, port, Some(length)),
            Request::Plain { name, port } => break (name, port, None),
            Request::Invalid => {
                let detail = Some("this is not a proxy request".into());
                let (verdict, reason) = (Verdict::Block, Reason::BadCall);
                rules.report(&Connection {
                    host: String::new(),
                    port: 0,
                    verdict,
                    reason,
                    detail,
                })?;
                return answer(client, "400 Bad Request", Reason::BadCall.sentence());
            }
        }
    };
    let report = |reason, detail: Option<String>| {
        let verdict = if reason == Reason::InPlan { Verdict::Allow } else { Verdict::Block };
        rules.report(&Connection { host: name.clone(), port, verdict, reason, detail })
    };
    let refuse = |reason: Reason, detail| {
        report(reason, detail)?;
        answer(client, "403 Refused by Pinion", reason.sentence())
    };

    let Some(length) = length else {
        return refuse(Reason::Scheme, Some("plain HTTP is not passed on".into()));
    };
    let Some(host) = Host::new(&name, port).ok().filter(|host| rules.hosts.contains(host)) else {
        return refuse(Reason::Host, None);
    };
    let destination = match rules.route.find(host.name(), port, Addresses::Public, deadline) {
        Ok(destination) => destination,
        Err(error @ RouteError::NotPublic { .. }) => return refuse(Reason::Address, cause(&error)),
        Err(error) => {
            report(Reason::InPlan, cause(&error))?;
            return answer(client, "502 Bad Gateway", "The host's address was not found.");
        }
    };

    bytes.drain(..length);
    let opened = client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n");
    let mismatch = match opened.and_then(|()| hello(client, &mut bytes, deadline)) {
        Ok(Hello::Tls(Some(asked))) if Host::new(&asked, port).as_ref() == Ok(&host) => None,
        Ok(Hello::Tls(Some(asked))) => {
            Some((Reason::Host, format!("the TLS server name is {asked}")))
        }
        Ok(Hello::Tls(None)) => Some((Reason::Host, "there is no TLS server name".into())),
        Ok(_) => Some((Reason::Scheme, "the tunnel does not carry TLS".into())),
        Err(error) => {
            report(Reason::InPlan, Some("the client left before it began TLS".into()))?;
            return Err(error);
        }
    };
    if let Some((reason, detail)) = mismatch {
        report(reason, Some(detail))?;
        return client.write_all(&ACCESS_DENIED);
    }

    let server = destination.connect(deadline);
    report(Reason::InPlan, server.as_ref().err().and_then(cause))?;
    let server = slot.keep(server.map_err(io::Error::other)?)?;
    server.set_write_timeout(Some(SET_UP))?;
    server.as_ref().write_all(&bytes)?;
    pump::join(client, &server, Some(IDLE));
    Ok(())
}

fn cause(error: &RouteError) -> Option<String> {
    Some(error.explain().cause().into())
}

fn hello(client: &TcpStream, bytes: &mut Vec<u8>, deadline: Instant) -> io::Result<Hello> {
    loop {
        match read_hello(bytes) {
            Hello::Incomplete => read_more(client, bytes, deadline)?,
            hello => return Ok(hello),
        }
    }
}

fn read_more(mut client: &TcpStream, bytes: &mut Vec<u8>, deadline: Instant) -> io::Result<()> {
    let mut buffer = [0; 4096];
    client.set_read_timeout(Some(left(deadline)?))?;
    match client.read(&mut buffer) {
        Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
        Ok(amount) => bytes.extend_from_slice(&buffer[..amount]),
        Err(error) if error.kind() == ErrorKind::Interrupted => {}
        Err(error) => return Err(error),
    }
    Ok(())
}

fn answer(mut client: &TcpStream, status: &str, sentence: &str) -> io::Result<()> {
    let length = sentence.len() + 1;
    let head = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}");
    client.write_all(format!("{head}\r\n\r\n{sentence}\n").as_bytes())
}
