//! The hosts that a job wants and lacks, and whether a person can open one to it.

pub use crate::history::{Wanted, host_of, lacks_host};

use crate::history::History;
use crate::stored::StoredJob;
use pinion_error::Error;
use pinion_gate::Host;
use pinion_gate::plan::Stage;
use pinion_store::{Level, Record};

/// How far back the log is searched for a host's name.
const ORIGIN_WINDOW: u64 = 8 << 20;

/// In the order first seen, without those that a person has allowed or refused since.
pub fn wanted(job: &Record, history: &History) -> Result<Vec<Wanted>, Error> {
    let mut all: Vec<_> = history.wanted_hosts().collect();
    if !all.is_empty() {
        let gate = job.gate()?;
        all.retain(|wanted| !gate.plan().network.hosts.contains(&wanted.host));
    }
    Ok(all)
}

/// The first call whose output named the host, if that came before any call wanted it.
pub fn seen_in(job: &Record, wanted: &Wanted) -> Option<u64> {
    let source = job.log().ok()?.first_seen(wanted.host.name(), ORIGIN_WINDOW)?;
    wanted.first_call.is_none_or(|first| source < first).then_some(source)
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
