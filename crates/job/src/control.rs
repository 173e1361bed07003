//! The control socket, by which other processes on the host reach a job's supervisor.
//! It lies in the job's folder, which no cell can see.

use crate::error::{Context, Error};
use crate::supervisor::Keeping;
use crate::{
    Answer, Attachment, Caller, JobLock, Proposal, Record, Site, Stdio, Supervisor, cells, locked,
};
use pinion_sandbox::Channel;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

const SOCKET: &str = "control";
const SUPERVISOR_NAME: &str = "pinion-supervisor";

/// Its order is the protocol, and a supervisor can outlive an upgrade: only add at the end.
#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Stop(String),
    /// The frozen plan was amended.
    Reload,
    /// Makes the connection a client. Answered with a `Result<(), Error>`.
    Join(Caller),
    /// A proposal as JSON. Attached are the channel for its nudges and its answer, and any streams.
    Submit(String),
    /// Answered once the job has ended, if this was its last client.
    Leave,
}

/// A socket's address holds only 107 bytes, so the folder goes by descriptor.
fn with_address<T>(dir: &Path, action: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
    let folder = File::open(dir)?;
    action(format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()).into())
}

pub(crate) fn connect(dir: &Path) -> io::Result<Channel> {
    with_address(dir, UnixStream::connect).map(|stream| OwnedFd::from(stream).into())
}

/// Sends a request, if the job is running, and waits a while until it has been carried out.
pub(crate) fn tell(dir: &Path, request: &Request) {
    let _ = connect(dir).and_then(|channel| {
        channel.socket().set_read_timeout(Some(std::time::Duration::from_secs(30)))?;
        channel.send(request, &[])?;
        channel.receive::<()>()
    });
}

/// The caller holds the job's lock, so any socket that is there is a dead one.
pub(crate) fn bind(dir: &Path) -> Result<UnixListener, Error> {
    close(dir);
    with_address(dir, UnixListener::bind).context("open the job's socket")
}

pub(crate) fn close(dir: &Path) {
    let _ = std::fs::remove_file(dir.join(SOCKET));
}

/// A supervisor and the count of its clients.
pub(crate) struct Server {
    pub supervisor: Arc<Supervisor>,
    /// It starts at one, for the client that started the job, and never comes back from zero.
    clients: Mutex<usize>,
    /// In a process of its own, the supervisor exits with its last client.
    detached: bool,
}

impl Server {
    pub fn listen(supervisor: Arc<Supervisor>, detached: bool) -> Result<Arc<Self>, Error> {
        let listener = bind(supervisor.record().dir())?;
        let server = Arc::new(Self { supervisor, clients: Mutex::new(1), detached });
        let weak = Arc::downgrade(&server);
        let accept = move || {
            for stream in listener.incoming().flatten() {
                let Some(server) = weak.upgrade() else { return };
                let _ = std::thread::Builder::new()
                    .spawn(move || server.serve(&OwnedFd::from(stream).into(), false));
            }
        };
        crate::spawn_soon(accept).context("open the job's socket")?;
        Ok(server)
    }

    /// `counted` is for the client that started the job.
    fn serve(&self, channel: &Channel, mut counted: bool) {
        let mut caller = Arc::new(Caller::default());
        while let Ok((request, fds)) = channel.receive() {
            match request {
                Request::Stop(why) => self.supervisor.stop(&why),
                Request::Reload => drop(self.supervisor.reload()),
                Request::Join(joining) => {
                    let mut clients = locked(&self.clients);
                    // Hanging up sends the client off to start a new supervisor.
                    if *clients == 0 || self.supervisor.is_stopped() {
                        break;
                    }
                    *clients += usize::from(!std::mem::replace(&mut counted, true));
                    let _ = channel.send(&self.supervisor.welcome(&joining), &[]);
                    caller = Arc::new(joining);
                    continue;
                }
                Request::Submit(proposal) if counted => {
                    let (supervisor, caller) = (Arc::clone(&self.supervisor), Arc::clone(&caller));
                    let _ = std::thread::Builder::new().spawn(move || {
                        answer(
                            |it, attachment| supervisor.submit(&caller, it, attachment),
                            &proposal,
                            fds,
                        )
                    });
                    continue;
                }
                Request::Submit(_) | Request::Leave => {}
            }
            break;
        }
        let last = counted && {
            let mut clients = locked(&self.clients);
            *clients -= 1;
            *clients == 0
        };
        if last {
            self.supervisor.finish(Keeping::Files);
        }
        let _ = channel.send(&(), &[]);
        if last && self.detached {
            std::process::exit(0);
        }
    }
}

