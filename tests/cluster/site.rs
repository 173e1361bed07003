//! The cluster that `scripts/cluster/with` started, and a project that names it.

use crate::world::{Ran, World};
use serde_json::Value;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

pub const OPEN: &str = "files.write = ['src']\nshell.unlisted = 'contain'";
pub const IMAGE: &str = "image = 'localhost/runner:1'";
/// The node, as its Pods reach it.
pub const NODE: &str = "10.244.0.1";

pub fn folder() -> PathBuf {
    std::env::var_os("PINION_TEST_CLUSTER").expect("run this with scripts/test-cluster").into()
}

pub fn logged_in(mut command: Command, login: &str) -> Command {
    let path = format!("{}/bin:/usr/local/bin:/usr/bin:/bin", folder().display());
    command.env("KUBECONFIG", folder().join(login)).env("PATH", path);
    command
}

/// A project, and a namespace of its own with all of deploy/kubernetes.yaml.
pub struct Site {
    pub world: World,
    pub namespace: &'static str,
}

impl Site {
    pub fn new(namespace: &'static str) -> Self {
        let site = Self { world: World::new(), namespace };
        // The login `client` is the service account of the namespace `agents`.
        site.admin(&format!(
            "sed 's/: agents/: {namespace}/' {}/kubernetes.yaml | kubectl apply -f - &&
             kubectl -n {namespace} create rolebinding tests --role=pinion-client --serviceaccount=agents:pinion-client &&
             kubectl -n {namespace} wait --for=create serviceaccount/default",
            folder().display()
        ))
        .ok();
        site.world.write("src/answer", "41\n");
        site.plan(OPEN, IMAGE);
        site
    }

    pub fn plan(&self, body: &str, cluster: &str) {
        let namespace = self.namespace;
        self.world
            .plan(&format!("{body}\n[remote.kubernetes]\nnamespace = '{namespace}'\n{cluster}"));
    }

    pub fn admin(&self, line: &str) -> Ran {
        Ran::of(logged_in(self.world.bare("bash"), "admin").args(["-c", line]))
    }

    pub fn kubectl(&self, words: &str) -> Ran {
        self.admin(&format!("kubectl -n {} {words}", self.namespace))
    }

    pub fn create(&self, object: &Value) {
        std::fs::write(self.world.home.join("object.json"), object.to_string()).unwrap();
        self.kubectl("apply -f ../object.json").ok();
    }

    /// Pinion, with only the rights of the manifest's Role.
    pub fn client(&self, args: &[&str]) -> Command {
        logged_in(self.world.command(args), "client")
    }

    /// A field of the Pod that runs Pinion's job `job`.
    pub fn pod(&self, job: &str, field: &str) -> String {
        let path =
            format!(r#"{{.items[?(@.metadata.annotations.pinion/job=="{job}")].metadata.name}}"#);
        let name = self.kubectl(&format!("get jobs -o 'jsonpath={path}'")).ok().stdout;
        self.kubectl(&format!(
            "get pods -l pinion/runner={name} -o 'jsonpath={{.items[0]{field}}}'"
        ))
        .ok()
        .stdout
    }

    #[track_caller]
    pub fn becomes_empty(&self) {
        let mut left = String::new();
        let is_empty = soon(|| {
            left = self.kubectl("get jobs,pods,secrets -o name").ok().stdout;
            left.is_empty()
        });
        assert!(is_empty, "left in the cluster: {left}");
    }
}

/// Unlike `eventually`, it waits out a runner's idle time, and spares the processor.
pub fn soon(mut holds: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !holds() {
        if started.elapsed() > Duration::from_secs(180) {
            return false;
        }
        std::thread::sleep(Duration::from_millis(500));
    }
    true
}
