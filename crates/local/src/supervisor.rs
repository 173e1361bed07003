//! The supervisor: the process that runs a job's pipeline on local cells.

use crate::backend::{HomeRetention, LocalBackend};
use crate::cells;
use crate::verify::verify_start;
use pinion_error::{Context, Error};
use pinion_gate::Gate;
use pinion_job::{Caller, JobState, Pipeline};
use pinion_sandbox::{Channel, Starting};
use pinion_store::{JobLock, Record, Site};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

const PROCESS_NAME: &str = "pinion-supervisor";

/// What a job's pipeline starts from.
pub(crate) struct Launch {
    pub record: Record,
    pub gate: Gate,
    pub lock: JobLock,
    /// From [`cells::begin`].
    pub starting: Starting,
    pub retention: HomeRetention,
}

impl Launch {
    /// For a job that has a name, and so may be continued.
    pub fn named(record: Record, lock: JobLock) -> Result<Self, Error> {
        let gate = record.gate()?;
        crate::cgroup::prepare(&gate.plan().limits);
        let starting = cells::begin(record.level())?;
        Ok(Self { record, gate, lock, starting, retention: HomeRetention::Files })
    }

    pub fn pipeline(self, caller: &Caller) -> Result<Pipeline<LocalBackend>, Error> {
        let Self { record, gate, lock, starting, retention } = self;
        refuse_remote(&record)?;
        JobState::require_open(&record)?;
        verify_start(&record, &gate, &lock)?;
        let state = JobState::open(record, gate, caller)?;
        let backend = LocalBackend::start(&state, lock, starting, retention)?;
        Ok(Pipeline::new(state, backend))
    }
}

pub(crate) fn refuse_remote(record: &Record) -> Result<(), Error> {
    if !record.is_remote() {
        return Ok(());
    }
    let name = record.name();
    Err(Error::new(format!("job {name} runs on a runner, and is never continued on this machine"))
        .with_help("add --remote, or use another name"))
}

/// Starts a supervisor in a process of its own, and returns its first client's channel.
pub(crate) fn spawn(record: &Record, lock: JobLock) -> Result<Channel, Error> {
    let shared_lock = lock.share()?;
    let start = || {
        let (ours, theirs) = UnixStream::pair()?;
        let site = record.site();
        let mut command = Command::new("/proc/self/exe");
        command.arg0(PROCESS_NAME).args([&site.root, &site.home, &site.state]).arg(record.name());
        // It needs these to find git's settings and the system's certificates.
        let passed = ["XDG_CONFIG_HOME", "SSL_CERT_FILE", "SSL_CERT_DIR"];
        command
            .env_clear()
            .envs(passed.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command
            .current_dir("/")
            .stdin(OwnedFd::from(theirs))
            .stdout(shared_lock)
            .stderr(std::process::Stdio::null());
        let mut child = command.spawn()?;
        std::thread::Builder::new().spawn(move || child.wait())?;
        io::Result::Ok(OwnedFd::from(ours).into())
    };
    start().context("start the job's supervisor")
}

/// The second thing that `main` does. In a supervisor's process it does not return.
pub fn become_supervisor_if_asked() {
    let mut args = std::env::args_os();
    if args.next().is_none_or(|name| name != PROCESS_NAME) {
        return;
    }
    if let (Ok([root, home, state, name]), Ok(client)) =
        (<[_; 4]>::try_from(args.collect::<Vec<_>>()), io::stdin().as_fd().try_clone_to_owned())
    {
        let site = Site { root: root.into(), home: home.into(), state: state.into() };
        pinion_job::serve_detached(start(&site, &name.to_string_lossy()), client.into());
    }
    std::process::exit(1);
}

fn start(site: &Site, name: &str) -> Result<Pipeline<LocalBackend>, Error> {
    // Ctrl-C in the first client's terminal must not end the others' job.
    let _ = rustix::process::setsid();
    let take_lock = || {
        let (lock, nothing) =
            (io::stdout().as_fd().try_clone_to_owned()?, File::open("/dev/null")?);
        rustix::stdio::dup2_stdout(&nothing)?;
        rustix::stdio::dup2_stdin(&nothing)?;
        io::Result::Ok(JobLock::inherit(lock))
    };
    let lock = take_lock().context("take over the job's lock")?;
    let record =
        Record::open(site, name)?.ok_or_else(|| Error::new(format!("job {name} was discarded")))?;
    // Each client brings its own variables when it joins.
    Launch::named(record, lock)?.pipeline(&Caller::default())
}
