//! A runner of the job's own, in a Kubernetes Job. It is trusted no more than any other.

mod doctor;
mod identity;
mod job;
mod kubectl;
mod objects;
mod status;

pub use doctor::examine;
pub(crate) use identity::remembered_keys;

use crate::Observer;
use crate::peer::Peer;
use job::{GLANCE, Job};
use kubectl::{Kubectl, Stream};
use objects::PORT;
use pinion_error::Error;
use pinion_gate::plan::Kubernetes;
use pinion_net::{Addresses, Route};
use pinion_store::{Record, Site};
use status::Status;
use std::net::SocketAddr;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

/// For a Pod's own address, which may be of another cluster's network.
const DIRECT_PATIENCE: Duration = Duration::from_secs(2);
const FORWARD_PATIENCE: Duration = Duration::from_secs(15);
/// After `limits.job_seconds`, for taking the files in and handing the changes out.
const OVERTIME: Duration = Duration::from_secs(3600);
const MAX_TRIES: u32 = 5;

/// Dropping it removes the Job, and with that its Pod and its Secret.
pub(crate) struct Pod {
    _forward: Option<Stream>,
    job: Job,
}

/// Whether there is a `kubectl` that the project has no say in. Nothing is started.
pub(crate) fn check(site: &Site) -> Result<(), Error> {
    Kubectl::find(site).map(drop)
}

impl Pod {
    /// Makes the Job, and waits until its runner answers. It needs the job's lock.
    pub fn start(
        cluster: &Kubernetes,
        record: &Record,
        observer: Observer,
    ) -> Result<(Self, Peer), Error> {
        let kubectl = Kubectl::for_cluster(cluster, record.site())?;
        let job =
            Job::create(kubectl, cluster, record.name(), &objects::serve_command(), observer)?;
        job.identity.remember(record)?;
        let mut tries = 0;
        loop {
            // Asked each time, as a runner that does not answer has most likely ended.
            let running = job.wait_for(|status| match status {
                Status::Running { name, address } => Some(Some((name, address))),
                _ => Some(None),
            })?;
            let (name, address) = running.ok_or_else(|| Error::new("the Pod ended unused"))?;
            tries += 1;
            match connect(&job, &name, &address) {
                Ok((peer, forward)) => return Ok((Self { _forward: forward, job }, peer)),
                Err(error) if tries == MAX_TRIES => return Err(error),
                Err(error) => job.go_on(|| error)?,
            }
            std::thread::sleep(GLANCE * (1 << tries));
        }
    }

    /// From here on the runner ends by itself when its client is gone, so the deadline can be long.
    pub fn note_opened(&self, time_left: Duration) -> Result<(), Error> {
        self.job.extend(time_left.saturating_add(OVERTIME))
    }
}

fn connect(job: &Job, pod: &str, address: &str) -> Result<(Peer, Option<Stream>), Error> {
    if std::env::var_os("KUBERNETES_SERVICE_HOST").is_some()
        && let Ok(address) = address.parse()
        && let Ok(peer) = greet(job, SocketAddr::new(address, PORT), DIRECT_PATIENCE)
    {
        return Ok((peer, None));
    }
    let (pod, port) = (format!("pod/{pod}"), format!(":{PORT}"));
    let mut forward = job.kubectl.stream(&["port-forward", "--address=127.0.0.1", &pod, &port])?;
    let silent = || {
        Error::new("kubectl opened no port").with_help("check that `kubectl port-forward` works")
    };
    let address = loop {
        match forward.lines.recv_timeout(GLANCE) {
            Ok(line) => match line.split(' ').find_map(|word| word.parse().ok()) {
                Some(address) => break address,
                None => job.go_on(silent)?,
            },
            Err(RecvTimeoutError::Timeout) => job.go_on(silent)?,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(forward
                    .complaint()
                    .unwrap_or_else(silent)
                    .within("could not reach the Pod"));
            }
        }
    };
    forward.stop_listening();
    Ok((greet(job, address, FORWARD_PATIENCE)?, Some(forward)))
}

/// Only the holder of the Pod's certificate can answer, and no token is sent before it has.
fn greet(job: &Job, address: SocketAddr, patience: Duration) -> Result<Peer, Error> {
    let identity = &job.identity;
    let route = Route::pinned(identity.host.parse()?, address, identity.tls.cert.der().clone());
    let url = format!("https://{}", identity.host);
    let agent = route.agent(Addresses::Any, |config| config.timeout_global(Some(patience)))?;
    let read =
        agent.get(format!("{url}/health")).call().and_then(|it| it.into_body().read_to_vec());
    read.map_err(|cause| {
        Error::failed("reach the runner in its Pod", crate::fault::quote(&cause.to_string()))
            .with_help("check that `kubectl port-forward` works, and that the image is a runner's")
    })?;
    Ok(Peer { route, url, token: identity.token.clone(), key: identity.key.clone() })
}
