//! Putting a credential's value in place of its stand-in, in a request that its rules cover.

use crate::exchange::{Body, Refused, remove_hop_headers};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http_body_util::BodyExt;
use hyper::Request;
use hyper::body::Incoming;
use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use pinion_gate::Reason;

/// With these, many servers act on another method, path or host than the one that was judged.
const OVERRIDES: [&str; 8] = [
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
    "x-forwarded-host",
    "x-host",
    "forwarded",
];

pub(crate) struct Swap {
    pub stand_in: String,
    pub value: String,
}

/// The request to send on. Its target and body stay as they are.
pub(crate) fn outgoing(
    head: &Parts,
    body: Incoming,
    swaps: &[Swap],
) -> Result<Request<Body>, Refused> {
    // Some servers read an underscore in a name as a hyphen.
    let overrides =
        head.headers.keys().any(|it| OVERRIDES.contains(&&*it.as_str().replace('_', "-")));
    let mut query = url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
    if overrides || query.any(|(name, _)| name == "_method") {
        let message = "a request cannot name a second method, path or host";
        return Err(Refused::new(Reason::Request, message));
    }
    let mut headers = head.headers.clone();
    remove_hop_headers(&mut headers);
    // A value in a reply can be masked only if it comes whole and uncompressed.
    headers.remove(header::RANGE);
    headers.remove(header::IF_RANGE);
    headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    for value in headers.values_mut() {
        if let Some(swapped) = value.to_str().ok().and_then(|text| swapped(text, swaps)) {
            *value = HeaderValue::try_from(swapped).map_err(Refused::failed)?;
            value.set_sensitive(true);
        }
    }
    let mut request = Request::new(body.boxed());
    let target = head.uri.path_and_query().cloned().map(Into::into).unwrap_or_default();
    (*request.method_mut(), *request.uri_mut()) = (head.method.clone(), target);
    *request.headers_mut() = headers;
    Ok(request)
}

/// `None` if the header holds no stand-in.
fn swapped(text: &str, swaps: &[Swap]) -> Option<String> {
    let swap = |text: &str| {
        let replace = |text: String, swap: &Swap| text.replace(&swap.stand_in, &swap.value);
        Some(swaps.iter().fold(text.to_owned(), replace)).filter(|swapped| swapped != text)
    };
    swap(text).or_else(|| {
        let (scheme, encoded) = text.split_once(' ')?;
        let login = STANDARD.decode(encoded.trim()).ok()?;
        let login = swap(str::from_utf8(&login).ok()?)?;
        scheme.eq_ignore_ascii_case("basic").then(|| format!("{scheme} {}", STANDARD.encode(login)))
    })
}
