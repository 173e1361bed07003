//! Moving bytes both ways between two sockets.

use pinion_fs::locked;
use rustix::pipe::{PipeFlags, SpliceFlags, fcntl_setpipe_size, pipe_with, splice};
use socket2::Socket;
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::sync::Mutex;
use std::time::{Duration, Instant};

const BUFFER_BYTES: usize = 64 * 1024;
/// A pipe spares the copy but costs two descriptors, so only a long transfer gets one.
const SPLICE_AFTER: usize = 1 << 20;
const PIPE_BYTES: usize = 1 << 20;

/// Returns when both sides have closed, one has failed, or nothing has moved for `idle`.
pub(crate) fn join(a: &Socket, b: &Socket, idle: Option<Duration>) {
    let moved = Mutex::new(Instant::now());
    let close = || [a, b].map(|socket| socket.shutdown(Shutdown::Both));
    let one_way = |from, to| {
        if pump(from, to, idle, &moved).and_then(|()| to.shutdown(Shutdown::Write)).is_err() {
            let _ = close();
        }
    };
    std::thread::scope(|scope| {
        if std::thread::Builder::new().spawn_scoped(scope, || one_way(a, b)).is_ok() {
            one_way(b, a);
        }
    });
}

fn pump(
    mut from: &Socket,
    mut to: &Socket,
    idle: Option<Duration>,
    moved: &Mutex<Instant>,
) -> io::Result<()> {
    from.set_read_timeout(idle)?;
    to.set_write_timeout(idle)?;
    let (mut buffer, mut total) = (vec![0; BUFFER_BYTES], 0_usize);
    let mut pipe: Option<(OwnedFd, OwnedFd)> = None;
    loop {
        let read = match &pipe {
            None => from.read(&mut buffer),
            Some((_, inlet)) => splice(from, None, inlet, None, PIPE_BYTES, SpliceFlags::empty())
                .map_err(io::Error::from),
        };
        let amount = match read {
            Ok(0) => return Ok(()),
            Ok(amount) => amount,
            Err(e) if e.kind() == ErrorKind::Interrupted => continue,
            // The other direction may still be busy.
            Err(e) if e.kind() == ErrorKind::WouldBlock && Some(locked(moved).elapsed()) < idle => {
                continue;
            }
            Err(error) => return Err(error),
        };
        match &pipe {
            None => to.write_all(&buffer[..amount])?,
            Some((outlet, _)) => drain(outlet, to, amount)?,
        }
        *locked(moved) = Instant::now();
        if total < SPLICE_AFTER {
            total += amount;
            if total >= SPLICE_AFTER {
                pipe = pipe_with(PipeFlags::CLOEXEC).ok();
                // Past a user's quota a pipe is tiny, and the buffer is faster.
                pipe.take_if(|(_, inlet)| fcntl_setpipe_size(inlet, PIPE_BYTES).is_err());
            }
        }
    }
}

fn drain(outlet: &OwnedFd, to: &Socket, mut amount: usize) -> io::Result<()> {
    while amount > 0 {
        let send = || splice(outlet, None, to, None, amount, SpliceFlags::empty());
        match rustix::io::retry_on_intr(send)? {
            0 => return Err(ErrorKind::WriteZero.into()),
            sent => amount -= sent,
        }
    }
    Ok(())
}
