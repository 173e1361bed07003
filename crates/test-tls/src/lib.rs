//! HTTPS servers on loopback, with their own authority. Internal to Pinion's tests.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose,
};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

/// A certificate authority that lives as long as one test.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// With names in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

/// Serves one request a connection, until the test process ends.
pub struct Server {
    pub address: SocketAddr,
    connections: Arc<AtomicUsize>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Default for Authority {
    fn default() -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "Pinion test authority");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }
}

impl Authority {
    /// The content for `network.ca_file`.
    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// A server's side of TLS, with a certificate for `names`.
    pub fn server_config(&self, names: &[&str]) -> Arc<ServerConfig> {
        let names: Vec<String> = names.iter().map(|&name| name.into()).collect();
        let (mut params, key) =
            (CertificateParams::new(names).unwrap(), KeyPair::generate().unwrap());
        params.use_authority_key_identifier_extension = true;
        let chain = vec![params.signed_by(&key, &self.0).unwrap().der().clone()];
        #[allow(deprecated, reason = "the same provider as the product")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = ServerConfig::builder_with_provider(provider);
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let key = PrivatePkcs8KeyDer::from(key.serialize_der());
        Arc::new(config.with_single_cert(chain, key.into()).unwrap())
    }

    /// `handler` writes the whole response, with [`reply`] or byte by byte.
    pub fn serve(
        &self,
        names: &[&str],
        handler: impl Fn(&Request, &mut dyn Write) -> io::Result<()> + Send + Sync + 'static,
    ) -> Server {
        self.serve_at("127.0.0.1", names, handler)
    }

    /// Like [`serve`](Self::serve), on an address of the test's own network namespace.
    pub fn serve_at(
        &self,
        address: &str,
        names: &[&str],
        handler: impl Fn(&Request, &mut dyn Write) -> io::Result<()> + Send + Sync + 'static,
    ) -> Server {
        let (config, handler) = (self.server_config(names), Arc::new(handler));
        let listener = TcpListener::bind((address, 0)).unwrap();
        let address = listener.local_addr().unwrap();
        let server = Server { address, connections: Arc::default(), requests: Arc::default() };
        let (connections, requests) = (server.connections.clone(), server.requests.clone());
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                connections.fetch_add(1, Ordering::SeqCst);
                let (config, handler, requests) =
                    (config.clone(), handler.clone(), requests.clone());
                thread::spawn(move || -> io::Result<()> {
                    socket.set_nodelay(true)?;
                    let mut tls = StreamOwned::new(ServerConnection::new(config).unwrap(), socket);
                    let request = read_request(&mut tls)?;
                    requests.lock().unwrap().push(request.clone());
                    handler(&request, &mut tls)?;
                    tls.conn.send_close_notify();
                    tls.flush()
                });
            }
        });
        server
    }
}

fn read_request(tls: &mut StreamOwned<ServerConnection, TcpStream>) -> io::Result<Request> {
    let mut reader = BufReader::new(tls);
    let mut lines = reader.by_ref().lines();
    let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)??;
    let mut words = first.split(' ').map(str::to_owned);
    let (method, path) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let mut request = Request { method, path, headers: Vec::new(), body: Vec::new() };
    for line in lines {
        let line = line?;
        let Some((name, value)) = line.split_once(':') else { break };
        request.headers.push((name.to_ascii_lowercase(), value.trim().into()));
    }
    let length = request.header("content-length").map_or(0, |length| length.parse().unwrap());
    reader.take(length).read_to_end(&mut request.body)?;
    Ok(request)
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }
}

impl Server {
    /// How many TCP connections it has accepted.
    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

/// Writes a whole response. Each of `headers` is a line such as `Content-Type: text/html`.
pub fn reply(out: &mut dyn Write, status: u16, headers: &[&str], body: &[u8]) -> io::Result<()> {
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    let length = body.len();
    let head = format!("HTTP/1.1 {status} Test\r\nConnection: close\r\nContent-Length: {length}");
    out.write_all(format!("{head}\r\n{headers}\r\n").as_bytes())?;
    out.write_all(body)
}
