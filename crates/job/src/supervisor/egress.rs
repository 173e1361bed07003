//! A grant's hosts: the proxy on the loopback of its cell.

use crate::Error;
use crate::log::Log;
use pinion_gate::Host;
use pinion_net::{Connection, Proxy, ProxySetup, Route};
use pinion_sandbox::{Cell, Mount, Program, Spec};
use serde_json::json;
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
            Error::new("network.reach leaves no port for the proxy\nhelp: list fewer ports")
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
        cell: &Arc<Cell>,
        log: &Arc<Log>,
        call: u64,
    ) -> Result<Proxy, Error> {
        let listener = listeners.pop().ok_or_else(|| Error::new("the cell has no proxy port"))?;
        let (cell, log) = (Arc::downgrade(cell), Arc::clone(log));
        let record = move |connection: &Connection| {
            let mut fields = json!(connection);
            fields["call"] = call.into();
            // A connection that cannot be logged must not be used.
            if log.append("connection", fields).is_err()
                && let Some(cell) = cell.upgrade()
            {
                cell.kill();
            }
        };
        Ok(Proxy::start(listener, self.hosts, self.route, record))
    }
}
