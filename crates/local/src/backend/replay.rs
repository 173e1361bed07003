//! Puts a job's commits on top of the person's. The job could configure git, so it runs in a cell.

use crate::cells;
use crate::command::capture;
use pinion_error::Error;
use pinion_gate::text::escape_line;
use pinion_git::Position;
use pinion_job::{Attachment, JobState};
use pinion_sandbox::{Cell, Program};
use pinion_view::Replay;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::time::Duration;

const SCRIPT: &str = include_str!("replay.sh");
const OUTPUT_BYTES: u64 = 64 << 10;

/// Changes refs and the index, and no working file. Gives the commits that could not be replayed.
pub(super) fn run(state: &JobState, cell: &Cell, replay: &Replay) -> Result<Vec<String>, Error> {
    if replay.to.commit.is_none() {
        return Ok(Vec::new());
    }
    let words = |at: &Position| {
        let commit = at.commit.map(|id| id.to_string()).unwrap_or_default();
        [commit.into(), OsString::from_vec(at.branch.clone().unwrap_or_default())]
    };
    let (site, args) = (state.record().site(), [cells::shell(), "-c", SCRIPT, "sync"]);
    let args = args.map(OsString::from).into_iter().chain(words(&replay.from));
    let program = Program {
        args: args.chain(words(&replay.to)).collect(),
        env: vec![
            ("PATH".into(), "/usr/local/bin:/usr/bin:/bin".into()),
            ("HOME".into(), site.home.clone().into()),
            cells::git_looks_above(),
        ],
        cwd: site.root.join(replay.folder.as_path()).into(),
    };
    let timeout = Duration::from_secs(state.gate().plan().limits.command_seconds.get());
    let (_, answer) = capture(cell, &program, timeout, OUTPUT_BYTES, Attachment::default())?;
    let masker = state.masker();
    let text = |stream: Option<String>| masker.mask_str(&stream.unwrap_or_default()).into_owned();
    if answer.exit_code == Some(0) {
        return Ok(text(answer.stdout).lines().map(escape_line).collect());
    }
    let name = state.record().name();
    Err(Error::new(format!(
        "git could not replay the job's commits: {}",
        text(answer.stderr).trim()
    ))
    .with_help(format!("look with `pinion try --job {name} -- git status`")))
}
