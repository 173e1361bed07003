//! The model relay: a wrapped client's way to its model APIs. It adds the key that the client lacks.

mod reply;
mod request;
mod rules;

pub use rules::{ModelApi, screen};

use crate::server::Server;
use crate::{Addresses, Route, RouteError};
use hyper::body::Incoming;
use hyper::http::{self, HeaderName, HeaderValue, Method, Response, StatusCode};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use pinion_gate::secrets::Masker;
use reply::{Content, complaint};
use request::Request;
use std::io::{self, Read};
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_HEADERS: usize = 128;
const MAX_REPLY_BYTES: u64 = 256 << 20;
const MAX_ERROR_BYTES: u64 = 1 << 20;
const REPLY_TIME: Duration = Duration::from_secs(3600);
/// A client is paused while a granted command runs, so it may be slow to send or to read.
const CLIENT_TIME: Duration = REPLY_TIME.saturating_mul(2);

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
    /// `authorization` gets the key as a bearer token. For [`ModelApi::Any`], a header of keys
    /// that the client has filled comes before this one.
    pub header: &'static str,
    pub value: String,
}

/// Serves until it is dropped.
#[must_use = "the relay stops when this is dropped"]
pub struct Relay {
    _server: Server,
}

/// What every request of one relay needs.
struct Upstream {
    servers: Vec<ModelServer>,
    agent: ureq::Agent,
    on_refusal: Box<dyn Fn(&str) + Send + Sync>,
    on_request: Box<BodyReader>,
}

type BodyReader = dyn Fn(&[u8]) + Send + Sync;

impl Relay {
    /// A path that begins `/N/` goes to the server of that index, and any other to the first.
    /// `on_refusal` is told why a request was not passed on, and `on_request` sees the body of
    /// each that is.
    pub fn start(
        listener: TcpListener,
        servers: Vec<ModelServer>,
        route: &Route,
        on_refusal: impl Fn(&str) + Send + Sync + 'static,
        on_request: impl Fn(&[u8]) + Send + Sync + 'static,
    ) -> Result<Self, RouteError> {
        let agent = route.agent(Addresses::Any, |config| {
            config.timeout_connect(Some(Duration::from_secs(30))).timeout_global(Some(REPLY_TIME))
        })?;
        let (on_refusal, on_request) = (Box::new(on_refusal), Box::new(on_request));
        let upstream = Arc::new(Upstream { servers, agent, on_refusal, on_request });
        let server =
            Server::new(listener, move |client| Box::pin(serve(Arc::clone(&upstream), client)));
        server.start();
        Ok(Self { _server: server })
    }
}

/// One request a connection.
async fn serve(upstream: Arc<Upstream>, client: tokio::net::TcpStream) {
    let service = service_fn(move |request| answer(Arc::clone(&upstream), request));
    let connection = http1::Builder::new()
        .keep_alive(false)
        .half_close(true)
        .max_header_size(MAX_HEAD_BYTES)
        .max_headers(MAX_HEADERS)
        .serve_connection(TokioIo::new(client), service);
    // A client that went away leaves nobody to tell.
    let _ = tokio::time::timeout(CLIENT_TIME, connection).await;
}

async fn answer(
    upstream: Arc<Upstream>,
    request: http::Request<Incoming>,
) -> io::Result<Response<Content>> {
    match request::read(request).await {
        Ok(request) => tokio::task::spawn_blocking(move || pass_on(&upstream, &request)).await?,
        Err(why) => Ok(complaint(StatusCode::BAD_REQUEST, why)),
    }
}

