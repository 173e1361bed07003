//! A cell without namespaces. Its first process, the warden, stays outside the Landlock domain and
//! the filter. It answers for the system calls that Landlock does not govern, and as the reaper
//! of last resort it ends every process when the host does.

mod filter;
mod metadata;
mod rules;
mod targets;

use super::{confine, init};
use crate::error::{Error, Step};
use crate::protocol::{Enforced, Handle, Ready};
use crate::sys::{self, Notice};
use crate::{Channel, Level, Signals, Spec, family};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal, WaitOptions, getpid, set_child_subreaper, wait};
use rustix::thread::CapabilitySet as Caps;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;

/// What root keeps, to work in a copy whose files have other owners.
const FILE_WORK: Caps =
    Caps::CHOWN.union(Caps::DAC_OVERRIDE).union(Caps::FOWNER).union(Caps::FSETID);

struct Warden {
    init: Pid,
    notices: OwnedFd,
    signals: Signals,
    proc: OwnedFd,
    /// Free of links.
    writable: Vec<PathBuf>,
}

pub fn main(host: Channel) {
    let Ok((spec, _lock)) = host.receive::<Spec>() else { return };
    let (warden, enforced, handles) = match start(&spec) {
        Ok(Role::Warden(warden, enforced, handles)) => (warden, enforced, handles),
        Ok(Role::Init(signals)) => return init::serve_below_warden(host, signals),
        Err(error) => {
            family::end_descendants();
            return drop(host.send(&Ready::Err(error), &[]));
        }
    };
    let (names, handles): (Vec<Handle>, Vec<OwnedFd>) = handles.into_iter().unzip();
    let borrowed: Vec<_> = handles.iter().map(AsFd::as_fd).collect();
    if host.send(&Ready::Ok((enforced, names)), &borrowed).is_ok() {
        warden.serve(&host);
    }
    family::end_descendants();
}

enum Role {
    Warden(Warden, Enforced, Vec<(Handle, OwnedFd)>),
    Init(Signals),
}

fn start(spec: &Spec) -> Result<Role, Error> {
    let version = rules::version()?;
    rustix::process::chdir("/").step("leave the host's folder")?;
    set_child_subreaper(Some(getpid())).step("become the reaper of the job's processes")?;
    // The warden acts for commands, so it has no more rights than they have.
    confine::keep_only(FILE_WORK)?;
    let signals = Signals::catch(&[Signal::CHILD, Signal::TERM]).step("watch for signals")?;
    let (ours, theirs) = Channel::pair().step("open a channel in the sandbox")?;

    let Some(init) = sys::fork().step("start a process")? else {
        let confined = confine_init(spec);
        let fds: Vec<_> = confined.iter().map(AsFd::as_fd).collect();
        if theirs.send(&confined.as_ref().map(drop), &fds).is_err() || confined.is_err() {
            sys::exit(1);
        }
        return Ok(Role::Init(signals));
    };
    drop(theirs);
    let (confined, mut fds) = ours.receive::<Result<(), Error>>().step("confine the sandbox")?;
    confined?;
    let notices = fds.pop().ok_or_else(|| Error::new("confine the sandbox", "it has no filter"))?;

    let proc = family::open_folder(rustix::fs::CWD, "/proc").step("open /proc")?;
    let mut handles = vec![(Handle::Proc, proc.try_clone().step("open /proc")?)];
    let mut writable = Vec::new();
    for (at, source) in spec.mounts.iter().filter_map(crate::Mount::written_in_place) {
        let step = format!("open {}", source.display());
        writable.push(source.canonicalize().step(&step)?);
        handles.push((Handle::Tree(at.into()), rules::open(source).step(&step)?));
    }
    let enforced =
        Enforced { level: Level::Landlock, landlock: Some(version), process_limit: false };
    Ok(Role::Warden(Warden { init, notices, signals, proc, writable }, enforced, handles))
}

/// Returns the descriptor that gets the filter's notices.
fn confine_init(spec: &Spec) -> Result<OwnedFd, Error> {
    // No process group of the cell may hold the warden.
    rustix::process::setsid().step("start a session")?;
    set_child_subreaper(Some(getpid())).step("become the reaper of the job's processes")?;
    rustix::process::set_parent_process_death_signal(Some(Signal::TERM))
        .step("watch the warden")?;
    // Here the kernel counts all of the user's processes, so this only stops a runaway.
    confine::limit_processes(spec.processes.zip(tasks_on_host()).map(|(a, b)| a + 2 * b))?;
    rules::enforce(spec)?;
    let step = "install the seccomp filter";
    let notices = sys::install_filter(&filter::program(), true).step(step)?;
    notices.ok_or_else(|| Error::new(step, "it gives no notices"))
}

fn tasks_on_host() -> Option<u64> {
    let load = std::fs::read_to_string("/proc/loadavg").ok()?;
    // A container may be shown a made-up zero.
    load.split_once('/')?.1.split(' ').next()?.parse().ok().filter(|&tasks| tasks > 0)
}

impl Warden {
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
