//! What `pinion hook --repository` does in the client's cell: it only passes a request on.

use super::hook_server::Request;
use super::inside::send;
use super::repository::{Ask, Printed};
use crate::repository::skill_commands;
use std::io::{self, Write};
use std::os::fd::AsFd;

/// `words` follow the flag. Returns the exit code.
pub fn ask_for_repository(words: &[String]) -> io::Result<u8> {
    let (input, mut output, mut errors) = (io::stdin(), io::stdout(), io::stderr());
    let ask = match words {
        [kind] if kind == "skill" => Some(Ask::Skill(io::read_to_string(&input)?)),
        [kind, word, arguments @ ..] if kind == "command" => {
            skill_commands::from_word(word, arguments.first().map(String::as_str)).map(Ask::Command)
        }
        [number] => number.parse().ok().map(Ask::Program),
        _ => None,
    };
    let request = Request::Repository(ask.ok_or(io::ErrorKind::InvalidInput)?);
    let channel = send(&request, &[input.as_fd(), output.as_fd(), errors.as_fd()])?;
    let Printed { stdout, stderr, code } = channel.receive()?.0;
    output.write_all(stdout.as_bytes()).and_then(|()| output.flush())?;
    errors.write_all(stderr.as_bytes()).map(|()| code)
}
