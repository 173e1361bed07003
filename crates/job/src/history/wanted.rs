//! The hosts that a log shows a job to want.

use pinion_gate::Host;
use serde_json::Value;

/// A job can make up names without end. Past this many, the oldest that do not wait are dropped.
const MAX_WANTED: usize = 100;

/// A host that a command was refused, or waits for.
#[derive(Clone)]
pub struct Wanted {
    pub host: Host,
    /// How many connections to it wait.
    pub waiting: usize,
    /// The log's entry for the latest that was refused or began to wait.
    pub event: Value,
    /// The first call that wanted it, if that is known.
    pub first_call: Option<u64>,
}

#[derive(Default)]
pub(super) struct WantedHosts {
    all: Vec<Wanted>,
    /// A person has said no to these, so they are listed again only if one waits.
    refused: Vec<Host>,
}

impl WantedHosts {
    pub fn iter(&self) -> impl Iterator<Item = &Wanted> {
        self.all.iter()
    }

    pub fn note(&mut self, event: Value) {
        match event["event"].as_str() {
            Some("stop" | "sandbox") => self.all.iter_mut().for_each(|wanted| wanted.waiting = 0),
            Some(kind @ ("approve" | "approve-hosts" | "refuse")) => {
                let answered = named_in(&event);
                self.all.retain(|wanted| !answered.contains(&wanted.host));
                self.refused.extend(answered.into_iter().filter(|_| kind == "refuse"));
            }
            _ => {
                if let Some(host) = host_of(&event).filter(|_| lacks_host(&event)) {
                    self.note_connection(host, event);
                }
            }
        }
    }

    fn note_connection(&mut self, host: Host, event: Value) {
        let (waits, first_call) = (event["verdict"] == "ask", event["call"].as_u64());
        match self.all.iter_mut().find(|wanted| wanted.host == host) {
            Some(wanted) => {
                wanted.waiting =
                    if waits { wanted.waiting + 1 } else { wanted.waiting.saturating_sub(1) };
                (wanted.event, wanted.first_call) = (event, wanted.first_call.or(first_call));
            }
            None if !waits && self.refused.contains(&host) => {}
            None => self.all.push(Wanted { host, waiting: waits.into(), event, first_call }),
        }
        if self.all.len() > MAX_WANTED {
            self.all.remove(self.all.iter().position(|wanted| wanted.waiting == 0).unwrap_or(0));
        }
    }
}

/// The host of a logged connection.
pub fn host_of(event: &Value) -> Option<Host> {
    let port = event["port"].as_u64().filter(|_| event["event"] == "connection")?;
    Host::new(event["host"].as_str()?, port.try_into().ok().filter(|port| *port > 0)?).ok()
}

/// Whether a command's connection was refused, or began to wait, only because no list has its host.
pub fn lacks_host(event: &Value) -> bool {
    event["reason"] == "host" && event["detail"].is_null() && event["by"].is_null()
}

/// The hosts of a logged approval or refusal.
pub fn named_in(answer: &Value) -> Vec<Host> {
    let names = answer["hosts"].as_array().into_iter().flatten();
    names.filter_map(|name| name.as_str()?.parse().ok()).collect()
}
