//! One request whose TLS the proxy has ended, and its reply: what credentials and registries share.

mod mask;
mod servers;

pub(crate) use mask::Mask;
pub(crate) use servers::Servers;

use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::{Response, StatusCode};
use pinion_error::Error;
use pinion_gate::{Gate, Host, Reason, Verdict};
use std::sync::Arc;

pub(crate) type Body = BoxBody<Bytes, hyper::Error>;

/// What the proxy needs of the job that it serves.
pub trait Job: Send + Sync + 'static {
    /// The plan as it is now.
    fn gate(&self) -> Arc<Gate>;

    /// A key of the plan and its line, as a person would look for it.
    fn place(&self, key: &str) -> String;

    /// A request that cannot be logged is not sent.
    fn log(&self, request: &Logged<'_>) -> Result<(), Error>;

    /// The name and content of each file of the base whose name is `wanted`.
    fn base_files(&self, wanted: &dyn Fn(&str) -> bool) -> Vec<(String, Vec<u8>)>;
}

/// One request, for the log. An allowed one is logged before the server gets a byte.
#[derive(Clone, Copy, Debug)]
pub struct Logged<'a> {
    pub host: &'a Host,
    pub method: &'a str,
    /// Without the query.
    pub path: &'a str,
    pub verdict: Verdict,
    pub reason: Reason,
    /// Why it was refused, or why an allowed one failed.
    pub detail: Option<&'a str>,
}

/// Why a request gets the proxy's own answer.
#[derive(Debug)]
pub(crate) struct Refused {
    /// [`Reason::InPlan`] for an allowed request that failed.
    pub reason: Reason,
    pub message: String,
}

impl Refused {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }

    pub fn failed(cause: impl ToString) -> Self {
        Self::new(Reason::InPlan, cause.to_string())
    }

    /// Package tools try again after a 5xx status, but not after a 403.
    pub fn reply(&self, as_json: bool) -> Response<Body> {
        let text = format!("pinion: {}", self.message);
        let mut reply = match as_json {
            // npm shows the first field, and most clients of an API the second.
            true => {
                let fields = serde_json::json!({ "error": text, "message": text });
                whole("application/json", format!("{fields}\n"))
            }
            false => whole("text/plain; charset=utf-8", text + "\n"),
        };
        *reply.status_mut() = match self.reason {
            Reason::InPlan => StatusCode::BAD_GATEWAY,
            _ => StatusCode::FORBIDDEN,
        };
        reply
    }
}

pub(crate) fn full(content: impl Into<Bytes>) -> Body {
    Full::new(content.into()).map_err(|never| match never {}).boxed()
}

pub(crate) fn whole(content_type: &'static str, content: impl Into<Bytes>) -> Response<Body> {
    let mut reply = Response::new(full(content));
    reply.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    reply
}

/// The header's first value, or nothing.
pub(crate) fn text(headers: &HeaderMap, name: HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// Removes the headers that describe one connection (RFC 9110, section 7.6.1).
pub(crate) fn remove_hop_headers(headers: &mut HeaderMap) {
    const HOP: [&str; 10] = [
        "connection",
        "keep-alive",
        "proxy-connection",
        "proxy-authorization",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
        "expect",
        "alt-svc",
    ];
    if headers.contains_key(header::TRANSFER_ENCODING) {
        headers.remove(header::CONTENT_LENGTH);
    }
    let named = text(headers, header::CONNECTION).to_owned();
    for name in named.split(',').map(str::trim).chain(HOP) {
        headers.remove(name);
    }
}
