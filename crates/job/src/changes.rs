//! A job's changes, and its commits.

use crate::cells::{self, Parts, Scratch};
use crate::error::{Context, Error};
use crate::{Attachment, JobLock, Record, Stdio, capture};
use pinion_changes::{Changes, Selection};
use pinion_sandbox::Program;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::fd::AsFd;
use std::path::Path;
use std::time::Duration;

/// Leaving a branch out only makes the bundle larger.
const MAX_BRANCHES: usize = 2000;
const NOTHING_NEW: i32 = 3;

/// The arguments are the commits that the project has.
const BUNDLE: &str = r#"
    new=$(git rev-list -1 --ignore-missing --branches HEAD --not "$@") || exit 1
    [ -n "$new" ] || exit 3
    exec git bundle create -q - --ignore-missing --branches --tags HEAD --not "$@""#;

impl Record {
    /// What the job changed, with the scratch that `selection` accepts.
    pub fn changes(&self, selection: &Selection) -> Result<Changes, Error> {
        let gate = self.gate()?;
        Ok(match self.workspace(&gate)? {
            Some(workspace) => {
                Changes::compute_with(&gate, &workspace, &self.detector()?, selection)?
            }
            None => Changes::none(&gate, self.dir())?,
        })
    }

    /// Writes the commits that the project lacks to `out` as a git bundle; false if there are none.
    /// The job could configure git, so git runs in a cell, on a throwaway layer.
    pub fn bundle(&self, out: &File) -> Result<bool, Error> {
        let _lock = JobLock::try_take(self.dir())?.ok_or_else(|| {
            let name = self.name();
            Error::new(format!("job {name} is still running\nhelp: wait, or stop it with `pinion kill --job {name}`"))
        })?;
        let gate = self.gate()?;
        let Some(workspace) = self.workspace(&gate)? else { return Ok(false) };
        let trees = workspace.trees();
        let (parts, mut scratch) = (Parts::new(self, gate.plan()), Scratch::new(self)?);
        let mut own = parts.fresh_home(&mut scratch)?;
        own.extend(parts.throwaway_view(&trees, &mut scratch)?.0);
        let cell = cells::finish(cells::begin(self.level())?, parts.spec(own, &mut scratch)?)?;

        let git_dirs =
            trees.iter().skip(1).map(|tree| tree.at.clone()).chain([gate.root().join(".git")]);
        let known: BTreeSet<String> = git_dirs.flat_map(|dir| branch_tips(&dir)).collect();
        let args = [cells::shell(), "-c", BUNDLE, "bundle"].map(String::from).into_iter();
        let program = Program {
            args: args.chain(known.into_iter().take(MAX_BRANCHES)).map(Into::into).collect(),
            env: vec![
                ("PATH".into(), "/usr/local/bin:/usr/bin:/bin".into()),
                ("HOME".into(), parts.home.clone().into()),
                cells::git_looks_above(),
            ],
            cwd: gate.root().into(),
        };
        let null =
            File::options().read(true).write(true).open("/dev/null").context("open /dev/null")?;
        let stdio = Some(Stdio { input: null.as_fd(), output: out.as_fd(), errors: null.as_fd() });
        let timeout = Duration::from_secs(gate.plan().limits.command_seconds.get());
        let (_, answer) =
            capture(&cell, &program, timeout, 2048, Attachment { stdio, nudges: None })?;
        match answer.exit_code {
            Some(0) => Ok(true),
            Some(NOTHING_NEW) => Ok(false),
            _ => Err(Error::new(format!(
                "git made no bundle: {}\nhelp: look with `pinion try --job {} -- git log`",
                answer.stderr.unwrap_or_default().trim(),
                self.name()
            ))),
        }
    }
}

/// The commits at the tips of the project's own branches, read without running git.
fn branch_tips(git_dir: &Path) -> Vec<String> {
    let packed = fs::read_to_string(git_dir.join("packed-refs")).unwrap_or_default();
    let packed = packed.lines().filter_map(|line| line.split_once(" refs/heads/"));
    let mut tips: Vec<String> = packed.map(|(tip, _)| tip.into()).collect();
    tips.extend(fs::read_to_string(git_dir.join("HEAD")));
    let mut waiting = vec![git_dir.join("refs/heads")];
    while let Some(folder) = waiting.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            match entry.file_type() {
                Ok(kind) if kind.is_dir() => waiting.push(entry.path()),
                Ok(kind) if kind.is_file() => tips.extend(fs::read_to_string(entry.path())),
                _ => {}
            }
        }
    }
    let is_id = |tip: &&str| {
        matches!(tip.len(), 40 | 64) && tip.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    tips.iter().map(|tip| tip.trim()).filter(is_id).map(Into::into).collect()
}
