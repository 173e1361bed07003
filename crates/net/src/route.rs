//! From a host's name to an open connection: the one place where addresses are judged.

use crate::dial::{connect_any, lookup};
use crate::trust::Trust;
use crate::upstream::Upstream;
use crate::{RouteError, is_public};
use pinion_gate::Host;
use pinion_gate::plan::Network;
use rustls::pki_types::CertificateDer;
use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::task::spawn_blocking;

/// Behind an upstream proxy there is often no name service, and nobody should wait long for it.
const LOOKUP_BEHIND_PROXY: Duration = Duration::from_secs(2);

/// For a proxy's client: to look a name up, and again to connect.
const DIAL_TIME: Duration = Duration::from_secs(30);

/// The plan's `[network]` table, ready for use. Building one reads no file.
#[derive(Clone, Debug, Default)]
pub struct Route(Arc<Rules>);

#[derive(Debug, Default)]
struct Rules {
    resolve: BTreeMap<Host, SocketAddr>,
    upstream: Option<Upstream>,
    trust: Trust,
}

/// Which addresses a name may lead to, besides those in `network.resolve`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addresses {
    /// For a host that a job asked for.
    Public,
    /// For a URL that the person gave, such as a local model server's.
    Any,
}

/// A host whose addresses passed the rules.
pub(crate) struct Destination {
    host: String,
    way: RouteKind,
}

enum RouteKind {
    Direct(Vec<SocketAddr>),
    /// With what to ask the upstream proxy for.
    Upstream(Upstream, String),
}

impl Route {
    pub fn new(network: &Network, home: &Path) -> Result<Self, RouteError> {
        Ok(Self(Arc::new(Rules {
            resolve: network.resolve.clone(),
            upstream: network.proxy.as_deref().map(Upstream::parse).transpose()?,
            trust: Trust::new(network.ca_file.as_ref().map(|path| path.expand(home))),
        })))
    }

    /// To one server at a known address, with no proxy, trusting only its certificate.
    pub fn pinned(host: Host, address: SocketAddr, certificate: CertificateDer<'static>) -> Self {
        let (resolve, trust) = ([(host, address)].into(), Trust::only(certificate));
        Self(Arc::new(Rules { resolve, upstream: None, trust }))
    }

    /// The system's authorities and those of `network.ca_file` as PEM, if that is set.
    pub fn ca_bundle(&self) -> Result<Option<Vec<u8>>, RouteError> {
        self.0.trust.bundle()
    }

    pub(crate) fn trust(&self) -> &Trust {
        &self.0.trust
    }

    /// Connects to `name`, if its addresses pass the rules.
    pub async fn open(
        &self,
        name: &str,
        port: u16,
        allowed: Addresses,
    ) -> Result<tokio::net::TcpStream, RouteError> {
        self.locate(name, port, allowed).await?.open().await
    }

    /// [`find`](Self::find), for a task.
    pub(crate) async fn locate(
        &self,
        name: &str,
        port: u16,
        allowed: Addresses,
    ) -> Result<Destination, RouteError> {
        let (route, own) = (self.clone(), name.to_owned());
        let found =
            spawn_blocking(move || route.find(&own, port, allowed, Instant::now() + DIAL_TIME));
        found
            .await
            .map_err(|error| RouteError::Lookup { host: name.into(), cause: error.into() })?
    }

    /// Resolves `name` once and judges the answer. It opens no connection.
    pub(crate) fn find(
        &self,
        name: &str,
        port: u16,
        allowed: Addresses,
        deadline: Instant,
    ) -> Result<Destination, RouteError> {
        let host = format!("{name}:{port}");
        // An entry with no port of its own stands for the name at any port.
        let written = |port| self.0.resolve.get(&Host::new(name, port).ok()?).copied();
        let way = match (written(port).or_else(|| written(443)), self.0.upstream.clone()) {
            (Some(address), None) => RouteKind::Direct(vec![address]),
            (Some(address), Some(upstream)) => RouteKind::Upstream(upstream, address.to_string()),
            (None, None) => {
                let found = lookup(name, port, deadline)
                    .map_err(|cause| RouteError::Lookup { host: name.into(), cause })?;
                RouteKind::Direct(judge(name, found, allowed)?)
            }
            (None, Some(upstream)) => {
                let soon = deadline.min(Instant::now() + LOOKUP_BEHIND_PROXY);
                let found = judge(name, lookup(name, port, soon).unwrap_or_default(), allowed)?;
                match found.iter().any(|address| address.ip().is_loopback()) {
                    true => RouteKind::Direct(found),
                    // Company proxies filter by name, so they get the name.
                    false => RouteKind::Upstream(upstream, host.clone()),
                }
            }
        };
        Ok(Destination { host, way })
    }
}

/// One non-public address refuses the whole answer.
fn judge(
    name: &str,
    found: Vec<SocketAddr>,
    allowed: Addresses,
) -> Result<Vec<SocketAddr>, RouteError> {
    match found.iter().map(SocketAddr::ip).find(|&address| !is_public(address)) {
        Some(address) if allowed == Addresses::Public => {
            Err(RouteError::NotPublic { host: name.into(), address })
        }
        _ => Ok(found),
    }
}

impl Destination {
    /// [`connect`](Self::connect), for a task.
    pub(crate) async fn open(self) -> Result<tokio::net::TcpStream, RouteError> {
        let host = self.host.clone();
        let failed = |cause| RouteError::Connect { host: host.clone(), cause };
        let connected = spawn_blocking(move || self.connect(Instant::now() + DIAL_TIME));
        let stream = connected.await.map_err(|error| failed(error.into()))??;
        stream
            .set_nonblocking(true)
            .and_then(|()| tokio::net::TcpStream::from_std(stream))
            .map_err(failed)
    }

    pub(crate) fn connect(self, deadline: Instant) -> Result<TcpStream, RouteError> {
        let Self { host, way } = self;
        match way {
            RouteKind::Direct(found) => {
                connect_any(&found, deadline).map_err(|cause| RouteError::Connect { host, cause })
            }
            RouteKind::Upstream(upstream, target) => upstream
                .tunnel(&target, deadline)
                .map_err(|cause| RouteError::Upstream { host, cause }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_private_address_among_public_ones_refuses_the_name() {
        let found = vec!["11.0.0.1:443".parse().unwrap(), "10.0.0.1:443".parse().unwrap()];
        let error = judge("a.example.com", found.clone(), Addresses::Public).unwrap_err();
        assert!(error.to_string().contains("10.0.0.1, which is not public"));
        assert_eq!(judge("a.example.com", found.clone(), Addresses::Any).unwrap(), found);
    }
}
