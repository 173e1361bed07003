//! Reading one bounded HTTP request.

use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::CONTENT_ENCODING;

const MAX_BODY_BYTES: usize = 64 << 20;

pub type Request = hyper::Request<Bytes>;

/// The error says what is wrong with the request.
pub async fn read(request: hyper::Request<Incoming>) -> Result<Request, &'static str> {
    if request.headers().contains_key(CONTENT_ENCODING) {
        return Err("a compressed request cannot be checked");
    }
    let (head, body) = request.into_parts();
    match Limited::new(body, MAX_BODY_BYTES).collect().await {
        Ok(body) => Ok(Request::from_parts(head, body.to_bytes())),
        Err(error) if error.is::<LengthLimitError>() => Err("the request is over 64 MiB"),
        Err(_) => Err("the request's body is cut off or malformed"),
    }
}
