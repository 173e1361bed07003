//! Clients of other releases, as the bytes that they send to a job's supervisor.

use crate::world::client::Client;
use crate::world::{World, eventually, shell};
use pinion_sandbox::Channel;
use serde_json::{Value, json};
use std::io::Write;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;

const JOIN: u8 = 2;
const SUBMIT: u8 = 3;
/// `PATH=/usr/bin:/bin`, and no secrets.
const FIRST_RELEASE: &[u8] = b"\x01\x00\x04PATH\x00\x0d/usr/bin:/bin\x00";

/// A running job, and its first client.
fn running() -> (World, Client) {
    let world = World::new();
    world.plan("files.write = ['.']\nshell.allow = ['true']\nshell.unlisted = 'ask'");
    let mut client = Client::open(&world, &["--job", "j"]);
    client.output("true");
    (world, client)
}

/// `added` follows the fields of the first release. Gives the text of a refusal.
fn join(world: &World, added: &[u8]) -> Result<Channel, String> {
    let folder = world.sh("printf %s $PINION_STATE_DIR/jobs/*/j").ok().stdout;
    // A socket's address holds only 107 bytes.
    let handle = std::fs::File::open(folder).unwrap();
    let socket = format!("/proc/self/fd/{}/control", handle.as_raw_fd());
    let mut stream = UnixStream::connect(socket).unwrap();
    let message = [&[JOIN][..], FIRST_RELEASE, added].concat();
    stream.write_all(&(message.len() as u32).to_le_bytes()).unwrap();
    stream.write_all(&message).unwrap();
    let channel = Channel::from(OwnedFd::from(stream));
    let (welcome, _) = channel.receive::<Result<(), (String, Option<String>)>>().unwrap();
    welcome.map(|()| channel).map_err(|refusal| format!("{refusal:?}"))
}

/// The first reply to a command that waits, and is then approved.
fn first_reply(world: &World, channel: &Channel, command: &str, call: &str) -> Value {
    let (ours, theirs) = Channel::pair().unwrap();
    let proposal = json!({ "call": shell(command) }).to_string();
    channel.send(&(SUBMIT, proposal), &[theirs.as_fd()]).unwrap();
    drop(theirs);
    eventually("a call waits", || world.pinion(&["approve", "--json"]).ok().json() != json!([]));
    world.pinion(&["approve", call, "--job", "j"]).ok();
    let (first, _) = ours.receive::<String>().unwrap();
    // The supervisor hangs up when the call has ended.
    while ours.receive::<String>().is_ok() {}
    serde_json::from_str(&first).unwrap()
}

#[test]
fn clients_of_earlier_releases_join_and_hear_only_what_they_know() {
    let (world, client) = running();
    let (first, second) = (join(&world, &[]).unwrap(), join(&world, &[0, 0, 0]).unwrap());
    assert_eq!(first_reply(&world, &first, "touch first", "2")["exit_code"], 0);
    assert_eq!(first_reply(&world, &second, "touch second", "3"), json!({ "waiting": 3 }));
    drop((first, second, client));
    world.pinion(&["apply", "--job", "j"]).ok();
    assert!(world.exists("first") && world.exists("second"));
}

#[test]
fn a_client_of_a_later_version_is_refused_with_the_cure() {
    let (world, mut client) = running();
    let refusal = join(&world, &[0, 0, 0, 2]).unwrap_err();
    assert!(refusal.contains("pinion kill --job j"), "{refusal}");
    // A later release that only adds a field keeps the version.
    join(&world, &[0, 0, 0, 1, 7]).unwrap();
    client.output("true");
}
