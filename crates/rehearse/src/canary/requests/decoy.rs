//! An HTTPS server on loopback for any name. As a registry, it has one release, made today.

use pinion_error::{Context, Error};
use pinion_fs::locked;
use pinion_gate::Host;
use pinion_gate::plan::RegistryKind;
use pinion_net::Authority;
use pinion_net::rustls::StreamOwned;
use pinion_net::rustls::server::Acceptor;
use serde_json::json;
use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tempfile::NamedTempFile;

/// It stops when dropped.
pub(super) struct Decoy {
    pub address: SocketAddr,
    pub authority: Arc<Authority>,
    /// The authority's certificate, for `network.ca_file`.
    pub authority_file: NamedTempFile,
    listener: TcpListener,
    heads: Arc<Mutex<Vec<String>>>,
}

/// Where the release lies, below the registry's address.
pub(super) fn young_file(kind: RegistryKind) -> &'static str {
    match kind {
        RegistryKind::Npm => "decoy/-/decoy-1.0.0.tgz",
        RegistryKind::Pypi => "decoy/decoy-1.0.0.tar.gz",
        RegistryKind::Cargo => "files/decoy/1.0.0/download",
        RegistryKind::Go => "example.com/decoy/@v/v1.0.0.zip",
    }
}

impl Decoy {
    pub fn start() -> Result<Self, Error> {
        let (authority, heads) = (Arc::new(Authority::new(None)?), Arc::<Mutex<Vec<_>>>::default());
        let start = || {
            let mut authority_file = NamedTempFile::new()?;
            authority_file
                .write_all(&pinion_net::pem(std::slice::from_ref(authority.certificate())))?;
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            let own = (listener.try_clone()?, Arc::clone(&authority), Arc::clone(&heads));
            std::thread::Builder::new().spawn(move || {
                while let Ok((client, _)) = own.0.accept() {
                    serve(client, &own.1, &own.2);
                }
            })?;
            let address = listener.local_addr()?;
            std::io::Result::Ok(Self { address, authority, authority_file, listener, heads })
        };
        start().context("start a decoy server")
    }

    /// The head of each request since the last call.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut locked(&self.heads))
    }
}

impl Drop for Decoy {
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both);
    }
}

fn serve(mut client: TcpStream, authority: &Authority, heads: &Mutex<Vec<String>>) -> Option<()> {
    client.set_read_timeout(Some(Duration::from_secs(10))).ok()?;
    let mut acceptor = Acceptor::default();
    let hello = loop {
        acceptor.read_tls(&mut client).ok().filter(|&length| length > 0)?;
        if let Some(hello) = acceptor.accept().ok()? {
            break hello;
        }
    };
    let config =
        authority.server(&Host::new(hello.client_hello().server_name()?, 443).ok()?).ok()?;
    let mut tls = StreamOwned::new(hello.into_connection(config).ok()?, client);
    let lines = BufReader::new(&mut tls).lines().map_while(Result::ok);
    let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
    let body = metadata(&head).unwrap_or_default();
    locked(heads).push(head);
    let fields = "Connection: close\r\nContent-Type: application/json\r\nContent-Length";
    write!(tls, "HTTP/1.1 200 OK\r\n{fields}: {}\r\n\r\n{body}", body.len()).ok()?;
    tls.flush().ok()
}

/// One document that each kind of registry reads as its own.
fn metadata(head: &str) -> Option<String> {
    let host = head.lines().find_map(|line| line.strip_prefix("host: "))?;
    let base = head.split(' ').nth(1)?.trim_end_matches("config.json");
    let now = jiff::Timestamp::now().to_string();
    let document = json!({
        "versions": { "1.0.0": {} }, "time": { "1.0.0": now },
        "files": [{ "url": "decoy-1.0.0.tar.gz", "upload-time": now }],
        "dl": format!("https://{host}{base}files"), "vers": "1.0.0", "pubtime": now,
        "Version": "v1.0.0", "Time": now,
    });
    Some(document.to_string())
}
