//! The calls socket's other end: what `pinion hook` does inside the client's cell.

use super::SOCKET_FOLDER;
use super::hook_server::{Request, SOCKET, Shell, Ticket};
use super::streams::DISPLAY_VARIABLES;
use crate::copilot::shell::{is_tested_version, started_this_hook};
use crate::reply::explain;
use pinion_gate::text::escape_line;
use pinion_job::CallerEvent;
use pinion_sandbox::{Channel, Signals};
use pinion_store::{Answer, Status};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::Signal;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

pub(super) fn send(request: &Request, fds: &[BorrowedFd<'_>]) -> io::Result<Channel> {
    let channel =
        Channel::from(OwnedFd::from(UnixStream::connect(format!("{SOCKET_FOLDER}/{SOCKET}"))?));
    channel.send(request, fds)?;
    Ok(channel)
}

/// The verdict on a hook's input, as the hook prints it.
pub fn ask(input: Vec<u8>) -> io::Result<String> {
    let shell = match (started_this_hook(), is_tested_version()) {
        (true, true) => Shell::Pinion,
        (true, false) => Shell::PinionUntested,
        (false, _) => Shell::System,
    };
    Ok(send(&Request::Hook(input, shell), &[])?.receive()?.0)
}

/// Has the job run the ticket's command. Returns its last answer.
pub fn redeem(ticket: Ticket) -> io::Result<Answer> {
    let set = |&(name, _): &(&str, _)| Some((name.into(), std::env::var(name).ok()?));
    stand_in(&Request::Redeem(ticket, DISPLAY_VARIABLES.iter().filter_map(set).collect()))
}

/// Lends this process's streams to a command in the job, and passes signals on until it has ended.
fn stand_in(request: &Request) -> io::Result<Answer> {
    let signals =
        Signals::catch(&[Signal::INT, Signal::QUIT, Signal::TERM, Signal::HUP, Signal::WINCH])?;
    let (input, mut output, mut errors) = (io::stdin(), io::stdout(), io::stderr());
    let channel = send(request, &[input.as_fd(), output.as_fd(), errors.as_fd()])?;
    loop {
        let mut fds = [PollFd::new(&channel, PollFlags::IN), PollFd::new(&signals, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut fds, None))?;
        if fds[0].revents().is_empty() {
            let caller_event = signals.next().map(|signal| match signal {
                Signal::WINCH => CallerEvent::Resized,
                signal => CallerEvent::Signal(signal.as_raw()),
            });
            // The answer may be on its way already.
            let _ = caller_event.map(|caller_event| channel.send(&caller_event, &[]));
            continue;
        }
        let answer: Answer = pinion_job::control::receive_json(&channel)?;
        output.write_all(answer.stdout.as_deref().unwrap_or_default().as_bytes())?;
        output.flush()?;
        errors.write_all(answer.stderr.as_deref().unwrap_or_default().as_bytes())?;
        if answer.running != Some(true) {
            notes(&answer).iter().try_for_each(|note| writeln!(errors, "{}", escape_line(note)))?;
            return Ok(answer);
        }
    }
}

fn notes(answer: &Answer) -> Vec<String> {
    let mut notes = Vec::from_iter((answer.status != Status::Ok).then(|| explain(answer)));
    if let Some(changes) = &answer.would_change {
        notes.push(format!(
            "Pinion: a dry run; nothing was kept. Paths it would change: {}",
            changes.len()
        ));
        notes.extend(changes.iter().take(50).map(|change| {
            let field = |key: &str| change[key].as_str().unwrap_or_default();
            format!("  {} {}", field("kind"), field("path"))
        }));
    }
    let denied = answer.denied_hosts.iter().flatten();
    notes.extend(denied.map(|host| match host.strip_suffix(":80") {
        // No approval lets plain HTTP through.
        Some(name) => format!("Pinion: plain HTTP does not pass. Use https://{name} instead."),
        None => format!("Pinion: the plan does not give this command the host {host}. A person can allow it with `pinion approve --host`."),
    }));
    notes.extend(answer.notes.iter().flatten().map(|note| format!("Pinion: {note}")));
    notes
}
