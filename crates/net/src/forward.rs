//! Forwarding a port or a Unix socket across the sandbox's wall, for `publish` and `reach`.

use crate::acceptor::Acceptor;
use socket2::Socket;
use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

/// Joins each accepted connection to a new one. Dropping it closes the listener and all of them.
#[must_use = "forwarding stops when this is dropped"]
pub struct Forward {
    acceptor: Acceptor,
}

impl Drop for Forward {
    /// A command that sends and exits at once has still to be heard.
    fn drop(&mut self) {
        self.acceptor.linger(Duration::from_millis(500));
    }
}

impl Forward {
    /// Both sides are stream sockets. Only bytes cross, and no descriptors.
    pub fn start<Stream: Into<OwnedFd>>(
        listener: impl Into<OwnedFd>,
        connect: impl Fn() -> io::Result<Stream> + Send + Sync + 'static,
    ) -> Self {
        let acceptor = Acceptor::start(socket(listener), move |client, slot| {
            let server = connect().map(socket);
            let server = server.and_then(|server| server.set_nonblocking(false).map(|()| server));
            if let Ok(server) = server.and_then(|server| slot.keep(server)) {
                // No idle limit: database sessions and reload sockets are quiet for hours.
                crate::pump::join(client, &server, None);
            }
        });
        Self { acceptor }
    }
}

fn socket(socket: impl Into<OwnedFd>) -> Socket {
    Socket::from(socket.into())
}
