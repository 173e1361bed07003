//! A job that still runs under a supervisor of the first release.

use crate::world::World;
use crate::world::client::Client;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::{fs, thread};

/// As that release does: it welcomes a client, and ends anything else with an empty message.
fn answer(mut stream: UnixStream) -> io::Result<()> {
    const JOIN: u8 = 2;
    loop {
        let mut length = [0; 4];
        stream.read_exact(&mut length)?;
        let mut request = vec![0; u32::from_le_bytes(length) as usize];
        stream.read_exact(&mut request)?;
        if request[0] != JOIN {
            return stream.write_all(&[0; 4]);
        }
        stream.write_all(&[1, 0, 0, 0, 0])?;
    }
}

#[test]
fn what_it_cannot_do_is_refused_with_the_cure_and_changes_nothing() {
    let world = World::new();
    world.plan("files.write = ['.']\nshell.unlisted = 'contain'");
    let mut client = Client::open(&world, &["--job", "j"]);
    client.output("touch new");
    world.plan("files.write = ['.']\nshell.unlisted = 'block'");

    let folder = world.sh("printf %s $PINION_STATE_DIR/jobs/*/j").ok().stdout;
    // A socket's address holds only 107 bytes.
    let handle = fs::File::open(&folder).unwrap();
    let socket = format!("/proc/self/fd/{}/control", handle.as_raw_fd());
    let current = format!("{folder}/current");
    fs::rename(&socket, &current).unwrap();
    let listener = UnixListener::bind(&socket).unwrap();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            thread::spawn(move || answer(stream));
        }
    });

    let lines = [
        "approve --refuse --host no.example.com",
        "approve --host yes.example.com",
        "pin --yes",
        "fork other",
        "apply --keep",
        "sync",
        "rewind 1",
    ];
    let run = |line: &str| world.pinion(&line.split(' ').chain(["--job", "j"]).collect::<Vec<_>>());
    let stored = || world.sh(&format!("cd {folder}; cat job.json log.jsonl; ls ..")).ok().stdout;
    let before = stored();
    for line in lines {
        run(line).exits(2).says("job j runs under an older release").says("pinion kill --job j");
    }
    assert!(stored() == before && !world.exists("new"));

    fs::rename(&current, &socket).unwrap();
    for line in lines {
        run(line).ok();
    }
    assert!(world.exists("new"));
}
