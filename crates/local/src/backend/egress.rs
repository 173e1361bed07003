//! A grant's hosts: the proxy on the loopback of its cell.

use pinion_error::Error;
use pinion_gate::Host;
use pinion_net::{Connection, Proxy, ProxySetup, Route};
use pinion_sandbox::{Mount, Program, Spec};
use pinion_store::log::{By, Event, Log};
use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;

const FOLDER: &str = "/run/pinion/net";
/// Above the ports that the kernel hands out, and none that a tool would pick. It is the same each
/// time, because some tools save the proxy's address.
const FIRST_PORT: u16 = 61080;

pub(super) struct Egress {
    route: Route,
    hosts: Vec<Host>,
}

impl Egress {
    /// Readies a cell and its program for `hosts`. The proxy's port is the last of `spec.listen`.
    pub fn prepare(
        route: &Route,
        hosts: &[Host],
        spec: &mut Spec,
        program: &mut Program,
    ) -> Result<Option<Self>, Error> {
        if hosts.is_empty() {
            return Ok(None);
        }
        let port = (FIRST_PORT..=u16::MAX).find(|port| !spec.listen.contains(port));
        let port = port.ok_or_else(|| {
            Error::new("network.reach leaves no port for the proxy").with_help("list fewer ports")
        })?;
        let setup = ProxySetup::new(route, port, Path::new(FOLDER))?;
        setup.add_to(&mut program.env);
        spec.mounts.extend(setup.files.into_iter().map(|(at, content)| Mount::file(content, at)));
        spec.listen.push(port);
        Ok(Some(Self { route: route.clone(), hosts: hosts.into() }))
    }

    /// Takes the proxy's socket from the cell's `listeners`, and serves it.
    pub fn open(
        self,
        listeners: &mut Vec<TcpListener>,

        log: &Arc<Log>,
        call: u64,
    ) -> Result<Proxy, Error> {
        let listener = listeners.pop().ok_or_else(|| Error::new("the cell has no proxy port"))?;
        Ok(Proxy::start(listener, self.hosts, self.route, log_connections(log, Some(call), None)))
    }
}

/// For a [`Proxy`], which refuses a connection that cannot be logged.
pub fn log_connections(
    log: &Arc<Log>,
    call: Option<u64>,
    by: Option<By>,
) -> impl Fn(&Connection) -> Result<(), Error> + use<> {
    let log = Arc::clone(log);
    move |&Connection { ref host, port, verdict, reason, ref detail }| {
        let detail = detail.as_deref();
        log.append(&Event::Connection { host, port, verdict, reason, detail, call, by })
    }
}
