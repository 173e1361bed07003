//! The calls socket's other end: what `pinion hook` does inside the client's cell.

use super::SOCKET_FOLDER;
use super::hook_server::{Request, SOCKET};
use crate::reply::explain;
use pinion_gate::text::escape_line;
use pinion_sandbox::Channel;
use pinion_store::{Answer, Status};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

fn send(request: &Request) -> io::Result<Channel> {
    let channel =
        Channel::from(OwnedFd::from(UnixStream::connect(format!("{SOCKET_FOLDER}/{SOCKET}"))?));
    channel.send(request, &[])?;
    Ok(channel)
}

/// The verdict on a hook's input, as the hook prints it.
pub fn ask(input: Vec<u8>) -> io::Result<String> {
    Ok(send(&Request::Hook(input))?.receive()?.0)
}

/// Has the job run the ticket's command, and prints its output. Returns its last answer.
pub fn redeem(ticket: u64) -> io::Result<Answer> {
    let channel = send(&Request::Redeem(ticket))?;
    loop {
        let answer: Answer = pinion_job::control::receive_json(&channel)?;
        io::stdout().write_all(answer.stdout.as_deref().unwrap_or_default().as_bytes())?;
        io::stdout().flush()?;
        io::stderr().write_all(answer.stderr.as_deref().unwrap_or_default().as_bytes())?;
        if answer.running != Some(true) {
            notes(&answer)
                .iter()
                .try_for_each(|note| writeln!(io::stderr(), "{}", escape_line(note)))?;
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
    notes.extend(
        denied.map(|host| format!("Pinion: the plan does not give this command the host {host}. A person can allow it with `pinion approve --host`.")),
    );
    notes
}