/// Dropping the channel without an answer tells the client that the call failed.
pub(crate) fn answer(
    submit: impl FnOnce(&Proposal, Attachment<'_>) -> Answer,
    proposal: &str,
    fds: Vec<OwnedFd>,
) -> Option<()> {
    let mut fds = fds.into_iter();
    let (channel, streams) = (Channel::from(fds.next()?), fds.collect::<Vec<_>>());
    let stdio = match &streams[..] {
        [input, output, errors] => {
            Some(Stdio { input: input.as_fd(), output: output.as_fd(), errors: errors.as_fd() })
        }
        _ => None,
    };
    let attachment = Attachment { nudges: Some(&channel), stdio };
    let answer = submit(&serde_json::from_str(proposal).ok()?, attachment);
    drop(streams);
    channel.send(&serde_json::to_string(&answer).ok()?, &[]).ok()
}

/// Starts a supervisor in a process of its own, and returns its first client's channel.
pub(crate) fn spawn(record: &Record, lock: JobLock) -> Result<Channel, Error> {
    let start = || {
        let (ours, theirs) = UnixStream::pair()?;
        let site = record.site();
        let mut command = Command::new("/proc/self/exe");
        command
            .arg0(SUPERVISOR_NAME)
            .args([&site.root, &site.home, &site.state])
            .arg(record.name());
        // It needs these to find git's settings and the system's certificates.
        let passed = ["XDG_CONFIG_HOME", "SSL_CERT_FILE", "SSL_CERT_DIR"];
        command
            .env_clear()
            .envs(passed.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command
            .current_dir("/")
            .stdin(OwnedFd::from(theirs))
            .stdout(lock.0)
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
    if args.next().is_none_or(|name| name != SUPERVISOR_NAME) {
        return;
    }
    if let (Ok([root, home, state, name]), Ok(client)) =
        (<[_; 4]>::try_from(args.collect::<Vec<_>>()), io::stdin().as_fd().try_clone_to_owned())
    {
        let site = Site { root: root.into(), home: home.into(), state: state.into() };
        let client = Channel::from(client);
        match start(&site, &name.to_string_lossy()) {
            Ok(server) => {
                server.serve(&client, true);
                drop(client);
                // The last client's thread ends the process.
                loop {
                    std::thread::park();
                }
            }
            Err(error) => drop(
                client.receive::<Request>().and_then(|_| client.send(&Err::<(), _>(error), &[])),
            ),
        }
    }
    std::process::exit(1);
}

fn start(site: &Site, name: &str) -> Result<Arc<Server>, Error> {
    // Ctrl-C in the first client's terminal must not end the others' job.
    let _ = rustix::process::setsid();
    let take_lock = || {
        let (lock, nothing) =
            (io::stdout().as_fd().try_clone_to_owned()?, File::open("/dev/null")?);
        rustix::stdio::dup2_stdout(&nothing)?;
        rustix::stdio::dup2_stdin(&nothing)?;
        io::Result::Ok(JobLock(lock))
    };
    let lock = take_lock().context("take over the job's lock")?;
    let record =
        Record::open(site, name)?.ok_or_else(|| Error::new(format!("job {name} was discarded")))?;
    let starting = cells::begin(record.level())?;
    let gate = record.gate()?;
    Server::listen(Supervisor::start(record, gate, lock, starting)?, true)
}
