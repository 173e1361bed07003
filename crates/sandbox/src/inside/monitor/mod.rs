//! A cell without namespaces. Its first process, the monitor, stays outside the Landlock domain and
//! the filter. It answers for the system calls that Landlock does not govern, and as the reaper
//! of last resort it ends every process when the host does.

mod filter;
mod metadata;
mod rules;
mod targets;

use super::{confine, init};
use crate::protocol::{Enforced, Handle, Ready};
use crate::sys::{self, Notice};
use crate::{Channel, Level, Signals, Spec, process_tree};
use pinion_error::{Context, Error};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal, WaitOptions, getpid, set_child_subreaper, wait};
use rustix::thread::CapabilitySet as Caps;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;

/// What root keeps, to work in a copy whose files have other owners.
const FILE_WORK: Caps =
    Caps::CHOWN.union(Caps::DAC_OVERRIDE).union(Caps::FOWNER).union(Caps::FSETID);

struct Monitor {
    init: Pid,
    notices: OwnedFd,
    signals: Signals,
    proc: OwnedFd,
    /// Free of links.
    writable: Vec<PathBuf>,
}

pub fn main(host: Channel) {
    let Ok((spec, _lock)) = host.receive::<Spec>() else { return };
    let (monitor, enforced, handles) = match start(&spec) {
        Ok(Role::Monitor(monitor, enforced, handles)) => (monitor, enforced, handles),
        Ok(Role::Init(signals)) => return init::serve_below_monitor(host, signals),
        Err(error) => {
            process_tree::end_descendants();
            return drop(host.send(&Ready::Err(error), &[]));
        }
    };
    let (names, handles): (Vec<Handle>, Vec<OwnedFd>) = handles.into_iter().unzip();
    let borrowed: Vec<_> = handles.iter().map(AsFd::as_fd).collect();
    if host.send(&Ready::Ok((enforced, names)), &borrowed).is_ok() {
        monitor.serve(&host);
    }
    process_tree::end_descendants();
}

enum Role {
    Monitor(Monitor, Enforced, Vec<(Handle, OwnedFd)>),
    Init(Signals),
}

fn start(spec: &Spec) -> Result<Role, Error> {
    let version = rules::version()?;
    rustix::process::chdir("/").context("leave the host's folder")?;
    set_child_subreaper(Some(getpid())).context("become the reaper of the job's processes")?;
    // The monitor acts for commands, so it has no more rights than they have.
    confine::keep_only(FILE_WORK)?;
    let signals = Signals::catch(&[Signal::CHILD, Signal::TERM]).context("watch for signals")?;
    let (ours, theirs) = Channel::pair().context("open a channel in the sandbox")?;

    #[expect(unsafe_code, reason = "only the caller knows its threads")]
    // SAFETY: this process is entered at the start of `main`, and starts no thread.
    let forked = unsafe { sys::fork() };
    let Some(init) = forked.context("start a process")? else {
        let confined = confine_init(spec);
        let fds: Vec<_> = confined.iter().map(AsFd::as_fd).collect();
        if theirs.send(&confined.as_ref().map(drop), &fds).is_err() || confined.is_err() {
            sys::exit(1);
        }
        return Ok(Role::Init(signals));
    };
    drop(theirs);
    let (confined, mut fds) = ours.receive::<Result<(), Error>>().context("confine the sandbox")?;
    confined?;
    let notices =
        fds.pop().ok_or_else(|| Error::failed("confine the sandbox", "it has no filter"))?;

    let proc = process_tree::open_folder(rustix::fs::CWD, "/proc").context("open /proc")?;
    let mut handles = vec![(Handle::Proc, proc.try_clone().context("open /proc")?)];
    let mut writable = Vec::new();
    for (at, source) in spec.mounts.iter().filter_map(crate::Mount::written_in_place) {
        let step = format!("open {}", source.display());
        writable.push(source.canonicalize().context(&step)?);
        handles.push((Handle::Tree(at.into()), rules::open(source).context(&step)?));
    }
    let enforced = Enforced {
        level: Level::Landlock,
        landlock: Some(version),
        process_limit: false,
        listens: true,
    };
    Ok(Role::Monitor(Monitor { init, notices, signals, proc, writable }, enforced, handles))
}

/// Returns the descriptor that gets the filter's notices.
fn confine_init(spec: &Spec) -> Result<OwnedFd, Error> {
    // No process group of the cell may hold the monitor.
    rustix::process::setsid().context("start a session")?;
    set_child_subreaper(Some(getpid())).context("become the reaper of the job's processes")?;
    rustix::process::set_parent_process_death_signal(Some(Signal::TERM))
        .context("watch the monitor")?;
    // Here the kernel counts all of the user's processes, so this only stops a runaway.
    confine::limit_processes(spec.processes.zip(tasks_on_host()).map(|(a, b)| a + 2 * b))?;
    rules::enforce(spec)?;
    sys::install_filter_and_listen(&filter::program()).context("install the seccomp filter")
}

fn tasks_on_host() -> Option<u64> {
    let load = std::fs::read_to_string("/proc/loadavg").ok()?;
    // A container may be shown a made-up zero.
    load.split_once('/')?.1.split(' ').next()?.parse().ok().filter(|&tasks| tasks > 0)
}

impl Monitor {
    /// Returns when the host or init is gone, or the host asks for the end.
    fn serve(&self, host: &Channel) {
        loop {
            let mut fds = [
                // What the host says is for init to read.
                PollFd::new(host, PollFlags::RDHUP),
                PollFd::new(&self.signals, PollFlags::IN),
                PollFd::new(&self.notices, PollFlags::IN),
            ];
            if poll(&mut fds, None).is_err() {
                continue;
            }
            let [hung_up, signalled, noticed] = fds.map(|fd| !fd.revents().is_empty());
            if hung_up || (signalled && self.must_end()) {
                return;
            }
            if noticed && let Ok(notice) = Notice::receive(self.notices.as_fd()) {
                let response = match targets::of(&notice) {
                    Some(target) => targets::judge(self.proc.as_fd(), self.init, &notice, target),
                    None => sys::Response::Done(metadata::change(&notice, &self.writable)),
                };
                notice.answer(self.notices.as_fd(), response);
            }
        }
    }

    /// While init lives it is the only child.
    fn must_end(&self) -> bool {
        std::iter::from_fn(|| self.signals.next()).any(|signal| signal == Signal::TERM)
            || !matches!(wait(WaitOptions::NOHANG), Ok(None))
    }
}
