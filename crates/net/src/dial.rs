//! Looking a name up and connecting, within a deadline.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::mpsc;
use std::time::{Duration, Instant};

/// How long one address may take while others are still untried.
const ATTEMPT: Duration = Duration::from_secs(3);

/// The time until `deadline`, which is never zero.
pub(crate) fn left(deadline: Instant) -> io::Result<Duration> {
    let left = deadline.saturating_duration_since(Instant::now());
    if left.is_zero() { Err(ErrorKind::TimedOut.into()) } else { Ok(left) }
}

/// The system's resolver takes no deadline, so it runs on a thread that may be left behind.
pub(crate) fn lookup(name: &str, port: u16, deadline: Instant) -> io::Result<Vec<SocketAddr>> {
    if let Ok(address) = name.trim_matches(['[', ']']).parse::<IpAddr>() {
        return Ok(vec![SocketAddr::new(address, port)]);
    }
    let (sender, answer) = mpsc::channel();
    let query = (name.to_owned(), port);
    std::thread::Builder::new().spawn(move || sender.send(query.to_socket_addrs()).is_ok())?;
    Ok(answer.recv_timeout(left(deadline)?).map_err(|_| ErrorKind::TimedOut)??.collect())
}

/// Takes the two families in turn, since a network often drops all of one in silence.
pub(crate) fn connect_any(found: &[SocketAddr], deadline: Instant) -> io::Result<TcpStream> {
    let rank =
        |at: usize| found[..at].iter().filter(|a| a.is_ipv4() == found[at].is_ipv4()).count();
    let mut order: Vec<usize> = (0..found.len().min(16)).collect();
    order.sort_by_key(|&at| rank(at));
    let mut failure = io::Error::from(ErrorKind::AddrNotAvailable);
    for (tried, &at) in order.iter().enumerate() {
        let left = left(deadline)?;
        let time = if tried + 1 < order.len() { left.min(ATTEMPT) } else { left };
        match TcpStream::connect_timeout(&found[at], time) {
            Ok(stream) => return stream.set_nodelay(true).map(|()| stream),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}
