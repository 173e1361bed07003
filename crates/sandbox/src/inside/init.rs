//! A cell's first process: it builds the cell, then serves the host until the host is gone.

use super::{confine, reaper, rename, root};
use crate::protocol::{Ended, Enforced, Handle, Ready, Request};
use crate::{Channel, Level, Signals, Spec, process_tree, sys};
use pinion_error::{Context, Error};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{AddressFamily, SocketType};
use rustix::process::{Signal, WaitOptions, kill_process, wait};
use std::collections::HashSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

struct Init {
    host: Channel,
    children: Signals,
    renames: Option<OwnedFd>,
    reapers: HashSet<i32>,
    _lock: Option<OwnedFd>,
}

pub fn main(host: Channel) {
    // What needs no plan is made while the host is still surveying the project.
    let entered = enter_namespaces();
    let Ok(((), _)) = host.receive() else { return };
    let base = entered.and_then(|()| root::Base::new());
    let Ok((mut spec, fds)) = host.receive::<Spec>() else { return };
    let mut fds = fds.into_iter();
    for mount in &mut spec.mounts {
        if matches!(mount.kind, crate::spec::Kind::Lent { .. }) {
            mount.lent = fds.next();
        }
    }
    let mut handles = Vec::new();
    let (enforced, renames, children) = match base.and_then(|base| build(base, &spec, &mut handles))
    {
        Ok(built) => built,
        Err(error) => return drop(host.send(&Ready::Err(error), &[])),
    };
    let (names, handles): (Vec<Handle>, Vec<OwnedFd>) = handles.into_iter().unzip();
    let borrowed: Vec<_> = handles.iter().map(AsFd::as_fd).collect();
    if host.send(&Ready::Ok((enforced, names)), &borrowed).is_ok() {
        drop((handles, spec));
        Init { host, children, renames, reapers: HashSet::new(), _lock: fds.next() }.serve();
    }
}

/// Init of a cell without namespaces, once it is confined. `signals` has SIGCHLD and SIGTERM.
pub fn serve_below_monitor(host: Channel, signals: Signals) {
    Init { host, children: signals, renames: None, reapers: HashSet::new(), _lock: None }.serve();
}

fn enter_namespaces() -> Result<(), Error> {
    sys::unshare().context("create mount, network and IPC namespaces")?;
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None);
    sys::bring_up_loopback(socket.context("open a socket")?.as_fd())
        .context("bring up the loopback")
}

fn build(
    base: root::Base,
    spec: &Spec,
    handles: &mut Vec<(Handle, OwnedFd)>,
) -> Result<(Enforced, Option<OwnedFd>, Signals), Error> {
    root::enter(base, spec, handles)?;
    for &port in &spec.listen {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        handles.push((
            Handle::Listener,
            listener.context(format_args!("listen on port {port}"))?.into(),
        ));
    }
    let process_limit = confine::limit_processes(spec.processes)?;
    confine::drop_privileges()?;
    let landlock = confine::apply_landlock(spec)?;
    let renames = confine::filter_system_calls()?;
    let children = Signals::catch(&[Signal::CHILD]).context("watch for ended processes")?;
    let listens = renames.is_some();
    Ok((Enforced { level: Level::Namespaces, landlock, process_limit, listens }, renames, children))
}

impl Init {
    fn serve(mut self) {
        loop {
            let sources = [
                Some(self.host.as_fd()),
                Some(self.children.as_fd()),
                self.renames.as_ref().map(AsFd::as_fd),
            ];
            let mut fds: Vec<_> = sources
                .into_iter()
                .flatten()
                .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
                .collect();
            if poll(&mut fds, None).is_err() {
                continue;
            }
            let ready: Vec<bool> = fds.iter().map(|fd| !fd.revents().is_empty()).collect();
            if let (Some(true), Some(renames)) = (ready.get(2), &self.renames) {
                rename::serve(renames.as_fd());
            }
            if ready[1] {
                self.reap();
            }
            if !ready[0] {
                continue;
            }
            let answer = match self.host.receive() {
                Ok((Request::Reaper, fds)) => {
                    let mut fds = fds.into_iter();
                    let (channel, cgroup) = (fds.next().map(Channel::from), fds.next());
                    #[expect(unsafe_code, reason = "only the caller knows its threads")]
                    // SAFETY: init is entered at the start of `main`, and starts no thread.
                    let forked = unsafe { sys::fork() };
                    match forked.context("start a process") {
                        Ok(None) => {
                            drop(self);
                            reaper::main(channel, cgroup)
                        }
                        Ok(Some(reaper)) => self.reapers.extend([reaper.as_raw_pid()]),
                        Err(error) => {
                            let ended = Ended { exit: Err(error), idle: false };
                            channel.map(|channel| channel.send(&ended, &[]));
                        }
                    }
                    continue;
                }
                Ok((Request::Terminal, _)) => terminal().context("open a terminal"),
                Ok((Request::Connect(port), _)) => connect(port).context("reach the job's port"),
                Ok((Request::Empty, _)) => {
                    self.empty();
                    Ok(Vec::new())
                }
                Err(_) => return self.empty(),
            };
            let fds: Vec<_> = answer.iter().flatten().map(AsFd::as_fd).collect();
            let _ = self.host.send(&answer.as_ref().map(drop), &fds);
        }
    }

    /// A reaper outlives all that its command started. If one was killed, its orphans go too.
    fn reap(&mut self) {
        if std::iter::from_fn(|| self.children.next()).any(|signal| signal == Signal::TERM) {
            // The monitor was killed.
            self.empty();
            sys::exit(0);
        }
        let mut orphans = false;
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
            if status.stopped() {
                let _ = kill_process(pid, Signal::CONT);
            } else {
                orphans |=
                    !self.reapers.remove(&pid.as_raw_pid()) || status.exit_status() != Some(0);
            }
        }
        if orphans {
            process_tree::kill_descendants(&self.reapers);
        }
    }

    fn empty(&mut self) {
        if rustix::process::getpid().is_init() {
            sys::kill_namespace();
            while !matches!(wait(WaitOptions::empty()), Err(rustix::io::Errno::CHILD)) {}
        } else {
            process_tree::end_descendants();
        }
        self.reapers.clear();
    }
}

fn terminal() -> rustix::io::Result<Vec<OwnedFd>> {
    crate::unmounted::terminal().map(|(ours, theirs)| vec![ours, theirs])
}

/// A server that was told `localhost` may listen on either address.
fn connect(port: u16) -> std::io::Result<Vec<OwnedFd>> {
    let at = |address: IpAddr| {
        TcpStream::connect_timeout(&(address, port).into(), Duration::from_secs(1))
    };
    let stream = at(Ipv4Addr::LOCALHOST.into()).or_else(|_| at(Ipv6Addr::LOCALHOST.into()))?;
    Ok(vec![stream.into()])
}
