//! The egress proxy: the only way out of a cell that has hosts.

mod env;
mod request;
mod runtimes;
mod tunnel;

pub use env::proxy_env;
use pinion_error::Error;
pub use request::{Request, read_request};
pub use runtimes::ProxySetup;

use crate::Route;
use crate::acceptor::{Acceptor, lock};
use pinion_gate::{Host, Reason, Verdict};
use serde::Serialize;
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Duration;

const MAX_DENIED_HOSTS: usize = 32;
/// Past this many refusals each one waits, so that a command cannot fill the disk with the log.
const PROMPT_REFUSALS: usize = 500;
const REFUSAL_DELAY: Duration = Duration::from_millis(20);

/// One attempt to connect, for the log. It is reported before any byte goes to the server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Connection {
    /// Printable ASCII. It is empty if the request could not be read.
    pub host: String,
    pub port: u16,
    pub verdict: Verdict,
    pub reason: Reason,
    /// Why it was refused, or why an allowed one failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

impl Connection {
    /// The host as a plan would spell it.
    pub fn spelled(&self) -> String {
        match self.port {
            443 => self.host.clone(),
            port => format!("{}:{port}", self.host),
        }
    }
}

/// Serves TLS tunnels to the listed hosts until it is finished or dropped.
#[must_use = "the proxy stops when this is dropped"]
pub struct Proxy {
    acceptor: Acceptor,
    rules: Arc<Rules>,
}

struct Rules {
    hosts: Vec<Host>,
    route: Route,
    /// Taken when the proxy finishes.
    record: Mutex<Option<Record>>,
}

type Recorder = dyn Fn(&Connection) -> Result<(), Error> + Send + Sync;

struct Record {
    on_connection: Box<Recorder>,
    denied: Vec<String>,
    refusals: usize,
}

impl Proxy {
    /// A connection for which `on_connection` fails is closed before the server gets a byte.
    pub fn start(
        listener: TcpListener,
        hosts: Vec<Host>,
        route: Route,
        on_connection: impl Fn(&Connection) -> Result<(), Error> + Send + Sync + 'static,
    ) -> Self {
        let record =
            Record { on_connection: Box::new(on_connection), denied: Vec::new(), refusals: 0 };
        let rules = Arc::new(Rules { hosts, route, record: Mutex::new(Some(record)) });
        let own = Arc::clone(&rules);
        let acceptor = Acceptor::start(listener, move |client, slot| {
            // A client that went away, or an ended proxy, leaves nobody to tell.
            let _ = tunnel::serve(&own, client, slot);
        });
        Self { acceptor, rules }
    }

    /// Ends every tunnel, and returns the refused hosts in the order first seen.
    pub fn finish(self) -> Vec<String> {
        drop(self.acceptor);
        lock(&self.rules.record).take().map(|record| record.denied).unwrap_or_default()
    }
}

impl Rules {
    fn report(&self, connection: &Connection) -> std::io::Result<()> {
        let mut record = lock(&self.record);
        let record = record.as_mut().ok_or(std::io::ErrorKind::NotConnected)?;
        let recorded = (record.on_connection)(connection);
        if connection.verdict == Verdict::Block {
            let host = connection.spelled();
            let room = record.denied.len() < MAX_DENIED_HOSTS;
            if room && !connection.host.is_empty() && !record.denied.contains(&host) {
                record.denied.push(host);
            }
            record.refusals += 1;
            if record.refusals > PROMPT_REFUSALS {
                std::thread::sleep(REFUSAL_DELAY);
            }
        }
        recorded.map_err(std::io::Error::other)
    }
}