/// The client's bytes are never passed on as they came.
fn pass_on(upstream: &Upstream, request: &Request) -> io::Result<Response<Content>> {
    let Upstream { servers, agent, on_refusal, on_request } = upstream;
    let target = request.uri().to_string();
    let (index, path) = split_index(target.split('?').next().unwrap_or_default());
    let method = request.method().as_str();
    let server = servers
        .get(index)
        .filter(|it| it.api.serves(method, path) || it.search && it.api.searches(method, path));
    let Some(server) = server else {
        return Ok(complaint(StatusCode::NOT_FOUND, "it serves only the model's own endpoints"));
    };
    let body = match *request.method() {
        Method::GET => Vec::new(),
        _ => match screen(request.body(), server.search) {
            Ok(body) => body,
            Err(why) => {
                on_refusal(why);
                return Ok(complaint(StatusCode::BAD_REQUEST, why));
            }
        },
    };
    let Ok(head) = upstream_head(server, path, request) else {
        let why = "the address, a header or the key is not valid in HTTP";
        return Ok(complaint(StatusCode::BAD_REQUEST, why));
    };
    on_request(&body);
    let reply = if body.is_empty() { agent.run(head) } else { agent.run(head.map(|()| body)) };
    match reply {
        Ok(reply) => pass_back(server, reply),
        Err(error) => {
            let why = RouteError::inside(&error).map_or(error.to_string(), RouteError::to_string);
            Ok(complaint(StatusCode::BAD_GATEWAY, &why))
        }
    }
}

fn split_index(path: &str) -> (usize, &str) {
    let first = path.strip_prefix('/').and_then(|below| below.split_once('/'));
    let indexed =
        first.and_then(|(first, _)| Some((first.parse().ok()?, &path[first.len() + 1..])));
    indexed.unwrap_or((0, path))
}

fn upstream_head(
    server: &ModelServer,
    path: &str,
    request: &Request,
) -> Result<http::Request<()>, http::Error> {
    let mut url = server.base.clone();
    let query = request.uri().query().unwrap_or_default();
    url.set_path(&format!("{}{path}", server.base.path().trim_end_matches('/')));
    let queries = server.base.query().into_iter().chain(query.split('&'));
    let query: Vec<_> = queries.filter(|pair| !pair.is_empty()).collect();
    url.set_query(Some(&*query.join("&")).filter(|query| !query.is_empty()));

    let mut head = http::Request::builder().method(request.method()).uri(url.as_str());
    for (name, value) in request.headers() {
        let replaced = server.key.is_some() && KEY_HEADERS.contains(&name.as_str());
        if !replaced && !HOP_HEADERS.contains(&name.as_str()) {
            head = head.header(name, value);
        }
    }
    if let Some(ModelKey { header, value }) = &server.key {
        let filled = KEY_HEADERS.into_iter().find(|name| request.headers().contains_key(*name));
        let header = filled.filter(|_| server.api == ModelApi::Any).unwrap_or(header);
        let scheme = if header == "authorization" { "Bearer " } else { "" };
        let mut value = HeaderValue::from_str(&format!("{scheme}{value}"))?;
        value.set_sensitive(true);
        head = head.header(HeaderName::from_bytes(header.as_bytes())?, value);
    }
    head.body(())
}

fn pass_back(server: &ModelServer, reply: Response<ureq::Body>) -> io::Result<Response<Content>> {
    let masker = Masker::new(server.key.iter().map(|key| key.value.clone().into_bytes()));
    let (head, body) = reply.into_parts();
    if head.status.is_redirection() {
        let why = "the server answered with a redirect, which is not followed";
        return Ok(complaint(StatusCode::BAD_GATEWAY, why));
    }
    let mut response = Response::builder().status(head.status);
    for (name, value) in
        head.headers.iter().filter(|(name, _)| !HOP_HEADERS.contains(&name.as_str()))
    {
        response = response.header(name, &*masker.mask(value.as_bytes()));
    }
    let body = body.into_with_config().limit(MAX_REPLY_BYTES).reader();
    let content = if head.status.is_success() {
        reply::streamed(body)
    } else {
        // Servers quote the key that they reject.
        let mut text = Vec::new();
        body.take(MAX_ERROR_BYTES).read_to_end(&mut text)?;
        reply::whole(masker.mask(&text).to_vec())
    };
    response.body(content).map_err(io::Error::other)
}
