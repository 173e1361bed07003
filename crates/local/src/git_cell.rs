//! The cell in which git checks and replays a job's commits. It has no view, home or network.

use crate::cells;
use crate::command::{Finished, capture};
use crate::limits::Watch;
use crate::verify::SYSTEM_PATH;
use pinion_error::{Context, Error};
use pinion_gate::plan::Limits;
use pinion_git::Git;
use pinion_job::descriptors::{self, Stdio};
use pinion_sandbox::{Cell, Mount, Program, Spec};
use pinion_store::Record;
use std::fs::File;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

/// The plan's limit is for the agent's commands, and may be a few seconds.
const LEAST_SECONDS: u64 = 120;
const ENVIRONMENT: [(&str, &str); 4] = [
    ("PATH", SYSTEM_PATH),
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("GIT_ATTR_NOSYSTEM", "1"),
    ("GIT_ALLOW_PROTOCOL", ""),
];

struct GitCell {
    cell: Cell,
    limits: Limits,
    folder: PathBuf,
}

/// A git that can write in `folder`, and read `read_only`.
pub fn start_git(job: &Record, folder: &Path, read_only: &[PathBuf]) -> Result<Rc<dyn Git>, Error> {
    let starting = cells::begin(job.level())?;
    let mut mounts = cells::system_mounts();
    mounts.extend(read_only.iter().map(|path| Mount::read_only(path, path)));
    mounts.push(Mount::writable(folder, folder));
    let cell = cells::finish(starting, Spec { mounts, ..Spec::default() })?;
    Ok(Rc::new(GitCell { cell, limits: job.gate()?.plan().limits.clone(), folder: folder.into() }))
}

impl Git for GitCell {
    fn run(
        &self,
        git_dir: &Path,
        args: &[&str],
        input: &File,
        output: &File,
    ) -> Result<(i32, String), Error> {
        let start = ["git".into(), "--git-dir".into(), git_dir.into()].into_iter();
        let program = Program {
            args: start.chain(args.iter().map(Into::into)).collect(),
            env: ENVIRONMENT.map(|(name, value)| (name.into(), value.into())).into(),
            cwd: git_dir.into(),
        };
        let null = File::create("/dev/null").context("open /dev/null")?;
        let stdio = Stdio { input: input.as_fd(), output: output.as_fd(), errors: null.as_fd() };
        let timeout = Duration::from_secs(self.limits.command_seconds.get().max(LEAST_SECONDS));
        let watch = Watch::new(&self.limits, &self.folder, vec![self.folder.clone()]);
        let (ran, cutoff) = watch.during(&self.cell, || {
            capture(&self.cell, &program, timeout, 2048, descriptors::attach(None, Some(stdio)))
        });
        if let Some(cutoff) = cutoff {
            return Err(
                Error::new(format!("git {cutoff} on the job's commits")).with_help(cutoff.help())
            );
        }
        match ran? {
            (Finished::Exited(exit), answer) => {
                Ok((exit.code(), answer.stderr.unwrap_or_default().trim().into()))
            }
            _ => Err(Error::new("git timed out on the job's commits").with_help(
                "raise limits.command_seconds, or land only the files with `pinion apply`",
            )),
        }
    }
}
