//! The host's handle on a cell.

use crate::cgroup::{CellGroup, Cgroup};
use crate::pause::Clock;
use crate::process::IdleReapers;
use crate::protocol::{
    Enforced, Handle, INIT_NAME, MONITOR_NAME, MOUNTER_NAME, Program, Ready, Request,
};
use crate::unlinked::{self, UnlinkedFile};
use crate::unmounted::{self, Unmounted};
use crate::{Channel, Level, Mount, Paused, Process, Spec, Streams, Usage, process_tree, sys};
use pinion_error::{Context, Error};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, WaitOptions, getegid, geteuid, kill_process, waitid,
    waitpid,
};
use std::collections::BTreeSet;
use std::net::{TcpListener, TcpStream};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

/// No answer of init takes this long, unless it is stuck.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);

/// Released inits, for the next release to reap.
static UNREAPED: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

/// A cell's init. Dropping it ends every process of the cell, and waits until they are gone.
struct Init {
    pid: Pid,
    /// It is empty, and exits by itself once the channel is closed.
    released: bool,
    level: Level,
    channel: Mutex<Channel>,
}

impl Init {
    fn kill(&self) {
        // The kernel empties a PID namespace. A monitor must live to do that itself.
        let signal = if self.level == Level::Landlock { Signal::TERM } else { Signal::KILL };
        let _ = kill_process(self.pid, signal);
    }
}

impl Drop for Init {
    fn drop(&mut self) {
        if self.released {
            let mut unreaped = UNREAPED.lock().unwrap_or_else(PoisonError::into_inner);
            unreaped.retain(|&pid| matches!(waitpid(Some(pid), WaitOptions::NOHANG), Ok(None)));
            return unreaped.push(self.pid);
        }
        self.kill();
        // A monitor that still waits for its mounts hears only this.
        let channel = self.channel.get_mut().unwrap_or_else(PoisonError::into_inner);
        let _ = channel.socket().shutdown(std::net::Shutdown::Both);
        let _ = rustix::io::retry_on_intr(|| waitpid(Some(self.pid), WaitOptions::empty()));
    }
}

/// A cell that is making its namespaces, while the host works out what goes into it.
pub struct Starting(Init);

/// A running sandbox.
pub struct Cell {
    handles: Vec<(Handle, OwnedFd)>,
    idle: IdleReapers,
    enforced: Enforced,
    clock: Clock,
    unmounted: Option<Unmounted>,
    init: Init,
    /// After init, whose end empties it.
    cgroup: OnceLock<CellGroup>,
}

impl Starting {
    pub fn new(level: Level) -> Result<Self, Error> {
        let (ours, theirs) = Channel::pair().context("open a channel to the sandbox")?;
        ours.socket()
            .set_read_timeout(Some(ANSWER_TIMEOUT))
            .context("open a channel to the sandbox")?;
        if level == Level::Landlock {
            let pid =
                sys::start_init(MONITOR_NAME, 0, theirs.as_fd()).context("start a process")?;
            return Ok(Self(Init { pid, released: false, level, channel: Mutex::new(ours) }));
        }
        let namespaces = libc::CLONE_NEWUSER | libc::CLONE_NEWPID;
        let pid = sys::start_init(INIT_NAME, namespaces, theirs.as_fd())
            .context("create a user namespace")?;
        let init = Init { pid, released: false, level, channel: Mutex::new(ours) };
        map_ids(pid).context("map the user into the namespace")?;
        // With its ids, init can build the part that every cell has.
        let told = init.channel.lock().unwrap_or_else(PoisonError::into_inner).send(&(), &[]);
        told.context("reach the sandbox's first process")?;
        Ok(Self(init))
    }

    pub fn level(&self) -> Level {
        self.0.level
    }

    /// Builds the cell.
    pub fn finish(self, spec: Spec) -> Result<Cell, Error> {
        self.finish_while(spec, || {})
    }

