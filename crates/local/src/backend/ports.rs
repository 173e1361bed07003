//! `network.reach` and `network.publish`: the loopback ports that cross the sandbox.

use pinion_error::Error;
use pinion_gate::Plan;
use pinion_gate::plan::Stage;
use pinion_net::Forward;
use pinion_sandbox::Cell;
use std::collections::BTreeSet;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener, TcpStream};
use std::num::NonZeroU16;
use std::sync::Arc;

/// The stages below `execute` have no network.
fn open(plan: &Plan, ports: &[NonZeroU16]) -> BTreeSet<u16> {
    ports.iter().filter(|_| plan.stage == Stage::Execute).map(|port| port.get()).collect()
}

/// The ports on which a cell must listen for [`reach`].
pub(super) fn reachable(plan: &Plan) -> Vec<u16> {
    open(plan, &plan.network.reach).into_iter().collect()
}

pub(super) fn reach(listeners: Vec<TcpListener>) -> Vec<Forward> {
    let forward = |listener: TcpListener| {
        let port = listener.local_addr().ok()?.port();
        Some(Forward::start(listener, move || {
            TcpStream::connect((Ipv4Addr::LOCALHOST, port))
                .or_else(|_| TcpStream::connect((Ipv6Addr::LOCALHOST, port)))
        }))
    };
    listeners.into_iter().filter_map(forward).collect()
}

pub(super) fn publish(plan: &Plan, cell: &Arc<Cell>) -> Result<Vec<Forward>, Error> {
    let forward = |port| {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
            Error::new(format!("could not publish port {port}: {error}"))
                .with_help("stop the program or job that uses it, or change network.publish")
        })?;
        let cell = Arc::downgrade(cell);
        Ok(Forward::start(listener, move || {
            cell.upgrade()
                .ok_or(io::ErrorKind::NotConnected)?
                .connect(port)
                .map_err(io::Error::other)
        }))
    };
    open(plan, &plan.network.publish).into_iter().map(forward).collect()
}
