//! A reaper: the parent of one command at a time, and the subreaper of all that the command starts.
//! However a process detaches itself, it stays below its reaper, where a timeout finds it.

use crate::protocol::{Ended, Exit, Order, Program};
use crate::{Channel, Signals, process_tree, sys};
use pinion_error::{Context, Error};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Access, access};
use rustix::io::Errno;
use rustix::process::{
    Pid, Signal, WaitOptions, getpid, kill_process_group, set_child_subreaper, wait,
};
use std::collections::HashSet;
use std::ffi::{CString, OsStr};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub fn main(host: Option<Channel>, cgroup: Option<OwnedFd>) -> ! {
    let joined = cgroup.map(|procs| rustix::io::write(procs, b"0")).transpose();
    if let (Some(host), Ok(children), Ok(())) =
        (host, Signals::catch(&[Signal::CHILD]), set_child_subreaper(Some(getpid())))
    {
        while let Ok((order, streams)) = host.receive() {
            // Any other order was meant for a command that has just ended.
            let Order::Run(programs) = order else { continue };
            let joined = joined.context("join the job's cgroup");
            let idle = match joined.and_then(|_| start_first(&programs, streams)) {
                Ok(command) => keep(&host, &children, command),
                Err(error) => host.send(&Ended { exit: Err(error), idle: true }, &[]).is_ok(),
            };
            if !idle {
                break;
            }
        }
    }
    sys::exit(0)
}

fn start_first(programs: &[Program], mut streams: Vec<OwnedFd>) -> Result<Pid, Error> {
    if streams.len() == 2 {
        streams.push(std::fs::File::open("/dev/null").context("open /dev/null")?.into());
    }
    let none = Err(Error::failed("start the command", "there is none"));
    programs.iter().fold(none, |started, program| started.or_else(|_| start(program, &streams)))
}

fn start(program: &Program, streams: &[OwnedFd]) -> Result<Pid, Error> {
    let ([output, errors, input], Some(name)) = (streams, program.args.first()) else {
        return Err(Error::failed("start the command", "the request is incomplete"));
    };
    let step = format!("start {}", name.display());
    let text = |bytes: &[u8]| CString::new(bytes).context(&step);
    let args: Result<Vec<_>, _> = program.args.iter().map(|arg| text(arg.as_bytes())).collect();
    let pairs =
        program.env.iter().map(|(key, value)| [key.as_bytes(), b"=", value.as_bytes()].concat());
    let env: Result<Vec<_>, _> = pairs.map(|pair| text(&pair)).collect();

    std::env::set_current_dir(&program.cwd)
        .context(format_args!("enter {}", program.cwd.display()))?;
    let started = find(name, program).context(&step).and_then(|path| {
        let streams = [input.as_fd(), output.as_fd(), errors.as_fd()];
        sys::start_command(&text(path.as_os_str().as_bytes())?, &args?, &env?, streams)
            .context(&step)
    });
    // Staying would pin the folder, and a refresh of the view would pass it by.
    let _ = std::env::set_current_dir("/");
    started
}

fn find(name: &OsStr, program: &Program) -> Result<PathBuf, Errno> {
    if name.as_bytes().contains(&b'/') {
        return Ok(name.into());
    }
    let (_, folders) = program.env.iter().rfind(|(key, _)| key == "PATH").ok_or(Errno::NOENT)?;
    let runnable = |path: &Path| path.is_file() && access(path, Access::EXEC_OK).is_ok();
    let mut candidates = std::env::split_paths(folders).map(|folder| folder.join(name));
    candidates.find(|path| runnable(path)).ok_or(Errno::NOENT)
}

/// Serves until nothing of the command is left. True if the host may send another.
fn keep(host: &Channel, children: &Signals, command: Pid) -> bool {
    let (mut reported, mut killing, mut listening) = (false, false, true);
    let mut exit = None;
    loop {
        let mut fds = [PollFd::new(children, PollFlags::IN), PollFd::new(host, PollFlags::IN)];
        let watched = if listening { 2 } else { 1 };
        if poll(&mut fds[..watched], None).is_ok() && !fds[1].revents().is_empty() {
            match host.receive() {
                Ok((Order::Signal(number), _)) if exit.is_none() => {
                    Signal::from_named_raw(number)
                        .map(|signal| kill_process_group(command, signal));
                }
                Ok((Order::Kill, _)) => killing = true,
                Ok(_) => {}
                Err(_) => listening = false,
            }
        }
        if killing {
            process_tree::kill_descendants(&HashSet::new());
        }
        while children.next().is_some() {}
        let alone = loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == command && exit.is_none() => {
                    exit = status.exit_status().map(Exit::Code);
                    exit = exit.or(status.terminating_signal().map(Exit::Signal));
                }
                Ok(Some(_)) => {}
                rest => break matches!(rest, Err(Errno::CHILD)),
            }
        };
        // After a kill, the answer means that the whole tree is gone.
        if let Some(exit) = exit.filter(|_| !reported && (alone || !killing)) {
            reported = true;
            if host.send(&Ended { exit: Ok(exit), idle: alone }, &[]).is_ok() && alone {
                return true;
            }
        }
        if alone {
            return false;
        }
    }
}
