//! A listener with a bounded number of connections, all of which end when it is dropped.

use crate::server::{BACKLOG, MAX_CONNECTIONS};
use pinion_fs::locked;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use socket2::Socket;
use std::collections::HashMap;
use std::io;
use std::net::Shutdown;
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

pub(crate) struct Acceptor(Arc<Shared>);

struct Shared {
    listener: Socket,
    state: Mutex<State>,
    freed: Condvar,
}

#[derive(Default)]
struct State {
    stopped: bool,
    /// A connection may have left the queue, and not be among the sockets yet.
    accepting: bool,
    sockets: HashMap<u64, Vec<Arc<Socket>>>,
}

/// One connection's place among the bounded number.
pub(crate) struct Slot {
    shared: Arc<Shared>,
    id: u64,
}

impl Acceptor {
    pub(crate) fn start(
        listener: Socket,
        serve: impl Fn(&Socket, &Slot) + Send + Sync + 'static,
    ) -> Self {
        let shared = Arc::new(Shared { listener, state: Mutex::default(), freed: Condvar::new() });
        let own = Arc::clone(&shared);
        let started = shared.listener.set_nonblocking(false).and_then(|()| {
            rustix::net::listen(&shared.listener, BACKLOG)?;
            thread::Builder::new().spawn(move || accept(&own, &Arc::new(serve)))
        });
        if started.is_err() {
            // Clients are then refused, rather than left waiting.
            shared.stop();
        }
        Self(shared)
    }

    /// Gives the connections that were made so far some time to end by themselves.
    pub(crate) fn linger(&self, patience: Duration) {
        let is_busy = || {
            let waiting = self.0.has_waiting(Some(&Timespec::default()));
            let state = locked(&self.0.state);
            !state.stopped && (waiting || state.accepting || !state.sockets.is_empty())
        };
        let started = Instant::now();
        while is_busy() && started.elapsed() < patience {
            thread::sleep(Duration::from_millis(1));
        }
    }
}

fn accept(shared: &Arc<Shared>, serve: &Arc<impl Fn(&Socket, &Slot) + Send + Sync + 'static>) {
    for id in 0.. {
        let full = |state: &mut State| !state.stopped && state.sockets.len() >= MAX_CONNECTIONS;
        if shared.freed.wait_while(locked(&shared.state), full).is_ok_and(|state| state.stopped) {
            return;
        }
        locked(&shared.state).accepting = false;
        shared.has_waiting(None);
        locked(&shared.state).accepting = true;
        match shared.listener.accept() {
            Ok((client, _)) => {
                let (slot, serve) = (Slot { shared: Arc::clone(shared), id }, Arc::clone(serve));
                if let Ok(client) = slot.keep(client) {
                    // With no thread to be had, the slot drops and the client sees a close.
                    let _ = thread::Builder::new().spawn(move || serve(&client, &slot));
                }
            }
            Err(error) if Errno::from_io_error(&error) == Some(Errno::INVAL) => return,
            // Out of descriptors, for now.
            Err(_) => thread::sleep(Duration::from_millis(20)),
        }
    }
}

impl Shared {
    fn has_waiting(&self, patience: Option<&Timespec>) -> bool {
        let wait = || poll(&mut [PollFd::new(&self.listener, PollFlags::IN)], patience);
        rustix::io::retry_on_intr(wait) == Ok(1)
    }

    fn stop(&self) {
        let mut state = locked(&self.state);
        state.stopped = true;
        // On Linux this wakes a blocked `accept`, and frees the port.
        let _ = rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both);
        for socket in state.sockets.values().flatten() {
            let _ = socket.shutdown(Shutdown::Both);
        }
        self.freed.notify_all();
    }
}

impl Drop for Acceptor {
    fn drop(&mut self) {
        self.0.stop();
    }
}

impl Slot {
    /// Ties `socket` to the acceptor's life. Fails if that is over.
    pub(crate) fn keep(&self, socket: Socket) -> io::Result<Arc<Socket>> {
        let mut state = locked(&self.shared.state);
        if state.stopped {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        // A Unix socket has no such option.
        let _ = socket.set_tcp_nodelay(true);
        let socket = Arc::new(socket);
        state.sockets.entry(self.id).or_default().push(Arc::clone(&socket));
        Ok(socket)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        locked(&self.shared.state).sockets.remove(&self.id);
        self.shared.freed.notify_all();
    }
}
