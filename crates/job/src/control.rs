//! The control socket, by which other processes on the host reach a job's pipeline.
//! It lies in the job's folder, which no cell can see.

use crate::declined::Asked;
use crate::greeting::Greeting;
use crate::revision::{Revised, Revision};
use pinion_error::{Context, Error};
use pinion_fs::by_handle;
use pinion_sandbox::Channel;
use pinion_store::Answer;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

const SOCKET: &str = "control";
/// Well below what a channel takes in one message.
const PIECE_BYTES: usize = 8 << 20;
/// No JSON starts with this, so it marks a piece that is not the last.
const MORE: char = '+';

/// Its order is the protocol, and a supervisor can outlive an upgrade: only add at the end.
#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Stop(String),
    /// The frozen plan was amended.
    Reload,
    /// Makes the connection a client. Answered with a `Result<(), Error>`.
    Join(Greeting),
    /// A proposal as JSON. Attached are the channel for its caller's events and replies, and any streams.
    Submit(String),
    /// Answered once the job has ended, if this was its last client.
    Leave,
    /// Answered with a `Result<Revised, Error>` as JSON.
    Revise(Revision),
    /// A person said no to what waits.
    Decline(Asked),
    /// Answered with this call's latest output, as an `Option<String>` in JSON.
    Watch(u64),
}

/// What comes back on a call's own channel. The answer is the last.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Reply {
    Waiting { waiting: u64 },
    Answer(Box<Answer>),
}

/// Sends JSON of any length. Escapes can make output six times as long as it was.
pub fn send_json(channel: &Channel, value: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_string(value)?;
    let mut rest = &*json;
    while rest.len() > PIECE_BYTES {
        let piece;
        (piece, rest) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
        channel.send(&(MORE.to_string() + piece), &[])?;
    }
    // The last of several pieces could start with the mark by chance.
    if rest.len() < json.len() {
        channel.send(&(MORE.to_string() + rest), &[])?;
        rest = "";
    }
    channel.send(&rest, &[])
}

pub fn receive_json<T: DeserializeOwned>(channel: &Channel) -> io::Result<T> {
    let mut json = String::new();
    loop {
        let (piece, _) = channel.receive::<String>()?;
        match piece.strip_prefix(MORE) {
            Some(piece) => json.push_str(piece),
            None => return Ok(serde_json::from_str(&(json + &piece))?),
        }
    }
}

/// A socket's address holds only 107 bytes, so the folder goes by descriptor.
fn with_address<T>(dir: &Path, action: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
    let folder = File::open(dir)?;
    action(by_handle(&folder).join(SOCKET))
}

pub(crate) fn connect(dir: &Path) -> io::Result<Channel> {
    with_address(dir, UnixStream::connect).map(|stream| OwnedFd::from(stream).into())
}

/// Sends a request, if the job is running, and waits a while until it has been carried out.
pub(crate) fn tell(dir: &Path, request: &Request) {
    let _ = connect(dir).and_then(|channel| {
        channel.socket().set_read_timeout(Some(Duration::from_secs(30)))?;
        channel.send(request, &[])?;
        channel.receive::<()>()
    });
}

/// Refuses if the job runs under a supervisor of the first release. That takes calls, an approved
/// command and a stop, and would pass over anything newer.
pub fn require_current(dir: &Path) -> Result<(), Error> {
    // Any later supervisor answers this, and no call has that number.
    match ask_for_output(dir, 0, Duration::from_secs(5)) {
        Err(error) if is_not_understood(&error) => Err(outdated(dir)),
        _ => Ok(()),
    }
}

/// A supervisor answers a request that it does not know with an empty message, which decodes as
/// no reply. No failure of the socket itself is of this kind.
fn is_not_understood(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::Other
}

pub(crate) fn outdated(dir: &Path) -> Error {
    let name = dir.file_name().unwrap_or_default().display();
    Error::new(format!("job {name} runs under an older release of Pinion, which cannot do this"))
        .with_help(format!(
            "stop it with `pinion kill --job {name}`, which keeps its changes, and try again"
        ))
}

/// Has the job's pipeline carry `revision` out. `None` if the job is not running.
pub fn revise(dir: &Path, revision: &Revision) -> Result<Option<Revised>, Error> {
    let Ok(channel) = connect(dir) else { return Ok(None) };
    let sent = channel.send(&Request::Revise(revision.clone()), &[]);
    let reply = sent.and_then(|()| receive_json::<Result<Revised, Error>>(&channel));
    if reply.as_ref().is_err_and(is_not_understood) {
        return Err(outdated(dir));
    }
    let help = "`pinion log` shows how far it came; if the job runs, `pinion kill` it first";
    reply.context("hear from the job's supervisor").map_err(|it| it.with_help(help))?.map(Some)
}

/// The latest output of the command of `call`, masked. `None` unless that is running.
pub fn watch(dir: &Path, call: u64) -> Option<String> {
    ask_for_output(dir, call, Duration::from_millis(500)).ok()?
}

fn ask_for_output(dir: &Path, call: u64, patience: Duration) -> io::Result<Option<String>> {
    let channel = connect(dir)?;
    channel.socket().set_read_timeout(Some(patience))?;
    channel.send(&Request::Watch(call), &[])?;
    receive_json(&channel)
}

/// The caller holds the job's lock, so any socket that is there is a dead one.
pub(crate) fn bind(dir: &Path) -> Result<UnixListener, Error> {
    close(dir);
    with_address(dir, UnixListener::bind).context("open the job's socket")
}

pub(crate) fn close(dir: &Path) {
    let _ = std::fs::remove_file(dir.join(SOCKET));
}
