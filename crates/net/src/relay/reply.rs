//! What the relay sends back: the server's reply as it comes, or a complaint of its own.

use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Bytes, Frame};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Response, StatusCode};
use serde_json::json;
use std::io::{self, Read};
use std::pin::Pin;
use std::task::{Context, Poll};
use tokio::sync::mpsc;

const PIECE_BYTES: usize = 32 << 10;
/// The server is read no further ahead of a slow client than this many pieces.
const PIECES_AHEAD: usize = 4;

pub type Content = BoxBody<Bytes, io::Error>;

/// All three APIs' clients show `error.message`.
pub fn complaint(status: StatusCode, why: &str) -> Response<Content> {
    let kind = if status.is_client_error() { "invalid_request_error" } else { "api_error" };
    let message = format!("Pinion's relay: {why}");
    let error = json!({ "type": kind, "code": status.as_u16(), "message": message });
    let mut response = Response::new(whole(json!({ "type": "error", "error": error }).to_string()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

pub fn whole(bytes: impl Into<Bytes>) -> Content {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed()
}

/// A reply that breaks off gets no last chunk, so the client cannot take it for whole.
pub fn streamed(mut from: impl Read + Send + 'static) -> Content {
    let (sender, pieces) = mpsc::channel(PIECES_AHEAD);
    tokio::task::spawn_blocking(move || {
        let mut buffer = vec![0; PIECE_BYTES];
        loop {
            let piece = match from.read(&mut buffer) {
                Ok(0) => return,
                read => read.map(|length| Bytes::copy_from_slice(&buffer[..length])),
            };
            let failed = piece.is_err();
            if sender.blocking_send(piece).is_err() || failed {
                return;
            }
        }
    });
    Pieces(pieces).boxed()
}

struct Pieces(mpsc::Receiver<io::Result<Bytes>>);

impl Body for Pieces {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        self.0.poll_recv(context).map_ok(Frame::data)
    }
}
