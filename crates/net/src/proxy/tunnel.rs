//! An undecrypted tunnel, from the client's TLS hello to its end.

use super::admission::{Rules, cause};
use super::request::{Hello, read_hello};
use crate::pump;
use crate::route::Destination;
use pinion_gate::{Host, Reason};
use socket2::Socket;
use std::io::{self, ErrorKind};
use std::net::Shutdown;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

const HELLO_TIME: Duration = Duration::from_secs(60);
const IDLE: Duration = Duration::from_secs(300);
/// A fatal TLS alert, `access_denied`, so that the client's message points the right way.
const ACCESS_DENIED: [u8; 7] = [21, 3, 3, 0, 2, 2, 49];

/// The server sees no connection until every check has passed.
pub(super) async fn serve(
    rules: &Rules,
    host: &Host,
    destination: Destination,
    mut client: TcpStream,
    mut bytes: Vec<u8>,
) -> io::Result<()> {
    let report = |reason, detail| rules.report(host.name(), host.port(), reason, detail);
    let Ok(Ok(hello)) = timeout(HELLO_TIME, hello(&mut client, &mut bytes)).await else {
        return report(Reason::InPlan, Some("the client left before it began TLS".into()));
    };
    let mismatch = match hello {
        Hello::Tls(Some(asked)) if Host::new(&asked, host.port()).as_ref() == Ok(host) => None,
        Hello::Tls(Some(asked)) => Some((Reason::Host, format!("the TLS server name is {asked}"))),
        Hello::Tls(None) => Some((Reason::Host, "there is no TLS server name".into())),
        _ => Some((Reason::Scheme, "the tunnel does not carry TLS".into())),
    };
    if let Some((reason, detail)) = mismatch {
        report(reason, Some(detail))?;
        return client.write_all(&ACCESS_DENIED).await;
    }

    let server = destination.open().await;
    report(Reason::InPlan, server.as_ref().err().and_then(cause))?;
    let mut server = server.map_err(io::Error::other)?;
    timeout(IDLE, server.write_all(&bytes)).await??;

    // On threads the kernel can move the bytes without a copy.
    let ends = ShutdownOnDrop(Arc::new([blocking(client)?, blocking(server)?]));
    let sockets = Arc::clone(&ends.0);
    tokio::task::spawn_blocking(move || pump::join(&sockets[0], &sockets[1], Some(IDLE))).await?;
    Ok(())
}

/// Ends the tunnel when its task is dropped.
struct ShutdownOnDrop(Arc<[Socket; 2]>);

impl Drop for ShutdownOnDrop {
    fn drop(&mut self) {
        for socket in self.0.iter() {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}

fn blocking(stream: TcpStream) -> io::Result<Socket> {
    let socket = Socket::from(stream.into_std()?);
    socket.set_nonblocking(false).map(|()| socket)
}

async fn hello(client: &mut TcpStream, bytes: &mut Vec<u8>) -> io::Result<Hello> {
    let mut buffer = [0; 4096];
    loop {
        match read_hello(bytes) {
            Hello::Incomplete => match client.read(&mut buffer).await? {
                0 => return Err(ErrorKind::UnexpectedEof.into()),
                amount => bytes.extend_from_slice(&buffer[..amount]),
            },
            hello => return Ok(hello),
        }
    }
}
