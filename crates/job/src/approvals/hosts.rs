//! The hosts that a job wants and lacks, and whether a person can open one to it.

use crate::history::History;
use crate::stored::StoredJob;
use pinion_error::Error;
use pinion_gate::Host;
use pinion_gate::plan::Stage;
use pinion_store::{Level, Record};
use serde_json::Value;

/// A job can make up names without end. Past this many, the oldest that do not wait are dropped.
const MAX_WANTED: usize = 100;

/// A host that a command was refused, or waits for.
pub struct Wanted<'a> {
    pub host: Host,
    /// How many connections to it wait.
    pub waiting: usize,
    /// The log's entry for the latest that was refused or began to wait.
    pub event: &'a Value,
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

/// In the order first seen, without those that a person has allowed since.
pub fn wanted<'a>(job: &Record, history: &'a History) -> Result<Vec<Wanted<'a>>, Error> {
    let mut all: Vec<Wanted<'a>> = Vec::new();
    for event in &history.events {
        match event["event"].as_str() {
            Some("stop" | "sandbox") => all.iter_mut().for_each(|wanted| wanted.waiting = 0),
            Some("approve" | "approve-hosts") => {
                let approved = named_in(event);
                all.retain(|wanted| !approved.contains(&wanted.host));
            }
            _ => {}
        }
        let Some(host) = host_of(event).filter(|_| lacks_host(event)) else { continue };
        let waits = event["verdict"] == "ask";
        match all.iter_mut().find(|wanted| wanted.host == host) {
            Some(wanted) => {
                wanted.waiting =
                    if waits { wanted.waiting + 1 } else { wanted.waiting.saturating_sub(1) };
                wanted.event = event;
            }
            None => all.push(Wanted { host, waiting: waits.into(), event }),
        }
        if all.len() > MAX_WANTED {
            all.remove(all.iter().position(|wanted| wanted.waiting == 0).unwrap_or(0));
        }
    }
    let gate = job.gate()?;
    all.retain(|wanted| !gate.plan().network.hosts.contains(&wanted.host));
    if !job.is_running() {
        all.iter_mut().for_each(|wanted| wanted.waiting = 0);
    }
    Ok(all)
}

/// The hosts of a logged approval.
pub(super) fn named_in(approval: &Value) -> Vec<Host> {
    let names = approval["hosts"].as_array().into_iter().flatten();
    names.filter_map(|name| name.as_str()?.parse().ok()).collect()
}

/// Those of `hosts` that the job lacks. An approval that could have no effect is refused.
pub fn missing(job: &Record, hosts: &[Host]) -> Result<Vec<Host>, Error> {
    let (name, gate) = (job.name(), job.gate()?);
    let (cause, help) = if job.is_applied() {
        ("has been applied, and is closed", "add --save to keep the host for new jobs")
    } else if job.is_remote() {
        (
            "runs on a runner, which takes its hosts only at the start",
            "list the host in network.hosts, pin the plan, and start a new job",
        )
    } else if job.level() == Level::Landlock {
        (
            "runs at the landlock level, which gives no command the network",
            "start a new job with --sandbox namespaces",
        )
    } else if gate.plan().stage != Stage::Execute {
        (
            "is at a stage that gives no command the network",
            "raise `stage` in the plan, pin it, and start a new job",
        )
    } else {
        let open = &gate.plan().network.hosts;
        return Ok(hosts.iter().filter(|host| !open.contains(host)).cloned().collect());
    };
    Err(Error::new(format!("job {name} {cause}")).with_help(help))
}
