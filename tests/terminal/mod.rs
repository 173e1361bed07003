//! A command on a pseudo-terminal of its own.

use crate::world::Ran;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use std::fs::File;
use std::io::{Read, Write};
use std::process::Command;

/// Types `input` ahead, and gives all that the terminal showed as `stdout`.
pub fn on_terminal(mut command: Command, input: &str) -> Ran {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let mut screen = File::from(openpt(flags).unwrap());
    unlockpt(&screen).unwrap();
    let side = || ioctl_tiocgptpeer(&screen, flags).unwrap();
    command.env("TERM", "xterm-256color").stdin(side()).stdout(side()).stderr(side());
    screen.write_all(input.as_bytes()).unwrap();
    let mut child = command.spawn().unwrap();
    // Reading ends, with an error, once nobody holds the other side.
    drop(command);
    let mut shown = Vec::new();
    let _ = screen.read_to_end(&mut shown);
    let code = child.wait().unwrap().code().unwrap_or(-1);
    Ran { code, stdout: String::from_utf8_lossy(&shown).into(), stderr: String::new() }
}
