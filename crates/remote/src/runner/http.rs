//! The HTTPS side of the runner: connections, the token, and routes.

use super::jobs::TICK;
use super::{Refusal, Runner};
use crate::wire::{MAX_BODY_BYTES, Signal, version_of};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::{Method, Request, Response, StatusCode, header};
use hyper_util::rt::{TokioIo, TokioTimer};
use pinion_fs::sha256;
use pinion_job::CallerEvent;
use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

const HANDSHAKE: Duration = Duration::from_secs(10);
/// For a request's head, and so also for a quiet connection.
const HEAD: Duration = Duration::from_secs(30);
const BODY: Duration = Duration::from_secs(300);
const MAX_HEAD_BYTES: usize = 128 << 10;

/// Serves until the runner has nothing left to do.
pub async fn serve(runner: Arc<Runner>, listener: std::net::TcpListener) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    tokio::spawn(accept(Arc::clone(&runner), TcpListener::from_std(listener)?));
    while !runner.reap() {
        sleep(TICK).await;
    }
    // The last replies are still on their way out.
    sleep(TICK).await;
    Ok(())
}

async fn accept(runner: Arc<Runner>, listener: TcpListener) {
    let slots = Arc::new(Semaphore::new(runner.settings.max_jobs * 4 + 256));
    while let Ok(place) = Arc::clone(&slots).acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(TICK).await;
            continue;
        };
        let runner = Arc::clone(&runner);
        tokio::spawn(async move {
            connection(runner, stream).await;
            drop(place);
        });
    }
}

async fn connection(runner: Arc<Runner>, stream: TcpStream) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let acceptor = TlsAcceptor::from(Arc::clone(&runner.settings.tls));
    let stream = timeout(HANDSHAKE, acceptor.accept(stream)).await.ok()?.ok()?;
    let service = hyper::service::service_fn(|request| respond(&runner, request));
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD).max_buf_size(MAX_HEAD_BYTES);
    http.serve_connection(TokioIo::new(stream), service).await.ok()
}

async fn respond(
    runner: &Arc<Runner>,
    request: Request<Incoming>,
) -> Result<Response<Full<Bytes>>, Infallible> {
    let offered = request.headers().get(header::AUTHORIZATION).map(|value| value.as_bytes());
    // Digests are compared, so the time taken says nothing about the token.
    let known = offered.and_then(|it| it.strip_prefix(b"Bearer ")).map(sha256).as_ref()
        == Some(&runner.token_digest);
    let result = if request.method() == Method::GET && request.uri().path() == "/health" {
        Ok(b"ok\n".into())
    } else if known {
        route(runner, request).await
    } else {
        // A client that is still sending would see a broken pipe in place of the reason.
        let mut body = Limited::new(request.into_body(), MAX_BODY_BYTES as usize);
        let _ = timeout(HANDSHAKE, async { while let Some(Ok(_)) = body.frame().await {} }).await;
        Err(Refusal::new(401, "the token is missing or wrong"))
    };
    let (status, body) =
        result.map_or_else(|no| (no.status, no.message.into()), |body| (200, body));
    let mut response = Response::new(Full::new(Bytes::from(body)));
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST);
    if !known {
        response
            .headers_mut()
            .insert(header::CONNECTION, header::HeaderValue::from_static("close"));
    }
    Ok(response)
}

async fn route(runner: &Arc<Runner>, request: Request<Incoming>) -> Result<Vec<u8>, Refusal> {
    let (head, body) = request.into_parts();
    let path: Vec<&str> = head.uri.path().split('/').skip(1).take(5).collect();
    match (head.method == Method::POST, &path[..]) {
        (true, ["v1", "open"]) => {
            let body = read(body).await?;
            runner.admit()?.step("open", body).await
        }
        (true, [version, "jobs", name, step]) if *version == version_of(step) => {
            let job = runner.find(name)?;
            let body = read(body).await?;
            match *step {
                "ping" | "hello" => {}
                "signal" => {
                    let Signal { number } = serde_json::from_slice(&body).map_err(Refusal::bad)?;
                    job.caller_event(number.map_or(CallerEvent::Cancel, CallerEvent::Signal));
                }
                "close" => {
                    job.end("its client closed it");
                    // The client may start its next job at once, and this one still counts.
                    let gone = async {
                        while runner.holds(name) {
                            sleep(Duration::from_millis(1)).await;
                        }
                    };
                    let _ = timeout(Duration::from_secs(2), gone).await;
                }
                step => return job.step(step, body).await,
            }
            Ok(Vec::new())
        }
        _ => Err(Refusal::new(
            404,
            "no such route; this runner speaks versions 1 to 3 of the protocol",
        )),
    }
}

async fn read(body: Incoming) -> Result<Bytes, Refusal> {
    let too_large =
        || Refusal::new(413, format!("the body is cut off, or over {MAX_BODY_BYTES} bytes"));
    if hyper::body::Body::size_hint(&body).lower() > MAX_BODY_BYTES {
        return Err(too_large());
    }
    match timeout(BODY, Limited::new(body, MAX_BODY_BYTES as usize).collect()).await {
        Ok(body) => body.map(|body| body.to_bytes()).map_err(|_| too_large()),
        Err(_) => Err(Refusal::new(408, "the body came too slowly")),
    }
}
