//! One Kubernetes Job, from its making to its removal.

use super::identity::Identity;
use super::kubectl::Kubectl;
use super::objects::{self, LABEL};
use super::status::{self, Obstacle, Status};
use crate::Observer;
use crate::fault::quote;
use pinion_error::Error;
use pinion_gate::plan::Kubernetes;
use serde_json::{Value, json};
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

pub(super) const GLANCE: Duration = Duration::from_millis(100);
/// A start that takes no longer than this needs no word of progress, and no look at events.
const QUIET: Duration = Duration::from_secs(3);

pub(super) struct Job {
    pub kubectl: Kubectl,
    pub name: String,
    pub identity: Identity,
    /// Pinion's name for the job.
    title: String,
    began: Instant,
    start_time: Duration,
    observer: Observer,
}

impl Job {
    pub fn create(
        kubectl: Kubectl,
        cluster: &Kubernetes,
        title: &str,
        command: &[String],
        observer: Observer,
    ) -> Result<Self, Error> {
        let (name, began) = (format!("pinion-{}", pinion_fs::random_hex(6)?), Instant::now());
        let identity = Identity::generate(&name)?;
        let made = kubectl.create(&objects::job(cluster, &name, title, command), "make the Job")?;
        let start_time = Duration::from_secs(cluster.start_seconds.get());
        let job =
            Self { kubectl, name, identity, title: title.into(), began, start_time, observer };
        let secret = objects::secret(&job.name, &made["metadata"]["uid"], &job.identity);
        job.kubectl.create(&secret, "make the Job's Secret")?;
        Ok(job)
    }

    /// Watches the Pod until `pick` takes its status.
    pub fn wait_for<T>(&self, pick: impl Fn(Status) -> Option<T>) -> Result<T, Error> {
        let selector = format!("--selector={LABEL}={}", self.name);
        let args = ["get", "pods", &selector, "--watch", r#"--output=jsonpath={@}{"\n"}"#];
        let mut watch = self.kubectl.stream(&args)?;
        let (mut obstacle, mut since, mut told) =
            (Obstacle::no_pod(), Instant::now(), String::new());
        let (mut pod, mut look_at_events) = (Value::Null, QUIET);
        loop {
            let mut news = None;
            match watch.lines.recv_timeout(GLANCE) {
                Ok(line) => {
                    pod = serde_json::from_str(&line).unwrap_or(pod);
                    match status::of(&pod) {
                        Status::Failed(error) => return Err(error),
                        Status::Waiting(now) => news = Some(now),
                        status => {
                            if let Some(picked) = pick(status) {
                                return Ok(picked);
                            }
                        }
                    }
                }
                Err(RecvTimeoutError::Disconnected) => {
                    if let Some(error) = watch.complaint() {
                        return Err(error.within("could not watch the Pod"));
                    }
                    // An API server ends a watch whenever it likes.
                    std::thread::sleep(QUIET);
                    watch = self.kubectl.stream(&args)?;
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
            if pod.is_null() && self.began.elapsed() >= look_at_events.min(self.start_time) {
                news = self.last_warning(&self.name).as_ref().map(Obstacle::refused);
                look_at_events = self.began.elapsed() * 2;
            }
            if let Some(news) = news {
                since = if news.patience == obstacle.patience { since } else { Instant::now() };
                obstacle = news;
            }
            if obstacle.patience.is_some_and(|patience| since.elapsed() >= patience) {
                return Err(obstacle.error);
            }
            self.go_on(|| self.explain(&obstacle, &pod))?;
            if self.began.elapsed() > QUIET && told != obstacle.error.cause() {
                told = obstacle.error.cause().into();
                (self.observer.progress)(&format!(
                    "job {} waits for {}: {told}",
                    self.title, self.name
                ));
            }
        }
    }

    /// Fails if the person has asked for the end, or the time to start is up.
    pub fn go_on(&self, why_late: impl FnOnce() -> Error) -> Result<(), Error> {
        if (self.observer.interrupted)() {
            return Err(Error::new("a signal ended the wait for the Pod"));
        }
        if self.began.elapsed() >= self.start_time {
            let seconds = self.start_time.as_secs();
            return Err(
                why_late().within(format!("the runner did not start within {seconds} seconds"))
            );
        }
        Ok(())
    }

    /// Only events tell why a node cannot set a Pod up.
    fn explain(&self, obstacle: &Obstacle, pod: &Value) -> Error {
        let name = pod["metadata"]["name"].as_str();
        let name =
            name.filter(|_| !pod["spec"]["nodeName"].is_null() && obstacle.patience.is_none());
        match name.and_then(|name| self.last_warning(name)).as_ref().and_then(Value::as_str) {
            Some(event) => Error::new(format!("{}: {}", obstacle.error.cause(), quote(event)))
                .with_help(obstacle.error.help().unwrap_or_default()),
            None => obstacle.error.clone(),
        }
    }

    fn last_warning(&self, object: &str) -> Option<Value> {
        let selector = format!("--field-selector=type=Warning,involvedObject.name={object}");
        let events = self.kubectl.run(&["get", "events", &selector, "--output=json"], "").ok()?;
        let mut events: Value = serde_json::from_str(&events).ok()?;
        Some(events.get_mut("items")?.as_array_mut()?.pop()?.get_mut("message")?.take())
    }

    /// Has the cluster let the Job run for this much longer.
    pub fn extend(&self, time: Duration) -> Result<(), Error> {
        let seconds = self.began.elapsed().saturating_add(time).as_secs().min(i32::MAX as u64);
        let patch = format!("--patch={}", json!({ "spec": { "activeDeadlineSeconds": seconds } }));
        let patched =
            self.kubectl.run(&["patch", "jobs.batch", &self.name, "--type=merge", &patch], "");
        patched.map(drop).map_err(|error| error.within("could not extend the Job's deadline"))
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let args = ["delete", "jobs.batch", &self.name, "--wait=false", "--ignore-not-found"];
        if let Err(error) = self.kubectl.run(&args, "") {
            let (name, cause) = (&self.name, error.cause());
            (self.observer.warn)(&format!(
                "the Job {name} is left for the cluster to remove: {cause}"
            ));
        }
    }
}
