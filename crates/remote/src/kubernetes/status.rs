//! What a Pod's status and a Job's events say about a runner that is starting.

use crate::fault::quote;
use pinion_error::Error;
use serde_json::Value;
use std::time::Duration;

/// A registry may be busy for a moment, and the kubelet tries again.
const PULL_PATIENCE: Duration = Duration::from_secs(30);
const CHECK_IMAGE: &str = "check remote.kubernetes.image, and that the nodes may pull it; `pinion runner image` makes one";
const NEEDS_PINION: &str = "the image needs `pinion` of this version on its PATH, and a C library that it runs with; `pinion runner image` adds it";

pub(super) enum Status {
    Waiting(Obstacle),
    Running { name: String, address: String },
    Succeeded,
    Failed(Error),
}

/// What a Pod waits for, and the cure if that lasts.
#[derive(PartialEq)]
pub(super) struct Obstacle {
    pub error: Error,
    /// How long it is borne, if not for all of `start_seconds`.
    pub patience: Option<Duration>,
}

fn waiting(cause: String, help: &str, patience: Option<Duration>) -> Obstacle {
    Obstacle { error: Error::new(cause).with_help(help), patience }
}

fn text(value: &Value) -> String {
    quote(&value.as_str().unwrap_or_default().trim().replace('\n', "; "))
}

impl Obstacle {
    pub fn no_pod() -> Self {
        let help = "see `kubectl get events`, or raise remote.kubernetes.start_seconds";
        waiting("the Job has made no Pod".into(), help, None)
    }

    /// From the message of a Job's `FailedCreate` event.
    pub fn refused(message: &Value) -> Self {
        let cause = format!("the cluster refuses the Pod: {}", text(message));
        match cause.contains("exceeded quota") {
            true => waiting(cause, "lower --parallel, or raise the namespace's quota", None),
            false => {
                let help =
                    "use a namespace that admits it; docs/fleets.md says what a runner's Pod needs";
                waiting(cause, help, Some(Duration::ZERO))
            }
        }
    }
}

pub(super) fn of(pod: &Value) -> Status {
    let status = &pod["status"];
    let state = &status["containerStatuses"][0]["state"];
    if !pod["metadata"]["deletionTimestamp"].is_null() {
        let help = "run this again; `kubectl get events` may say who deleted it";
        return Status::Failed(Error::new("the Pod was deleted").with_help(help));
    }
    match (state.get("terminated"), status["phase"].as_str()) {
        (Some(end), _) if end["exitCode"] == 0 => return Status::Succeeded,
        (Some(end), _) => {
            let (reason, said) = (text(&end["reason"]), text(&end["message"]));
            let error = Error::new(format!("the Pod ended ({reason}): {said}"));
            let help =
                if reason == "OOMKilled" { "raise remote.kubernetes.memory" } else { NEEDS_PINION };
            return Status::Failed(error.with_help(help));
        }
        (None, Some("Failed")) => {
            let error =
                Error::new(format!("the node refused the Pod: {}", text(&status["message"])));
            return Status::Failed(error.with_help("see `kubectl get events`"));
        }
        _ if state.get("running").is_some() => {
            let (name, address) = (text(&pod["metadata"]["name"]), text(&status["podIP"]));
            return Status::Running { name, address };
        }
        _ => {}
    }
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    let unplaced = conditions.find(|it| it["type"] == "PodScheduled" && it["status"] == "False");
    let (reason, said) = (text(&state["waiting"]["reason"]), text(&state["waiting"]["message"]));
    let no_image = format!("the image cannot be had ({reason}): {said}");
    Status::Waiting(match (unplaced, &*reason) {
        (Some(why), _) => waiting(
            format!("no node takes the Pod: {}", text(&why["message"])),
            "lower remote.kubernetes.cpu, memory or --parallel, add nodes, or raise start_seconds",
            None,
        ),
        (_, "ErrImagePull" | "ImagePullBackOff") => {
            waiting(no_image, CHECK_IMAGE, Some(PULL_PATIENCE))
        }
        (_, "InvalidImageName" | "ErrImageNeverPull") => {
            waiting(no_image, CHECK_IMAGE, Some(Duration::ZERO))
        }
        _ => waiting(
            format!("the Pod is being set up{}{said}", if said.is_empty() { "" } else { ": " }),
            "nodes must support user namespaces; for a large image, raise remote.kubernetes.start_seconds",
            None,
        ),
    })
}