    /// Builds the cell, and does `meanwhile` as init mounts.
    pub fn finish_while(self, mut spec: Spec, meanwhile: impl FnOnce()) -> Result<Cell, Error> {
        spec.mounts.sort_by_cached_key(|mount| mount.at().components().count());
        let unmounted = self.0.level == Level::Landlock;
        let unmounted = unmounted.then(|| Unmounted::prepare(&mut spec)).transpose()?;
        let lent = spec.mounts.iter().filter_map(|mount| mount.lent.as_ref());
        let fds: Vec<_> = lent.chain(&spec.lock).map(AsFd::as_fd).collect();
        let (ready, fds) = {
            let channel = self.0.channel.lock().unwrap_or_else(PoisonError::into_inner);
            channel.send(&spec, &fds).context("reach the sandbox's first process")?;
            meanwhile();
            channel.receive::<Ready>().context("hear from the sandbox's first process")?
        };
        let (enforced, handles) = ready?;
        let handles = handles.into_iter().zip(fds).collect();
        let cell = Cell {
            handles,
            idle: IdleReapers::default(),
            clock: Clock::default(),
            enforced,
            unmounted,
            init: self.0,
            cgroup: OnceLock::new(),
        };
        // It is forked while the host prepares the first command.
        let reaper = cell.new_reaper()?;
        cell.idle.lock().unwrap_or_else(PoisonError::into_inner).push(reaper);
        Ok(cell)
    }
}

/// A user keeps their own ids, or git would hash every file again. Root keeps everyone's.
fn map_ids(init: Pid) -> std::io::Result<()> {
    let write =
        |name, text: &str| std::fs::write(format!("/proc/{}/{name}", init.as_raw_pid()), text);
    let map_all = |name| {
        let own = std::fs::read_to_string(format!("/proc/self/{name}"))?;
        let ranges = own.lines().filter_map(|line| {
            let mut fields = line.split_ascii_whitespace();
            let (first, count) = (fields.next()?, fields.nth(1)?);
            Some(format!("{first} {first} {count}\n"))
        });
        write(name, &ranges.collect::<String>())
    };
    let (user, group) = (geteuid(), getegid().as_raw());
    if !(user.is_root() && map_all("uid_map").is_ok()) {
        write("uid_map", &format!("{0} {0} 1", user.as_raw()))?;
    }
    if !(user.is_root() && map_all("gid_map").is_ok()) {
        write("setgroups", "deny")?;
        write("gid_map", &format!("{group} {group} 1"))?;
    }
    Ok(())
}

impl Cell {
    pub fn start(level: Level, spec: Spec) -> Result<Self, Error> {
        Starting::new(level)?.finish(spec)
    }

    /// The time for deadlines. It stands still while the cell is paused.
    pub fn now(&self) -> std::time::Instant {
        self.clock.now()
    }

    pub fn enforced(&self) -> &Enforced {
        &self.enforced
    }

    /// Puts all commands under the limits of `job`. Call it before the first.
    pub fn join(&self, job: &Arc<Cgroup>) -> Result<(), Error> {
        let own = CellGroup::new(job).context("make a cgroup for the sandbox")?;
        self.cgroup.get_or_init(|| own);
        self.idle.lock().unwrap_or_else(PoisonError::into_inner).clear();
        Ok(())
    }

    pub fn spawn(&self, program: &Program, streams: Streams<'_>) -> Result<Process, Error> {
        self.spawn_first([program], streams)
    }

