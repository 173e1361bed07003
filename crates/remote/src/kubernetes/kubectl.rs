//! The person's own `kubectl`, which knows every kind of login. The project has no say in it.

use crate::fault::quote;
use pinion_error::{Context, Error};
use pinion_fs::{SearchPath, passes_through};
use pinion_gate::plan::Kubernetes;
use pinion_store::Site;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;
use std::collections::BTreeMap;
use std::env::{join_paths, split_paths, var_os};
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::OnceLock;
use std::sync::mpsc::{self, Receiver};
use std::thread::Builder;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(30);
/// Runs its arguments, and kills their process group when its input closes, as it does if Pinion is killed.
const TETHER: &str =
    r#"exec 3<&0; (read -r _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-"#;

/// Asked once, so that a switch of context meanwhile moves no task to another cluster.
static CURRENT_CONTEXT: OnceLock<Option<String>> = OnceLock::new();

pub(super) struct Kubectl {
    program: PathBuf,
    env: BTreeMap<OsString, OsString>,
    flags: Vec<String>,
}

/// A `kubectl` that runs until this is dropped.
pub(super) struct Stream {
    child: Child,
    /// Its standard output. It hangs up when the program has ended.
    pub lines: Receiver<String>,
    last_error: Receiver<String>,
}

impl Kubectl {
    /// Starts no program.
    pub fn find(site: &Site) -> Result<Self, Error> {
        let inside = |path: &Path| passes_through(path, &site.root);
        let search = SearchPath::outside(&site.root);
        let program = search.find("kubectl").ok_or_else(|| {
            Error::new("there is no `kubectl` on PATH, outside the project")
                .with_help("install it, or add its folder to PATH")
        })?;

        // A kubeconfig names programs to run, and so do the settings of login helpers.
        let named = var_os("KUBECONFIG").unwrap_or_default();
        let configs: Vec<_> = split_paths(&named).filter_map(|it| absolute(&it)).collect();
        let default = configs.is_empty().then(|| site.home.join(".kube/config"));
        if let Some(config) = configs.iter().chain(&default).find(|it| inside(it)) {
            return Err(Error::new(format!(
                "the kubeconfig {} lies inside the project, and could run any program",
                config.display()
            ))
            .with_help("move it out, and name it in KUBECONFIG"));
        }
        let mut env: BTreeMap<_, _> = std::env::vars_os().collect();
        env.retain(|_, value| !split_paths(value).any(|it| it.is_absolute() && inside(&it)));
        let configs = join_paths(configs).map_err(|cause| Error::failed("run kubectl", cause))?;
        env.insert("KUBECONFIG".into(), configs);
        env.insert("PATH".into(), search.joined());
        // Its aliases and default flags are meant for a person's own commands.
        env.insert("KUBERC".into(), "off".into());
        Ok(Self { program, env, flags: Vec::new() })
    }

    pub fn for_cluster(cluster: &Kubernetes, site: &Site) -> Result<Self, Error> {
        let mut kubectl = Self::find(site)?;
        // A Pod's service account has no context.
        let current = || Some(kubectl.run(&["config", "current-context"], "").ok()?.trim().into());
        let context =
            cluster.context.clone().or_else(|| CURRENT_CONTEXT.get_or_init(current).clone());
        kubectl.flags.extend(context.map(|name| format!("--context={name}")));
        kubectl.flags.extend(cluster.namespace.iter().map(|name| format!("--namespace={name}")));
        Ok(kubectl)
    }

    /// `step` ends the sentence "could not ...".
    pub fn create(&self, object: &Value, step: &str) -> Result<Value, Error> {
        let args = ["create", "--validate=false", "--output=json", "--filename=-"];
        let made = self.run(&args, &object.to_string());
        let made = made.map_err(|error| error.within(format!("could not {step}")))?;
        serde_json::from_str(&made).map_err(|cause| Error::failed("read kubectl's answer", cause))
    }

    /// Its standard output, if it succeeds.
    pub fn run(&self, args: &[&str], input: &str) -> Result<String, Error> {
        let output = self.output(args, input)?;
        match output.status.success() {
            true => Ok(String::from_utf8_lossy(&output.stdout).into()),
            false => Err(failure(&String::from_utf8_lossy(&output.stderr))),
        }
    }

