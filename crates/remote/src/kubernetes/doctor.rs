//! `doctor`, for a plan with a cluster: access, rights, and the sandbox in a real Pod of the image.

use super::job::Job;
use super::kubectl::{Kubectl, failure};
use super::status::Status;
use crate::Observer;
use pinion_error::Error;
use pinion_gate::plan::Kubernetes;
use pinion_local::doctor::{Check, Cure};
use pinion_store::Site;

/// As `kubectl auth can-i` takes them. deploy/kubernetes.yaml grants the same.
const RIGHTS: [&str; 10] = [
    "create jobs.batch",
    "get jobs.batch",
    "patch jobs.batch",
    "delete jobs.batch",
    "create secrets",
    "get pods",
    "list pods",
    "watch pods",
    "create pods --subresource=portforward",
    "list events",
];

/// It stops at the first check that fails, as the later ones depend on it.
pub fn examine(cluster: &Kubernetes, site: &Site, observer: Observer) -> Vec<Check> {
    let mut checks = Vec::new();
    let mut note = |name, cause, finding: Result<&str, Error>| {
        let fix =
            |error: &Error| error.help().map(|help| Cure { cause, fix: format!("help: {help}") });
        let cure = finding.as_ref().err().and_then(fix);
        let detail = finding.as_ref().copied().unwrap_or_else(|error| error.cause()).into();
        checks.push(Check { name, ok: finding.is_ok(), detail, cure });
    };
    let asked = Kubectl::for_cluster(cluster, site).and_then(|it| Ok((missing_rights(&it)?, it)));
    let access = asked.as_ref().map(|_| "kubectl reaches it, and is logged in");
    note("cluster", "kubectl or its login is not set up", access.map_err(Error::clone));
    let Ok((missing, kubectl)) = asked else { return checks };

    if !missing.is_empty() {
        let error = Error::new(format!("you may not {}", missing.join(", ")))
            .with_help("ask to be bound to the Role in deploy/kubernetes.yaml");
        note("rights", "your login lacks a role in the namespace", Err(error));
        return checks;
    }
    note("rights", "", Ok("you may make, watch, reach and remove runners"));

    let command = ["pinion", "doctor"].map(Into::into);
    let ran = Job::create(kubectl, cluster, "doctor", &command, observer)
        .and_then(|job| job.wait_for(|status| matches!(status, Status::Succeeded).then_some(())));
    let claim = "a Pod of it starts, and the sandbox works there";
    note("image", "the image or the nodes do not suit a runner", ran.map(|()| claim));
    checks
}

fn missing_rights(kubectl: &Kubectl) -> Result<Vec<&'static str>, Error> {
    let mut missing = Vec::new();
    for right in RIGHTS {
        let args: Vec<_> = ["auth", "can-i"].into_iter().chain(right.split(' ')).collect();
        let output = kubectl.output(&args, "")?;
        if output.stdout.starts_with(b"no") {
            missing.push(right);
        } else if !output.status.success() {
            return Err(failure(&String::from_utf8_lossy(&output.stderr)));
        }
    }
    Ok(missing)
}
