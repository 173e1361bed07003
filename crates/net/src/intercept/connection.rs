//! A client's connection, from its TLS hello to its last request.

use super::Interceptor;
use crate::Task;
use crate::exchange::Refused;
use crate::proxy::{Intercept, Intercepted};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use pinion_gate::plan::Stage;
use pinion_gate::{Host, Reason};
use std::convert::Infallible;
use std::io::{self, Cursor};
use std::sync::Arc;
use std::time::Duration;
use tokio::io::AsyncReadExt;
use tokio::time::timeout;
use tokio_rustls::LazyConfigAcceptor;

const HANDSHAKE_TIME: Duration = Duration::from_secs(30);
/// For a request's head, and so also for an idle connection.
const IDLE_TIME: Duration = Duration::from_secs(300);
const MAX_HEAD_BYTES: usize = 128 << 10;
/// How long an unknown host waits for the registries to name their download hosts.
const DISCOVERY_TIME: Duration = Duration::from_secs(3);

impl Intercept for Interceptor {
    fn takes(&self, host: &Host) -> bool {
        let gate = self.job.gate();
        let network = &gate.plan().network;
        let has_credential = self.credential_hosts.contains(host)
            && network.credential.iter().any(|entry| entry.host == *host);
        let mut sources = self.sources.iter().filter(|source| source.entry(network).is_some());
        gate.plan().stage == Stage::Execute
            && (has_credential || sources.any(|source| source.host() == host))
    }

    fn discovers(self: Arc<Self>, host: Host) -> Task<bool> {
        Box::pin(async move {
            let gate = self.job.gate();
            let visits: Vec<_> = match gate.plan().stage {
                Stage::Execute => self.visits(gate.plan()).filter_map(Result::ok).collect(),
                _ => return false,
            };
            let is_known = || visits.iter().any(|visit| visit.source.downloads_from(&host));
            if !is_known() {
                let searches: Vec<_> =
                    visits.iter().map(|visit| tokio::spawn(visit.clone().discover())).collect();
                let all = async {
                    for search in searches {
                        let _ = search.await;
                    }
                };
                let _ = timeout(DISCOVERY_TIME, all).await;
            }
            is_known()
        })
    }

    fn serve(self: Arc<Self>, client: Intercepted) -> Task {
        // A client that went away leaves nobody to tell.
        Box::pin(async move { drop(self.converse(client).await) })
    }
}

impl Interceptor {
    async fn converse(self: Arc<Self>, client: Intercepted) -> io::Result<()> {
        let Intercepted { host, stream, early, .. } = client;
        stream.set_nodelay(true)?;
        let (reader, writer) = stream.into_split();
        let stream = tokio::io::join(Cursor::new(early).chain(reader), writer);
        let hello = LazyConfigAcceptor::new(rustls::server::Acceptor::default(), stream);
        let hello = timeout(HANDSHAKE_TIME, hello).await??;
        let name = hello.client_hello().server_name().map(|name| Host::new(name, host.port()));
        if name.and_then(Result::ok).as_ref() != Some(&host) {
            let refused = Refused::new(Reason::Request, "the TLS hello names another host");
            self.report(&host, "CONNECT", "", &refused).await;
            return Ok(());
        }
        let config = self.authority.server(&host).map_err(io::Error::other)?;
        let tls = timeout(HANDSHAKE_TIME, hello.into_stream(config)).await??;
        let service = service_fn(move |request| {
            let (this, host) = (Arc::clone(&self), host.clone());
            async move { Ok::<_, Infallible>(this.answer(&host, request).await) }
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(IDLE_TIME).max_buf_size(MAX_HEAD_BYTES);
        http.serve_connection(TokioIo::new(tls), service).await.map_err(io::Error::other)
    }
}
