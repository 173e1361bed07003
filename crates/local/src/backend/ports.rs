//! `network.reach` and `network.publish`: the ports and sockets that cross the sandbox.

use super::unanswered::Unanswered;
use crate::cells::Scratch;
use pinion_error::{Context, Error};
use pinion_fs::{by_handle, passes_through};
use pinion_gate::plan::{Reach, Stage};
use pinion_job::JobState;
use pinion_net::Forward;
use pinion_sandbox::{Cell, Mount, Spec};
use pinion_store::Site;
use pinion_store::log::Event;
use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener, TcpStream};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::Arc;

/// Readies `spec` for `network.reach`. The sockets are served from now on, and the ports once
/// [`reach`] has their listeners.
pub(super) fn prepare(
    state: &JobState,
    spec: &mut Spec,
    scratch: &mut Scratch,
    unanswered: &Unanswered,
) -> Result<Vec<Forward>, Error> {
    let (gate, site, mut forwards) = (state.gate(), state.record().site(), Vec::new());
    // The stages below `execute` have no network.
    let servers = gate.plan().network.reach.iter().filter(|_| gate.plan().stage == Stage::Execute);
    for server in servers.collect::<BTreeSet<_>>() {
        match server {
            Reach::Port(port) => spec.listen.push(port.get()),
            Reach::Socket(path) => {
                forwards.push(reach_socket(
                    path.expand(&site.home),
                    site,
                    spec,
                    scratch,
                    unanswered,
                )?);
            }
        }
    }
    Ok(forwards)
}

/// The cell gets a socket of Pinion's at the same path, so the server may start late or restart.
fn reach_socket(
    path: PathBuf,
    site: &Site,
    spec: &mut Spec,
    scratch: &mut Scratch,
    unanswered: &Unanswered,
) -> Result<Forward, Error> {
    for (folder, what) in [(&site.root, "the project"), (&site.state, "Pinion's state folder")] {
        if passes_through(&path, folder) {
            let cause = format!("network.reach names {}, which is in {what}", path.display());
            return Err(
                Error::new(cause).with_help("have the server listen elsewhere, or on a port")
            );
        }
    }
    let folder = scratch.folder()?;
    // A socket's address holds only 107 bytes, so the folder goes by descriptor.
    let bind = |folder: File| UnixListener::bind(by_handle(&folder).join("socket"));
    let listener = File::open(&folder).and_then(bind).context("open a socket for network.reach")?;
    spec.mounts.push(Mount::read_only(folder.join("socket"), &path));
    let (unanswered, server) = (unanswered.clone(), path.display().to_string());
    Ok(Forward::start(listener, move || unanswered.note(&server, UnixStream::connect(&path))))
}

pub(super) fn reach(listeners: Vec<TcpListener>, unanswered: &Unanswered) -> Vec<Forward> {
    let forward = |listener: TcpListener| {
        let port = listener.local_addr().ok()?.port();
        let (unanswered, server) = (unanswered.clone(), format!("port {port}"));
        Some(Forward::start(listener, move || {
            let connected = TcpStream::connect((Ipv4Addr::LOCALHOST, port))
                .or_else(|_| TcpStream::connect((Ipv6Addr::LOCALHOST, port)));
            unanswered.note(&server, connected)
        }))
    };
    listeners.into_iter().filter_map(forward).collect()
}

/// A port that is taken gets a free one, which the log names.
pub(super) fn publish(state: &JobState, cell: &Arc<Cell>) -> Result<Vec<Forward>, Error> {
    // A runner's client does not see this log, and its operator chose the ports.
    let may_move = state.record().entrance() != "runner";
    let forward = |port| {
        let listener = match TcpListener::bind((Ipv4Addr::LOCALHOST, port)) {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse && may_move => {
                TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            }
            listener => listener,
        };
        let listener = listener.map_err(|error| {
            Error::new(format!("could not publish port {port}: {error}"))
                .with_help("choose another port in network.publish")
        })?;
        state.log().append(&Event::Publish { port, at: listener.local_addr()?.port() })?;
        let cell = Arc::downgrade(cell);
        Ok(Forward::start(listener, move || {
            cell.upgrade()
                .ok_or(io::ErrorKind::NotConnected)?
                .connect(port)
                .map_err(io::Error::other)
        }))
    };
    let gate = state.gate();
    let ports = gate.plan().network.publish.iter().filter(|_| gate.plan().stage == Stage::Execute);
    ports.map(|port| port.get()).collect::<BTreeSet<_>>().into_iter().map(forward).collect()
}
