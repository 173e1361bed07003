//! One client of the proxy: its request, the answer, and what its connection then becomes.

use super::admission::{Admitted, Declined, Rules};
use super::intercept::Intercepted;
use super::request::read_target;
use super::tunnel;
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::ext::ReasonPhrase;
use hyper::header::{CONNECTION, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use pinion_fs::locked;
use pinion_gate::Reason;
use std::convert::Infallible;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::net::TcpStream;

const MAX_HEAD_BYTES: usize = 16 * 1024;
const MAX_HEADERS: usize = 100;
const HEAD_TIME: Duration = Duration::from_secs(60);

pub(super) async fn serve(rules: Arc<Rules>, stream: TcpStream) {
    let Some((admitted, stream, early)) = negotiate(&rules, stream).await else { return };
    match admitted {
        Admitted::Tunnel(host, destination) => {
            // A client that went away, or an ended proxy, leaves nobody to tell.
            let _ = tunnel::serve(&rules, &host, destination, stream, early).await;
        }
        Admitted::Intercepted(host, intercept) => {
            let reporter = rules.reporter.clone();
            intercept.serve(Intercepted { host, stream, early, reporter }).await;
        }
    }
}

/// Answers one request. After a yes, gives the stream back with what was read past the request.
async fn negotiate(rules: &Rules, stream: TcpStream) -> Option<(Admitted, TcpStream, Vec<u8>)> {
    let watched = &stream.as_fd().try_clone_to_owned().ok()?;
    let admitted = &Mutex::new(None);
    let service = service_fn(move |request: Request<Incoming>| {
        let target = read_target(request.method().as_str(), &request.uri().to_string());
        Box::pin(async move {
            let decided = match target {
                Some(target) => rules.admit(&target, watched).await,
                None => Err(not_a_request(rules)),
            };
            Ok::<_, Infallible>(match decided {
                Ok(yes) => {
                    *locked(admitted) = Some(yes);
                    Response::default()
                }
                Err(declined) => explain(&declined),
            })
        })
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIME)
        .max_header_size(MAX_HEAD_BYTES)
        .max_headers(MAX_HEADERS)
        .half_close(true)
        .auto_date_header(false)
        .serve_connection(TokioIo::new(stream), service);
    match connection.without_shutdown().await {
        Ok(parts) => Some((locked(admitted).take()?, parts.io.into_inner(), parts.read_buf.into())),
        Err(error) => {
            if error.is_parse() {
                not_a_request(rules);
            }
            None
        }
    }
}

fn not_a_request(rules: &Rules) -> Declined {
    let detail = Some("this is not a proxy request".into());
    let reported = rules.report("", 0, Reason::BadCall, detail);
    reported.map_or(Declined::NotLogged, |()| Declined::Refused(Reason::BadCall))
}

fn explain(declined: &Declined) -> Response<Full<Bytes>> {
    let (status, text) = match declined {
        Declined::Refused(Reason::BadCall) => {
            (StatusCode::BAD_REQUEST, "This is not a proxy request.")
        }
        Declined::Refused(Reason::Host) => (
            StatusCode::FORBIDDEN,
            "The plan does not list this host and port. A person can allow it.",
        ),
        Declined::Refused(reason) => (StatusCode::FORBIDDEN, reason.sentence()),
        Declined::NoAddress => (StatusCode::BAD_GATEWAY, "The host's address was not found."),
        Declined::NotLogged => (StatusCode::FORBIDDEN, "The job's log cannot be written."),
    };
    let mut response = Response::new(Full::from(format!("{text}\n")));
    *response.status_mut() = status;
    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    if status == StatusCode::FORBIDDEN {
        // Many tools show only the status line.
        response.extensions_mut().insert(ReasonPhrase::from_static(b"Refused by Pinion"));
    }
    response
}
