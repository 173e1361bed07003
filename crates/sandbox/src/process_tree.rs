//! Finding and ending the descendants of a process, from `/proc`.

use rustix::fs::{Dir, Mode, OFlags, openat};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};
use std::collections::{HashMap, HashSet};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

/// One process, as `/proc/PID/stat` tells it.
pub struct Status {
    pub pid: i32,
    pub state: u8,
    pub parent: i32,
    pub threads: u64,
}

pub fn open_folder(from: impl AsFd, path: &str) -> rustix::io::Result<OwnedFd> {
    openat(from, path, OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
}

/// The numbers in `/proc` or in a process's `task` folder.
pub fn numbers(folder: BorrowedFd<'_>) -> Vec<i32> {
    let entries = Dir::read_from(folder).into_iter().flatten().map_while(Result::ok);
    entries.filter_map(|entry| entry.file_name().to_str().ok()?.parse().ok()).collect()
}

/// A short file of one process. `None` if the process is gone.
pub fn read(proc: BorrowedFd<'_>, pid: i32, name: &str) -> Option<String> {
    let file = openat(proc, format!("{pid}/{name}"), OFlags::CLOEXEC, Mode::empty()).ok()?;
    let mut bytes = [0; 2048];
    let length = rustix::io::read(file, &mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes[..length]).into_owned())
}

pub fn status(proc: BorrowedFd<'_>, pid: i32) -> Option<Status> {
    let text = read(proc, pid, "stat")?;
    // The name before the last bracket is the process's own choice.
    let mut fields = text.rsplit_once(')')?.1.split_ascii_whitespace();
    let state = fields.next()?.bytes().next()?;
    let parent = fields.next()?.parse().ok()?;
    Some(Status { pid, state, parent, threads: fields.nth(15)?.parse().ok()? })
}

/// One line of `/proc/PID/status`. `name` includes the colon.
pub fn field(proc: BorrowedFd<'_>, pid: i32, name: &str) -> Option<String> {
    let status = read(proc, pid, "status")?;
    let line = status.lines().find_map(|line| line.strip_prefix(name))?;
    Some(line.trim().to_owned())
}

/// Its name and number, escaped for printing.
pub fn describe(proc: BorrowedFd<'_>, pid: i32) -> Option<String> {
    // The last number is the one that the job knows.
    let number = field(proc, pid, "NStgid:")?.split_whitespace().next_back()?.to_owned();
    Some(format!("{:?} (process {number})", field(proc, pid, "Name:")?))
}

pub fn everyone(proc: BorrowedFd<'_>) -> Vec<Status> {
    numbers(proc).into_iter().filter_map(|pid| status(proc, pid)).collect()
}

/// All below `ancestor`, except the `spared` and those below them.
pub fn descendants(proc: BorrowedFd<'_>, ancestor: i32, spared: &HashSet<i32>) -> Vec<i32> {
    let mut children: HashMap<i32, Vec<i32>> = HashMap::new();
    for process in everyone(proc).into_iter().filter(|process| !spared.contains(&process.pid)) {
        children.entry(process.parent).or_default().push(process.pid);
    }
    let mut found = children.remove(&ancestor).unwrap_or_default();
    let mut next = 0;
    while let Some(pid) = found.get(next) {
        found.extend(children.remove(pid).unwrap_or_default());
        next += 1;
    }
    found
}

/// Kills the caller's descendants, and says whether there were any. The caller reaps them.
pub fn kill_descendants(spared: &HashSet<i32>) -> bool {
    let Ok(proc) = open_folder(rustix::fs::CWD, "/proc") else { return false };
    let me = rustix::process::getpid().as_raw_pid();
    let send = |pid, signal| Pid::from_raw(pid).map(|pid| kill_process(pid, signal));
    // Stop them all first, or a fork storm refills each place as it is freed.
    let mut stopped = HashSet::new();
    for _ in 0..100 {
        let before = stopped.len();
        for pid in descendants(proc.as_fd(), me, spared) {
            if stopped.insert(pid) {
                send(pid, Signal::STOP);
            }
        }
        if stopped.len() == before {
            break;
        }
    }
    for &pid in &stopped {
        send(pid, Signal::KILL);
    }
    !stopped.is_empty()
}

/// Kills and reaps until the caller, a subreaper, has no child left.
pub fn end_descendants() {
    let reap = || loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            rest => break matches!(rest, Err(rustix::io::Errno::CHILD)),
        }
    };
    while !reap() {
        kill_descendants(&HashSet::new());
        std::thread::sleep(std::time::Duration::from_micros(500));
    }
}