    /// Starts the first of `programs` that can be started.
    pub fn spawn_first<'a>(
        &self,
        programs: impl IntoIterator<Item = &'a Program>,
        streams: Streams<'_>,
    ) -> Result<Process, Error> {
        let reaper = self.idle_reaper().map_or_else(|| self.new_reaper(), Ok)?;
        let place = |program: &Program| match &self.unmounted {
            Some(unmounted) => unmounted.relocate(program),
            None => program.clone(),
        };
        Process::start(reaper, &self.idle, programs.into_iter().map(place).collect(), streams)
    }

    fn new_reaper(&self) -> Result<Channel, Error> {
        let (ours, theirs) = Channel::pair().context("start the command")?;
        let init = self.init.channel.lock().unwrap_or_else(PoisonError::into_inner);
        let cgroup = self.cgroup.get().map(CellGroup::procs);
        let fds: Vec<_> = [theirs.as_fd()].into_iter().chain(cgroup).collect();
        init.send(&Request::Reaper, &fds).context("reach the sandbox")?;
        Ok(ours)
    }

    /// An idle reaper says nothing, so one that is readable has been killed.
    fn idle_reaper(&self) -> Option<Channel> {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        std::iter::from_fn(|| idle.pop()).find(|reaper| {
            poll(&mut [PollFd::new(reaper, PollFlags::IN)], Some(&Timespec::default())) == Ok(0)
        })
    }

    /// A new pseudo-terminal of the cell: the host's end, and the command's.
    pub fn terminal(&self) -> Result<(OwnedFd, OwnedFd), Error> {
        if let Some(unmounted) = &self.unmounted {
            return unmounted.terminal();
        }
        let [ours, theirs] = self.ask_for(&Request::Terminal)?;
        Ok((ours, theirs))
    }

    /// Connects to a port of the cell's loopback.
    pub fn connect(&self, port: u16) -> Result<TcpStream, Error> {
        self.ask_for(&Request::Connect(port)).map(|[socket]| socket.into())
    }

    /// The sockets for [`Spec::listen`], in its order.
    pub fn take_listeners(&mut self) -> Vec<TcpListener> {
        let listeners = self.handles.extract_if(.., |(handle, _)| *handle == Handle::Listener);
        listeners.map(|(_, socket)| socket.into()).collect()
    }

    /// The top of the writable mount at `at`, for the host to work below.
    pub fn tree(&self, at: &Path) -> Result<BorrowedFd<'_>, Error> {
        self.handle(&Handle::Tree(at.into()))
    }

    /// While the cell is kept: the upper layer of the [`Mount::in_memory`] at `at`.
    pub fn upper(&self, at: &Path) -> Result<PathBuf, Error> {
        let store = self.handle(&Handle::Store(at.into()))?;
        Ok(format!("/proc/self/fd/{}/upper", store.as_raw_fd()).into())
    }

    /// The writable mount at `at`, for another cell to share.
    pub fn lend(&self, at: &Path) -> Result<Mount, Error> {
        if let Some(unmounted) = &self.unmounted {
            return self.tree(at).map(|_| Mount::writable(unmounted.locate(at), at));
        }
        let user = self.handle(&Handle::UserNamespace)?;
        let mounts = self.handle(&Handle::MountNamespace)?;
        let tree = sys::copy_mount(user, mounts, self.tree(at)?).context("share the job's view")?;
        Ok(Mount::lent(tree, at))
    }

    /// Shows more of the host to a cell with namespaces. Commands can write only to what lies below
    /// a mount that was writable from the start, and [`tree`](Self::tree) knows none of these.
    pub fn add(&self, mut mounts: Vec<Mount>) -> Result<(), Error> {
        mounts.sort_by_cached_key(|mount| mount.at().components().count());
        let fds = [self.handle(&Handle::UserNamespace)?, self.handle(&Handle::MountNamespace)?];
        let ask = || {
            let (ours, theirs) = Channel::pair()?;
            ours.socket().set_read_timeout(Some(ANSWER_TIMEOUT))?;
            let pid = sys::start_init(MOUNTER_NAME, 0, theirs.as_fd())?;
            drop(theirs);
            let answer =
                ours.send(&mounts, &fds).and_then(|()| ours.receive::<Result<(), Error>>());
            let _ = kill_process(pid, Signal::KILL);
            let _ = rustix::io::retry_on_intr(|| waitpid(Some(pid), WaitOptions::empty()));
            answer
        };
        ask().context("add to the sandbox's mounts")?.0
    }

    /// Makes the overlays forget what they cached, so that they show edits made underneath.
    pub fn refresh(&self) -> Result<(), Error> {
        let mut overlays = self.handles.iter().filter(|(handle, _)| *handle == Handle::Overlay);
        overlays
            .try_for_each(|(_, context)| rustix::mount::fsconfig_reconfigure(context))
            .context("refresh the job's view")
    }

    pub fn usage(&self) -> Usage<'_> {
        let Ok(proc) = self.handle(&Handle::Proc) else { return Usage::default() };
        if self.unmounted.is_some() {
            return unmounted::usage(proc, self.init.pid.as_raw_pid());
        }
        // Init and the reapers, its children, are Pinion's own.
        Usage::of(
            proc,
            process_tree::everyone(proc).into_iter().filter(|process| process.parent > 1),
        )
    }

    /// Holds every process still. The caller sees to it that none is started meanwhile.
    pub fn pause(&self) -> Result<Paused, Error> {
        if let Some(cgroup) = self.cgroup.get() {
            return Paused::by_freezing(&self.clock, cgroup);
        }
        if self.unmounted.is_some() {
            // Init and the reapers cannot be traced from here, and run nothing of the job's.
            return Paused::all_below(&self.clock, self.init.pid.as_raw_pid(), 2);
        }
        if self.is_idle() {
            return Ok(Paused::nothing());
        }
        Paused::all_below(&self.clock, self.init.pid.as_raw_pid(), 0)
    }

    /// The files without a name that its processes have open for writing.
    pub fn unlinked_files(&self) -> BTreeSet<UnlinkedFile> {
        if self.is_idle() { BTreeSet::new() } else { unlinked::below(self.init.pid.as_raw_pid()) }
    }

    /// Whether only init and idle reapers are left, so that nothing of the job's can run.
    pub fn is_idle(&self) -> bool {
        let Some(proc) = self.handle(&Handle::Proc).ok().filter(|_| self.unmounted.is_none())
        else {
            return false;
        };
        let idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let mut fds: Vec<_> =
            idle.iter().map(|reaper| PollFd::new(reaper, PollFlags::IN)).collect();
        process_tree::numbers(proc).len() == 1 + idle.len()
            && poll(&mut fds, Some(&Timespec::default())) == Ok(0)
    }

    /// Ends every process of the cell, which stays usable.
    pub fn empty(&self) -> Result<(), Error> {
        if self.is_idle() {
            return Ok(());
        }
        self.cgroup.get().inspect(|cgroup| cgroup.kill());
        self.ask(&Request::Empty, &[]).map(drop)
    }

    /// After [`empty`](Self::empty): lets the kernel take the cell apart in its own time.
    pub fn release(mut self) {
        // A cgroup can be removed only once its reapers are gone.
        self.init.released = self.unmounted.is_none() && self.cgroup.get().is_none();
    }

    /// Ends the cell for good, from any thread.
    pub fn kill(&self) {
        self.cgroup.get().inspect(|cgroup| cgroup.kill());
        self.init.kill();
    }

    /// After [`kill`](Self::kill): waits until no process of the cell is left.
    pub fn wait_until_gone(&self) {
        // Init is reaped only on drop, so that its number cannot pass to another process.
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let _ = rustix::io::retry_on_intr(|| waitid(WaitId::Pid(self.init.pid), options));
    }

    fn handle(&self, wanted: &Handle) -> Result<BorrowedFd<'_>, Error> {
        let found = self.handles.iter().rev().find(|(handle, _)| handle == wanted);
        let missing = || Error::failed("reach into the sandbox", format!("it has no {wanted:?}"));
        found.map(|(_, fd)| fd.as_fd()).ok_or_else(missing)
    }

    fn ask_for<const N: usize>(&self, request: &Request) -> Result<[OwnedFd; N], Error> {
        let fds = self.ask(request, &[])?;
        fds.try_into().map_err(|_| Error::failed("reach the sandbox", "its answer was incomplete"))
    }

    fn ask(&self, request: &Request, fds: &[BorrowedFd<'_>]) -> Result<Vec<OwnedFd>, Error> {
        let channel = self.init.channel.lock().unwrap_or_else(PoisonError::into_inner);
        let answer =
            channel.send(request, fds).and_then(|()| channel.receive::<Result<(), Error>>());
        // A late answer would be taken for the next one's.
        let (answer, fds) = answer.inspect_err(|_| self.kill()).context("reach the sandbox")?;
        answer.map(|()| fds)
    }
}
