//! The model relay: a wrapped client's way to one model API. It adds the key that the client lacks.

mod request;
mod rules;

pub use rules::{ModelApi, screen};

use crate::acceptor::Acceptor;
use crate::{Addresses, Route, RouteError};
use pinion_gate::secrets::Masker;
use request::Request;
use serde_json::json;
use std::io::{self, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;
use ureq::http::{self, HeaderName, HeaderValue};

const MAX_REPLY_BYTES: u64 = 256 << 20;
const MAX_ERROR_BYTES: u64 = 1 << 20;
const REPLY_TIME: Duration = Duration::from_secs(3600);
/// A client is paused while a granted command runs, so it may be slow to send or to read.
const CLIENT_TIME: Duration = REPLY_TIME;

/// They describe one connection, and are not passed on in either direction.
const HOP_HEADERS: [&str; 12] = [
    "accept-encoding",
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];
const KEY_HEADERS: [&str; 4] = ["authorization", "x-api-key", "x-goog-api-key", "api-key"];

/// Where a relay's requests go.
pub struct ModelServer {
    pub api: ModelApi,
    /// A request's path is added to this.
    pub base: url::Url,
    /// Without one, the client's own login is passed on.
    pub key: Option<ModelKey>,
    /// Whether the provider's own web search may be offered to the model.
    pub search: bool,
}

pub struct ModelKey {
    /// `authorization` gets the key as a bearer token.
    pub header: &'static str,
    pub value: String,
}

/// Serves until it is dropped.
#[must_use = "the relay stops when this is dropped"]
pub struct Relay {
    _acceptor: Acceptor,
}

impl Relay {
    /// `on_refusal` is told why a request was not passed on.
    pub fn start(
        listener: TcpListener,
        server: ModelServer,
        route: &Route,
        on_refusal: impl Fn(&str) + Send + Sync + 'static,
    ) -> Result<Self, RouteError> {
        let agent = route.agent(Addresses::Any, |config| {
            config.timeout_connect(Some(Duration::from_secs(30))).timeout_global(Some(REPLY_TIME))
        })?;
        let acceptor = Acceptor::start(listener, move |client, _| {
            // A client that went away leaves nobody to tell.
            let _ = serve(&server, &agent, client, &on_refusal);
        });
        Ok(Self { _acceptor: acceptor })
    }
}

/// One request a connection. The client's bytes are never passed on as they came.
fn serve(
    server: &ModelServer,
    agent: &ureq::Agent,
    client: &TcpStream,
    on_refusal: &impl Fn(&str),
) -> io::Result<()> {
    client.set_read_timeout(Some(CLIENT_TIME))?;
    client.set_write_timeout(Some(CLIENT_TIME))?;
    let request = match Request::read(&mut BufReader::new(client)) {
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            return complain(client, 400, &error.to_string());
        }
        request => request?,
    };
    if !server.api.serves(&request.method, &request.target) {
        return complain(client, 404, "it serves only the model's own endpoints");
    }
    let body = match request.method.as_str() {
        "GET" => Vec::new(),
        _ => match screen(&request.body, server.search) {
            Ok(body) => body,
            Err(why) => {
                on_refusal(why);
                return complain(client, 400, why);
            }
        },
    };
    let Ok(head) = upstream_head(server, &request) else {
        return complain(client, 400, "the address, a header or the key is not valid in HTTP");
    };
    let reply = if body.is_empty() { agent.run(head) } else { agent.run(head.map(|()| body)) };
    match reply {
        Ok(reply) => pass_back(server, reply, client),
        Err(error) => complain(
            client,
            502,
            &RouteError::inside(&error).map_or(error.to_string(), RouteError::to_string),
        ),
    }
}

fn upstream_head(
    server: &ModelServer,
    request: &Request,
) -> Result<http::Request<()>, http::Error> {
    let mut url = server.base.clone();
    let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
    url.set_path(&format!("{}{path}", server.base.path().trim_end_matches('/')));
    let queries = server.base.query().into_iter().chain(query.split('&'));
    let query: Vec<_> = queries.filter(|pair| !pair.is_empty()).collect();
    url.set_query(Some(&*query.join("&")).filter(|query| !query.is_empty()));

    let mut head = http::Request::builder().method(request.method.as_str()).uri(url.as_str());
    for (name, value) in &request.headers {
        let replaced = server.key.is_some() && KEY_HEADERS.contains(&name.as_str());
        if !replaced && !HOP_HEADERS.contains(&name.as_str()) {
            head = head.header(name, &value[..]);
        }
    }
    if let Some(ModelKey { header, value }) = &server.key {
        let scheme = if *header == "authorization" { "Bearer " } else { "" };
        let mut value = HeaderValue::from_str(&format!("{scheme}{value}"))?;
        value.set_sensitive(true);
        head = head.header(HeaderName::from_bytes(header.as_bytes())?, value);
    }
    head.body(())
}

fn pass_back(
    server: &ModelServer,
    reply: http::Response<ureq::Body>,
    mut client: &TcpStream,
) -> io::Result<()> {
    let masker = Masker::new(server.key.iter().map(|key| key.value.clone().into_bytes()));
    let (head, body) = reply.into_parts();
    if head.status.is_redirection() {
        return complain(client, 502, "the server answered with a redirect, which is not followed");
    }
    let mut lines =
        format!("HTTP/1.1 {}\r\nconnection: close\r\ntransfer-encoding: chunked\r\n", head.status)
            .into_bytes();
    for (name, value) in
        head.headers.iter().filter(|(name, _)| !HOP_HEADERS.contains(&name.as_str()))
    {
        lines.extend(
            [name.as_str().as_bytes(), b": ", &*masker.mask(value.as_bytes()), b"\r\n"].concat(),
        );
    }
    lines.extend(b"\r\n");
    client.write_all(&lines)?;

    let mut send = |bytes: &[u8]| {
        client.write_all(&[format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat())
    };
    let mut body = body.into_with_config().limit(MAX_REPLY_BYTES).reader();
    if head.status.is_success() {
        let mut buffer = vec![0; 32 << 10];
        // A reply that breaks off gets no last chunk, so the client cannot take it for whole.
        while let length @ 1.. = body.read(&mut buffer)? {
            send(&buffer[..length])?;
        }
    } else {
        // Servers quote the key that they reject.
        let mut text = Vec::new();
        if body.take(MAX_ERROR_BYTES).read_to_end(&mut text)? > 0 {
            send(&masker.mask(&text))?;
        }
    }
    send(b"")
}

/// All three APIs' clients show `error.message`.
fn complain(mut client: &TcpStream, status: u16, why: &str) -> io::Result<()> {
    let kind = if status < 500 { "invalid_request_error" } else { "api_error" };
    let error =
        json!({ "type": kind, "code": status, "message": format!("Pinion's relay: {why}") });
    let body = json!({ "type": "error", "error": error }).to_string();
    let head = "content-type: application/json\r\nconnection: close";
    client.write_all(
        format!(
            "HTTP/1.1 {status} Refused\r\n{head}\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        )
        .as_bytes(),
    )
}
