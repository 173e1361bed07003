//! A job's commits, as a git bundle.

use crate::cells::{self, Parts, Scratch};
use crate::command::capture;
use pinion_error::{Context, Error};
use pinion_git::{ObjectId, Repo};
use pinion_job::descriptors::Stdio;
use pinion_job::{StoredJob, descriptors};
use pinion_sandbox::Program;
use pinion_store::{JobLock, Record};
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::os::fd::AsFd;
use std::path::Path;
use std::time::Duration;

/// Leaving a branch out only makes the bundle larger.
const MAX_BRANCHES: usize = 2000;
const MAX_HEADER_BYTES: u64 = 1 << 20;
const NOTHING_NEW: i32 = 3;

/// The arguments are the commits that the project has.
const BUNDLE: &str = r#"
    new=$(git rev-list -1 --ignore-missing --branches HEAD --not "$@") || exit 1
    [ -n "$new" ] || exit 3
    exec git bundle create -q - --ignore-missing --branches --tags HEAD --not "$@""#;

/// Writes the commits that the project lacks to `out` as a git bundle; false if there are none.
/// The job could configure git, so git runs in a cell, on a throwaway layer.
pub fn bundle(record: &Record, out: &File) -> Result<bool, Error> {
    let _lock = JobLock::try_take(record.dir())?.ok_or_else(|| {
        let name = record.name();
        Error::new(format!("job {name} is still running"))
            .with_help(format!("wait, or stop it with `pinion kill --job {name}`"))
    })?;
    let gate = record.gate()?;
    let Some(workspace) = record.workspace(&gate)? else { return Ok(false) };
    let trees = workspace.trees();
    let (parts, mut scratch) = (Parts::new(record, gate.plan()), Scratch::new(record)?);
    let mut own = parts.fresh_home(&mut scratch)?;
    own.extend(parts.throwaway_view(&trees, &mut scratch)?.0);
    let cell = cells::finish(cells::begin(record.level())?, parts.spec(own, &mut scratch)?)?;

    let known = Repo::around(gate.root()).map(|repo| repo.tips()).unwrap_or_default();
    let known = known.iter().map(ToString::to_string);
    let args = [cells::shell(), "-c", BUNDLE, "bundle"].map(String::from).into_iter();
    let program = Program {
        args: args.chain(known.take(MAX_BRANCHES)).map(Into::into).collect(),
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
    let (_, answer) = capture(&cell, &program, timeout, 2048, descriptors::attach(None, stdio))?;
    match answer.exit_code {
        Some(0) => Ok(true),
        Some(NOTHING_NEW) => Ok(false),
        _ => Err(Error::new(format!(
            "git made no bundle: {}",
            answer.stderr.unwrap_or_default().trim()
        ))
        .with_help(format!("look with `pinion try --job {} -- git log`", record.name()))),
    }
}

/// What to fetch from a bundle: `HEAD` if it has commits of the job's, or else the branches that do.
pub fn bundled_refs(bundle: &Path) -> Result<Vec<String>, Error> {
    let file = File::open(bundle).context(format_args!("read {}", bundle.display()))?;
    let lines = BufReader::new(file.take(MAX_HEADER_BYTES)).split(b'\n').map_while(Result::ok);
    let named = |line: Vec<u8>| {
        let (id, name) = str::from_utf8(&line).ok()?.split_once(' ')?;
        let is_wanted = name == "HEAD" || name.starts_with("refs/heads/") && !name.contains(':');
        ObjectId::from_hex(id.as_bytes()).filter(|_| is_wanted).map(|_| name.to_owned())
    };
    let names: Vec<_> = lines.take_while(|line| !line.is_empty()).filter_map(named).collect();
    Ok(if names.iter().any(|name| name == "HEAD") { vec!["HEAD".into()] } else { names })
}
