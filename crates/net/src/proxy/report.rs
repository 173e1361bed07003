//! Telling the log of each attempt to connect.

use pinion_error::Error;
use pinion_fs::locked;
use pinion_gate::{Reason, Verdict};
use serde::Serialize;
use std::io;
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

#[derive(Clone)]
pub struct Reporter(Arc<Shared>);

struct Shared {
    /// Taken when the proxy ends.
    record: Mutex<Option<Record>>,
    /// Held by a refusal while it is delayed.
    delay: Mutex<()>,
}

type Recorder = dyn Fn(&Connection) -> Result<(), Error> + Send + Sync;

struct Record {
    on_connection: Box<Recorder>,
    denied: Vec<String>,
    refusals: usize,
}

impl Reporter {
    pub(super) fn new(
        on_connection: impl Fn(&Connection) -> Result<(), Error> + Send + Sync + 'static,
    ) -> Self {
        let record =
            Record { on_connection: Box::new(on_connection), denied: Vec::new(), refusals: 0 };
        Self(Arc::new(Shared { record: Mutex::new(Some(record)), delay: Mutex::default() }))
    }

    /// On an error the connection must be refused.
    pub fn report(&self, connection: &Connection) -> io::Result<()> {
        let (recorded, is_flood) = {
            let mut record = locked(&self.0.record);
            let record = record.as_mut().ok_or(io::ErrorKind::NotConnected)?;
            let is_refusal = connection.verdict == Verdict::Block;
            if is_refusal {
                let host = connection.spelled();
                let room = record.denied.len() < MAX_DENIED_HOSTS;
                if room && !connection.host.is_empty() && !record.denied.contains(&host) {
                    record.denied.push(host);
                }
                record.refusals += 1;
            }
            ((record.on_connection)(connection), is_refusal && record.refusals > PROMPT_REFUSALS)
        };
        if is_flood {
            tokio::task::block_in_place(|| {
                let _turn = locked(&self.0.delay);
                std::thread::sleep(REFUSAL_DELAY);
            });
        }
        recorded.map_err(io::Error::other)
    }

    /// Fails every later report, and returns the refused hosts in the order first seen.
    pub(super) fn close(&self) -> Vec<String> {
        locked(&self.0.record).take().map(|record| record.denied).unwrap_or_default()
    }
}
