//! `fetch_url`: one GET, bounded in time and size, that yields text or an error.

mod decode;
mod html;

use crate::{Addresses, Route, RouteError};
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use pinion_error::Error;
use pinion_gate::plan::Limits;
use pinion_gate::text::escape_line;
use pinion_gate::{Host, Reason, Refusal};
use std::io::{self, Read};
use std::time::Duration;
use ureq::http::StatusCode;
use url::Url;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    pub text: String,
    /// The body was longer than `limits.fetch_bytes`.
    pub truncated: bool,
}

/// The messages may go to an agent, so none holds text that the server chose.
#[derive(Debug)]
pub enum FetchError {
    Route(RouteError),
    OtherHost(Host),
    Redirect { status: u16, location: String },
    Status(StatusCode),
    Timeout(u64),
    Tls(String),
    Binary,
    Empty,
    Broken(String),
}

impl FetchError {
    /// The cause and the fix.
    pub fn explain(&self) -> Error {
        match self {
            Self::Route(error) => error.explain(),
            Self::OtherHost(host) => Error::new(format!("the URL is not an https address of {host}")).with_help("fetch only what the gate permitted"),
            Self::Redirect { status, .. } => Error::new(format!("the server redirected with status {status}")).with_help("fetch the page's final address"),
            Self::Status(status) => Error::new(format!("the server answered {status}")).with_help("check the address"),
            Self::Timeout(seconds) => Error::new(format!("the fetch timed out after {seconds} seconds")).with_help("try again, or raise limits.fetch_seconds"),
            Self::Tls(text) => Error::new(format!("TLS failed: {text}")).with_help("if a private authority signed the server's certificate, name it in network.ca_file"),
            Self::Binary => Error::new("the body is binary, not text").with_help("download it with a command that has the host"),
            Self::Empty => Error::new("the page holds no text").with_help("it may be built by scripts; look for a plain version"),
            Self::Broken(text) => Error::new(format!("the server's answer cannot be read: {text}")).with_help("try again, or check the address"),
        }
    }

    /// Whether a rule stopped the fetch, rather than a failure.
    pub fn refusal(&self) -> Option<Refusal> {
        match self {
            Self::Route(RouteError::NotPublic { host, address }) => Some(Refusal::new(
                Reason::Address,
                format!("{host} is at {address}, which network.resolve does not give"),
            )),
            Self::Redirect { status, location } => {
                Some(Refusal::new(Reason::Redirect, format!("status {status} to {location}")))
            }
            Self::OtherHost(_) => Some(Refusal::new(Reason::Host, "fetch.hosts")),
            _ => None,
        }
    }

    fn of(error: ureq::Error, seconds: u64) -> Self {
        match error {
            ureq::Error::Timeout(_) => Self::Timeout(seconds),
            ureq::Error::Rustls(error) => Self::of_tls(&error),
            ureq::Error::Io(error) => match error.get_ref().and_then(|e| e.downcast_ref()) {
                Some(tls) => Self::of_tls(tls),
                None if error.kind() == io::ErrorKind::UnexpectedEof => {
                    Self::Broken("it ended early".into())
                }
                None => Self::Broken(error.to_string()),
            },
            ureq::Error::Other(error) => match error.downcast() {
                Ok(error) => Self::Route(*error),
                Err(error) => Self::Broken(error.to_string()),
            },
            ureq::Error::LargeResponseHeader(..) => Self::Broken("its header is too long".into()),
            _ => Self::Broken("it is not valid HTTP".into()),
        }
    }

    fn of_tls(error: &rustls::Error) -> Self {
        use rustls::CertificateError::{NotValidForNameContext, UnknownIssuer};
        Self::Tls(match error {
            rustls::Error::InvalidCertificate(NotValidForNameContext { .. }) => {
                "the certificate is for another name".into()
            }
            rustls::Error::InvalidCertificate(UnknownIssuer) => {
                "the certificate's issuer is unknown".into()
            }
            other => other.to_string(),
        })
    }
}

pinion_error::explained!(FetchError);

/// Fetches what the gate permitted: `url`, whose host and port are `host`.
pub fn fetch(route: &Route, url: &Url, host: &Host, limits: &Limits) -> Result<Page, FetchError> {
    let named = url.domain().and_then(|name| Host::new(name, url.port().unwrap_or(443)).ok());
    if url.scheme() != "https" || named.as_ref() != Some(host) {
        return Err(FetchError::OtherHost(host.clone()));
    }
    let (seconds, cap) = (limits.fetch_seconds.get(), limits.fetch_bytes.get());
    let agent = route.agent(Addresses::Public, |config| {
        config.https_only(true).timeout_global(Some(Duration::from_secs(seconds)))
    });
    let agent = agent.map_err(FetchError::Route)?;
    // Built from the checked host, so that no second parser can read another into the URL.
    let rest = &url[url::Position::BeforePath..url::Position::AfterQuery];
    let request = agent
        .get(format!("https://{host}{}", rest.replace('`', "%60")))
        .header("Accept", "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5")
        .header("Accept-Encoding", "gzip");
    let (head, body) = request.call().map_err(|e| FetchError::of(e, seconds))?.into_parts();
    let header = |name| {
        head.headers.get(name).map(|v| String::from_utf8_lossy(v.as_bytes())).unwrap_or_default()
    };
    if head.status.is_redirection() && head.status != 304 {
        let location = escape_line(&header("location").chars().take(500).collect::<String>());
        return Err(FetchError::Redirect { status: head.status.as_u16(), location });
    }
    if !head.status.is_success() {
        return Err(FetchError::Status(head.status));
    }
    let raw = body.into_reader();
    let plain: Box<dyn Read> = match header("content-encoding").to_ascii_lowercase().trim() {
        "" | "identity" => Box::new(raw),
        "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(raw)),
        "deflate" => Box::new(ZlibDecoder::new(raw)),
        _ => return Err(FetchError::Broken("its compression is not one that was offered".into())),
    };
    let mut bytes = Vec::new();
    plain.take(cap + 1).read_to_end(&mut bytes).map_err(|e| FetchError::of(e.into(), seconds))?;
    let truncated = bytes.len() as u64 > cap;
    bytes.truncate(bytes.len() - usize::from(truncated));
    decode::page(&header("content-type"), &bytes, truncated)
}