    pub fn output(&self, args: &[&str], input: &str) -> Result<Output, Error> {
        let mut child = self.spawn(Command::new(&self.program), args)?;
        let (group, input, (sender, ended)) =
            (Pid::from_child(&child), input.to_owned(), mpsc::channel());
        Builder::new().spawn(move || {
            let _ = child.stdin.take().map(|mut pipe| pipe.write_all(input.as_bytes()));
            sender.send(child.wait_with_output()).ok()
        })?;
        let output = ended.recv_timeout(PATIENCE).map_err(|_| {
            let _ = kill_process_group(group, Signal::KILL);
            Error::new(format!("kubectl did not end within {} seconds", PATIENCE.as_secs()))
                .with_help(
                    "check with `kubectl get jobs` that the cluster is up and you are logged in",
                )
        })?;
        output.context("wait for kubectl")
    }

    pub fn stream(&self, args: &[&str]) -> Result<Stream, Error> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", TETHER, "pinion"]).arg(&self.program);
        let mut child = self.spawn(shell, args)?;
        let ((line, lines), (error, last_error)) = (mpsc::channel(), mpsc::channel());
        let (output, errors) = (lines_of(child.stdout.take()), lines_of(child.stderr.take()));
        let stream = Stream { child, lines, last_error };
        // Both pipes are read to their end, whether or not anyone listens.
        Builder::new().spawn(move || output.for_each(|text| drop(line.send(text))))?;
        Builder::new().spawn(move || error.send(errors.last().unwrap_or_default()))?;
        Ok(stream)
    }

    /// It gets its own process group, so that Ctrl-C leaves it to bring the job's last changes back.
    fn spawn(&self, mut command: Command, args: &[&str]) -> Result<Child, Error> {
        command.args(&self.flags).args(args).env_clear().envs(&self.env).current_dir("/");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.process_group(0).spawn().context(format_args!("start {}", self.program.display()))
    }
}

/// The current folder is free of links, so a leading `..` can be taken off it.
fn absolute(mut path: &Path) -> Option<PathBuf> {
    let mut start = std::env::current_dir().ok()?;
    while let Ok(rest) = path.strip_prefix("..") {
        start.pop();
        path = rest;
    }
    (!path.as_os_str().is_empty()).then(|| start.join(path))
}

fn lines_of(pipe: Option<impl io::Read>) -> impl Iterator<Item = String> {
    let lines = pipe.into_iter().flat_map(|pipe| BufReader::new(pipe).split(b'\n'));
    lines.map_while(Result::ok).map(|line| String::from_utf8_lossy(&line).into())
}

impl Stream {
    /// What it complained of, once `lines` has hung up.
    pub fn complaint(&self) -> Option<Error> {
        let line = self.last_error.recv_timeout(Duration::from_secs(1)).ok()?;
        (!line.is_empty()).then(|| failure(&line))
    }

    /// Lets further output be dropped as it comes.
    pub fn stop_listening(&mut self) {
        self.lines = mpsc::channel().1;
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.wait();
    }
}

/// In kubectl's own words. Its exit code is always 1, so the words choose the hint, and only that.
pub(super) fn failure(errors: &str) -> Error {
    let said = errors.trim().lines().last().unwrap_or("it failed");
    let has = |words: &[&str]| words.iter().any(|word| said.contains(word));
    let help = if has(&["Unauthorized", "must be logged in", "credentials"]) {
        "log in to the cluster again, until `kubectl get jobs` works"
    } else if has(&[" cannot "]) {
        "ask for the Role in deploy/kubernetes.yaml; `pinion doctor` lists the rights that are missing"
    } else if has(&["namespaces \"", "context"]) {
        "check remote.kubernetes.context and namespace"
    } else if has(&["Forbidden", "forbidden", "invalid", "denied"]) {
        "the cluster's policy or quota refuses it; docs/fleets.md says what a runner's Pod needs"
    } else {
        "check KUBECONFIG, and that the cluster is up: `kubectl get jobs` must work"
    };
    Error::new(format!("kubectl says: {}", quote(said))).with_help(help)
}
