//! The proxy's own connections to servers, kept alive between requests.

use super::{Body, Refused, full};
use crate::{Addresses, Route, RouteError, crypto_provider};
use hyper::body::{Body as _, Incoming};
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{self, HeaderValue};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use pinion_fs::locked;
use pinion_gate::{Host, Reason};
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, RootCertStore};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;
use tokio::io::BufReader;
use tokio::time::timeout;

const HANDSHAKE_TIME: Duration = Duration::from_secs(30);
/// From the start of a request to the head of its reply.
const REPLY_TIME: Duration = Duration::from_secs(300);
/// By itself, rustls reads 4 KiB a system call.
const READ_BYTES: usize = 64 << 10;
const MAX_IDLE_PER_HOST: usize = 64;

pub(crate) struct Servers {
    route: Route,
    tls: OnceLock<Arc<ClientConfig>>,
    idle: Mutex<HashMap<Host, Vec<SendRequest<Body>>>>,
}

impl Servers {
    pub fn new(route: Route) -> Arc<Self> {
        Arc::new(Self { route, tls: OnceLock::new(), idle: Mutex::default() })
    }

    /// Sends `request`, whose target is a path, and follows no redirect.
    pub async fn send(
        self: &Arc<Self>,
        host: &Host,
        mut request: Request<Body>,
    ) -> Result<Response<Incoming>, Refused> {
        let name = HeaderValue::try_from(host.to_string()).map_err(Refused::failed)?;
        request.headers_mut().insert(header::HOST, name);
        let reply = timeout(REPLY_TIME, self.exchange(host, request)).await;
        reply.map_err(|_| Refused::failed(format!("{host} did not answer in time")))?
    }

    async fn exchange(
        self: &Arc<Self>,
        host: &Host,
        mut request: Request<Body>,
    ) -> Result<Response<Incoming>, Refused> {
        loop {
            let idle = locked(&self.idle).get_mut(host).and_then(Vec::pop);
            let is_reused = idle.is_some();
            let mut sender = match idle {
                Some(sender) => sender,
                None => self.connect(host).await?,
            };
            // A server may close an idle connection just as a request goes out on it.
            let (head, body) = request.into_parts();
            let repeat = (head.method.is_safe() && body.is_end_stream()).then(|| head.clone());
            let mut failure = match sender.try_send_request(Request::from_parts(head, body)).await {
                Ok(reply) => {
                    tokio::spawn(Arc::clone(self).keep(host.clone(), sender));
                    return Ok(reply);
                }
                Err(failure) => failure,
            };
            let repeat = repeat.map(|head| Request::from_parts(head, full("")));
            request = failure.take_message().or(repeat).filter(|_| is_reused).ok_or_else(|| {
                Refused::failed(format!("{host} gave no reply: {}", failure.into_error()))
            })?;
        }
    }

    /// Takes the connection back once its reply has been read.
    async fn keep(self: Arc<Self>, host: Host, mut sender: SendRequest<Body>) {
        if sender.ready().await.is_ok() {
            let mut idle = locked(&self.idle);
            let senders = idle.entry(host).or_default();
            senders.retain(|sender| !sender.is_closed());
            senders.extend((senders.len() < MAX_IDLE_PER_HOST).then_some(sender));
        }
    }

    async fn connect(&self, host: &Host) -> Result<SendRequest<Body>, Refused> {
        let connector = tokio_rustls::TlsConnector::from(self.tls()?);
        let name = ServerName::try_from(host.name().to_owned()).map_err(Refused::failed)?;
        let opened = self.route.open(host.name(), host.port(), Addresses::Public).await;
        let stream = opened.map_err(unreachable)?;
        stream.set_nodelay(true).map_err(Refused::failed)?;
        let stream = BufReader::with_capacity(READ_BYTES, stream);
        let handshake = timeout(HANDSHAKE_TIME, connector.connect(name, stream)).await;
        let tls = handshake.unwrap_or_else(|late| Err(late.into())).map_err(|cause| {
            Refused::failed(format!(
                "TLS with {host} failed: {cause}; a company's own authority goes in network.ca_file"
            ))
        })?;
        let (sender, connection) =
            http1::handshake(TokioIo::new(tls)).await.map_err(Refused::failed)?;
        tokio::spawn(connection);
        Ok(sender)
    }

    fn tls(&self) -> Result<Arc<ClientConfig>, Refused> {
        if let Some(config) = self.tls.get() {
            return Ok(Arc::clone(config));
        }
        let mut roots = RootCertStore::empty();
        let trusted = self.route.trust().roots().map_err(unreachable)?;
        roots.add_parsable_certificates(trusted.iter().cloned());
        let builder = ClientConfig::builder_with_provider(crypto_provider());
        let builder = builder.with_safe_default_protocol_versions().map_err(Refused::failed)?;
        let config = builder.with_root_certificates(roots).with_no_client_auth();
        Ok(Arc::clone(self.tls.get_or_init(|| Arc::new(config))))
    }
}

fn unreachable(error: RouteError) -> Refused {
    let is_refused = matches!(error, RouteError::NotPublic { .. });
    let error = error.explain();
    let message = format!("{}; {}", error.cause(), error.help().unwrap_or_default());
    Refused::new(if is_refused { Reason::Address } else { Reason::InPlan }, message)
}
