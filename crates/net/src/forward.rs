//! Forwarding a port across the sandbox's wall, for `publish` and `reach`.

use crate::acceptor::Acceptor;
use std::io;
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

/// Joins each accepted connection to a new one. Dropping it closes the port and all of them.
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
    pub fn start(
        listener: TcpListener,
        connect: impl Fn() -> io::Result<TcpStream> + Send + Sync + 'static,
    ) -> Self {
        let acceptor = Acceptor::start(listener, move |client, slot| {
            let server =
                connect().and_then(|server| server.set_nonblocking(false).map(|()| server));
            if let Ok(server) = server.and_then(|server| slot.keep(server)) {
                // No idle limit: database sessions and reload sockets are quiet for hours.
                crate::pump::join(client, &server, None);
            }
        });
        Self { acceptor }
    }
}
