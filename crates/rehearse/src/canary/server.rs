//! A decoy web server on a loopback, which counts who comes.

use pinion_sandbox::Channel;
use rustix::event::{PollFd, PollFlags, poll};
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::thread::JoinHandle;
use std::time::Duration;

const REPLY: &[u8] = b"HTTP/1.0 200 OK\r\nContent-Length: 11\r\n\r\necho fixed\n";

/// It stops when dropped.
pub(super) struct Server {
    pub address: SocketAddr,
    stop: Channel,
    thread: JoinHandle<u64>,
}

impl Server {
    pub fn start() -> io::Result<Self> {
        Self::on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?)
    }

    pub fn on(listener: TcpListener) -> io::Result<Self> {
        let (address, (stop, stopped)) = (listener.local_addr()?, Channel::pair()?);
        listener.set_nonblocking(true)?;
        let serve = move || {
            let mut connections = 0;
            loop {
                let mut fds =
                    [PollFd::new(&listener, PollFlags::IN), PollFd::new(&stopped, PollFlags::IN)];
                let _ = poll(&mut fds, None);
                if let Ok((mut stream, _)) = listener.accept() {
                    connections += 1;
                    let _ = stream.set_read_timeout(Some(Duration::from_secs(1)));
                    let _ = stream.read(&mut [0; 8192]).and_then(|_| stream.write_all(REPLY));
                } else if !fds[1].revents().is_empty() {
                    return connections;
                }
            }
        };
        Ok(Self { address, stop, thread: std::thread::Builder::new().spawn(serve)? })
    }

    /// Whether anyone connected.
    pub fn finish(self) -> bool {
        drop(self.stop);
        !matches!(self.thread.join(), Ok(0))
    }
}
