//! An HTTP client that connects only by way of a [`Route`].

use crate::{Addresses, Route, RouteError};
use socket2::{SockRef, TcpKeepalive};
use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};
use ureq::config::{Config, ConfigBuilder};
use ureq::typestate::AgentScope;
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, RustlsConnector, Transport,
};

const CONNECT_TIME: Duration = Duration::from_secs(60);
/// A model can think for minutes, and routers forget a connection that is silent for so long.
const PROBE_AFTER: Duration = Duration::from_secs(30);

impl Route {
    /// A client that follows no redirect, takes no proxy from the environment, and hands back
    /// every status as a response. `tune` sets the rest, and should set a timeout. When a request
    /// fails, [`RouteError::inside`] has the better message.
    pub fn agent(
        &self,
        allowed: Addresses,
        tune: impl FnOnce(ConfigBuilder<AgentScope>) -> ConfigBuilder<AgentScope>,
    ) -> Result<ureq::Agent, RouteError> {
        let tls = match self.trust().tls() {
            // Plain HTTP to a local server needs no authority. TLS fails on the empty list.
            Err(RouteError::NoRoots) if allowed == Addresses::Any => crate::trust::tls_with(&[]),
            tls => tls?,
        };
        let config = Config::builder()
            .http_status_as_error(false)
            .user_agent(concat!("pinion/", env!("CARGO_PKG_VERSION")));
        let config = tune(config).proxy(None).max_redirects(0).tls_config(tls).build();
        let connector = Dialer { route: self.clone(), allowed }.chain(RustlsConnector::default());
        Ok(ureq::Agent::with_parts(config, connector, NoLookup))
    }
}

/// The dialer resolves, so that the address it judges is the address it connects to.
#[derive(Debug)]
struct NoLookup;

impl Resolver for NoLookup {
    fn resolve(
        &self,
        _: &ureq::http::Uri,
        _: &Config,
        _: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let mut unused = self.empty();
        unused.push(SocketAddr::from(([0; 4], 0)));
        Ok(unused)
    }
}

#[derive(Debug)]
struct Dialer {
    route: Route,
    allowed: Addresses,
}

impl Connector for Dialer {
    type Out = Socket;

    fn connect(
        &self,
        details: &ConnectionDetails,
        _: Option<()>,
    ) -> Result<Option<Socket>, ureq::Error> {
        let name = details.uri.host().ok_or(ureq::Error::HostNotFound)?;
        let port = details.uri.port_u16().unwrap_or(if details.needs_tls() { 443 } else { 80 });
        let deadline = Instant::now() + time(details.timeout)?.unwrap_or(CONNECT_TIME);
        let found = self.route.find(name, port, self.allowed, deadline);
        let stream = found.and_then(|destination| destination.connect(deadline));
        let stream = stream.map_err(|error| ureq::Error::Other(Box::new(error)))?;
        SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(PROBE_AFTER))?;
        let (input, output) =
            (details.config.input_buffer_size(), details.config.output_buffer_size());
        Ok(Some(Socket { stream, buffers: LazyBuffers::new(input, output) }))
    }
}

#[derive(Debug)]
struct Socket {
    stream: TcpStream,
    buffers: LazyBuffers,
}

fn time(timeout: NextTimeout) -> Result<Option<Duration>, ureq::Error> {
    match timeout.after {
        after if after.is_not_happening() => Ok(None),
        after if after.is_zero() => Err(ureq::Error::Timeout(timeout.reason)),
        after => Ok(Some(*after)),
    }
}

/// Repeats one socket operation until a signal no longer interrupts it, within `timeout`.
fn within(
    timeout: NextTimeout,
    started: Instant,
    mut operation: impl FnMut(Option<Duration>) -> io::Result<usize>,
) -> Result<usize, ureq::Error> {
    let deadline = time(timeout)?.and_then(|time| started.checked_add(time));
    loop {
        match deadline.map(crate::dial::left).transpose().and_then(&mut operation) {
            Err(e) if e.kind() == ErrorKind::Interrupted => {}
            Err(e) if matches!(e.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                return Err(ureq::Error::Timeout(timeout.reason));
            }
            result => return Ok(result?),
        }
    }
}

impl Transport for Socket {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        let (mut sent, started) = (0, Instant::now());
        while sent < amount {
            sent += within(timeout.for_write(), started, |time| {
                self.stream.set_write_timeout(time)?;
                self.stream.write(&self.buffers.output()[sent..amount])
            })?;
        }
        Ok(())
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        let amount = within(timeout.for_read(), Instant::now(), |time| {
            self.stream.set_read_timeout(time)?;
            self.stream.read(self.buffers.input_append_buf())
        })?;
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    /// An idle connection that has anything to read was closed, or is out of step.
    fn is_open(&mut self) -> bool {
        let flags = rustix::net::RecvFlags::PEEK | rustix::net::RecvFlags::DONTWAIT;
        rustix::net::recv(&self.stream, &mut [0; 1], flags) == Err(rustix::io::Errno::AGAIN)
    }
}
