//! Puts a job's commits on top of the person's. The job could configure git, so it runs in a cell.

use crate::cells;
use crate::command::capture;
use pinion_error::Error;
use pinion_gate::ProjectPath;
use pinion_gate::text::escape_line;
use pinion_git::Position;
use pinion_job::{Attachment, JobState};
use pinion_sandbox::{Cell, Program};
use pinion_view::{Rename, Replay, Workspace};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::time::Duration;

const SCRIPT: &str = include_str!("replay.sh");
const OUTPUT_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub(super) struct Replayed {
    /// The commits that do not apply.
    pub uncommitted: Vec<String>,
    pub renames: Vec<Rename>,
}

/// Changes refs and indexes, and no working file.
pub(super) fn run(
    state: &JobState,
    cell: &Cell,
    view: &Workspace,
    moved: &[Replay],
) -> Result<Replayed, Error> {
    let unmoved = unmoved(view, moved)?;
    let mut all: Vec<&Replay> = moved.iter().chain(&unmoved).collect();
    // A submodule comes before its parent, whose commits must name what its own became.
    all.sort_by(|one, other| other.folder.cmp(&one.folder));
    let (mut replayed, mut became) = (Replayed::default(), Vec::<(&ProjectPath, String)>::new());
    for replay in all {
        let inner = became.iter().filter(|(folder, _)| folder.starts_with(&replay.folder));
        let inner: Vec<&str> = inner.map(|(_, pair)| pair.as_str()).collect();
        let is_rewritten = |pair: &&str| pair.split_once(':').is_some_and(|(old, new)| old != new);
        let is_due = moved.contains(replay) || inner.iter().any(is_rewritten);
        if !is_due || replay.to.commit.is_none() {
            continue;
        }
        let output = run_script(state, cell, replay, &inner)?;
        for line in output.lines() {
            match line.split_once(' ') {
                Some(("became", pair)) => became.push((&replay.folder, pair.to_owned())),
                Some(("left", commit)) => {
                    replayed.uncommitted.push(escape_line(&state.masker().mask_str(commit)));
                }
                _ => replayed.renames.extend(rename(&replay.folder, line)),
            }
        }
    }
    Ok(replayed)
}

/// The repositories in which the person is still at the job's base, each as a replay onto that.
fn unmoved(view: &Workspace, moved: &[Replay]) -> Result<Vec<Replay>, Error> {
    let jobs = view.job_repos()?.into_iter().filter(|job| {
        job.head.as_ref().is_some_and(|head| !head.busy)
            && moved.iter().all(|it| it.folder != job.repo.folder)
    });
    let replays = jobs.filter_map(|job| {
        let to = job.repo.position().ok().filter(|to| to.commit == job.base)?;
        Some(Replay { folder: job.repo.folder.clone(), from: to.clone(), to })
    });
    Ok(replays.collect())
}

/// Reads a line of `git diff-tree --name-status`. A name that git quotes matches no file.
fn rename(folder: &ProjectPath, line: &str) -> Option<Rename> {
    let (from, to) = line.split_once('\t')?.1.split_once('\t')?;
    Some(Rename { from: folder.join(from.as_bytes())?, to: folder.join(to.as_bytes())? })
}

/// Gives what the script printed, which is not masked.
fn run_script(
    state: &JobState,
    cell: &Cell,
    replay: &Replay,
    inner: &[&str],
) -> Result<String, Error> {
    let words = |at: &Position| {
        let commit = at.commit.map(|id| id.to_string()).unwrap_or_default();
        [commit.into(), OsString::from_vec(at.branch.clone().unwrap_or_default())]
    };
    let (site, args) = (state.record().site(), [cells::shell(), "-c", SCRIPT, "sync"]);
    let args = args.map(OsString::from).into_iter().chain(words(&replay.from));
    let program = Program {
        args: args.chain(words(&replay.to)).chain(inner.iter().map(OsString::from)).collect(),
        env: vec![
            ("PATH".into(), "/usr/local/bin:/usr/bin:/bin".into()),
            ("HOME".into(), site.home.clone().into()),
            cells::git_looks_above(),
        ],
        cwd: site.root.join(replay.folder.as_path()).into(),
    };
    let timeout = Duration::from_secs(state.gate().plan().limits.command_seconds.get());
    let (_, answer) = capture(cell, &program, timeout, OUTPUT_BYTES, Attachment::default())?;
    if answer.exit_code == Some(0) {
        return Ok(answer.stdout.unwrap_or_default());
    }
    let (name, masker) = (state.record().name(), state.masker());
    let said = answer.stderr.unwrap_or_default();
    Err(Error::new(format!(
        "git could not replay the job's commits: {}",
        masker.mask_str(&said).trim()
    ))
    .with_help(format!("look with `pinion try --job {name} -- git status`")))
}
