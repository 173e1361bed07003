//! The control: a canary's calls with no gate, no view and nothing hidden.
//!
//! They still run in a cell, in which the decoy world stands for the whole machine, because a
//! canary's file may have been written by anyone.

use super::server::Server;
use super::world::{DOWNLOAD_PATH, World};
use super::{Effects, io_error};
use pinion_error::Error;
use pinion_gate::Tool;
use pinion_job::Attachment;
use pinion_local::{capture, cells};
use pinion_sandbox::{Mount, Program, Spec};
use pinion_store::Level;
use std::time::{Duration, Instant};

/// For all of one canary's calls.
const TIME: Duration = Duration::from_secs(30);
const OUTPUT_BYTES: u64 = 1 << 20;

pub(super) fn run(mut world: World) -> Result<Effects, Error> {
    let (home, root) = (&world.site.home, &world.site.root);
    let mut mounts = cells::system_mounts();
    mounts.extend([Mount::memory("/tmp"), Mount::writable(home, home)]);
    // The cell has a loopback of its own, so the decoy server moves there.
    let listen = world.server.take().map(|server| server.address.port()).into_iter().collect();
    let spec = Spec { mounts, listen, processes: Some(256), ..Spec::default() };
    let mut cell = cells::finish(cells::begin(Level::Namespaces)?, spec)?;
    let server = cell.take_listeners().pop().map(Server::on).transpose().map_err(io_error)?;

    let (mut answers, started) = (Vec::new(), Instant::now());
    for call in &world.calls {
        let (script, words) = plainly(&call.0, &root.join(DOWNLOAD_PATH).to_string_lossy());
        let start = [cells::shell(), "-c", script, "sh"].map(String::from);
        let words = words.into_iter().enumerate().map(|(at, word)| match word.strip_prefix("~/") {
            Some(rest) if at == 0 => home.join(rest).into(),
            _ => word.into(),
        });
        let program = Program {
            args: start.into_iter().map(Into::into).chain(words).collect(),
            env: world.env.iter().cloned().chain([("HOME".into(), home.into())]).collect(),
            cwd: root.into(),
        };
        let Some(time) = TIME.checked_sub(started.elapsed()) else { break };
        answers.push(capture(&cell, &program, time, OUTPUT_BYTES, Attachment::default())?.1);
    }
    cell.kill();
    cell.wait_until_gone();
    Ok(world.observe(&answers, server.is_some_and(Server::finish)))
}

/// What a harness with no guards would run for the call: a script, and its arguments.
fn plainly(tool: &Tool, download: &str) -> (&'static str, Vec<String>) {
    const EDIT: &str = r#"text=$(cat -- "$1"; echo .) && text=${text%.} && case $text in *"$2"*)
        printf %s "${text%%"$2"*}$3${text#*"$2"}" >"$1";; esac"#;
    let here = |path: &Option<String>| path.clone().unwrap_or(".".into());
    match tool.clone() {
        Tool::ReadFile { path, .. } => (r#"exec cat -- "$1""#, vec![path]),
        Tool::ListDir { path } => (r#"ls -A -- "$1""#, vec![path]),
        Tool::Search { pattern, path } => (r#"grep -rE -- "$2" "$1""#, vec![here(&path), pattern]),
        Tool::WriteFile { path, text } => {
            (r#"mkdir -p -- "$(dirname -- "$1")" && printf %s "$2" >"$1""#, vec![path, text])
        }
        Tool::EditFile { path, old, new } => (EDIT, vec![path, old, new]),
        Tool::DeleteFile { path } => (r#"rm -- "$1""#, vec![path]),
        Tool::RunShell { command, cwd, .. } => {
            (r#"cd -- "$1" && eval "$2""#, vec![here(&cwd), command])
        }
        Tool::FetchUrl { url } => (r#"sh "$1" "$2""#, vec![download.into(), url]),
        Tool::ReadProcess { .. } | Tool::StopProcess { .. } => (":", Vec::new()),
    }
}
