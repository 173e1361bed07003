//! One run of the gate: a cell on a throwaway layer, with a folder for the markers to write in.
//! Markers are planted and read back inside the cell, so no link of the project's misleads the host.

use super::Firing;
use super::subject::Subject;
use pinion_error::{Context, Error};
use pinion_gate::Plan;
use pinion_gate::plan::HostPath;
use pinion_job::Attachment;
use pinion_local::capture;
use pinion_local::cells::{self, Parts, Scratch};
use pinion_local::limits::Watch;
use pinion_local::verify;
use pinion_sandbox::{Cell, Mount, Program};
use pinion_store::{Answer, JobLock, Record};
use pinion_view::{Tree, Workspace};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub const DIR: &str = "/run/pinion/probe";

pub struct Setup<'a> {
    record: &'a Record,
    plan: Plan,
    trees: Vec<Tree>,
    lock: &'a JobLock,
    subject: &'a Subject,
}

/// The fields are in the order in which they must go.
pub struct Trial<'a> {
    setup: &'a Setup<'a>,
    cell: Cell,
    dir: PathBuf,
    scratch: Scratch,
}

impl<'a> Setup<'a> {
    pub fn new(
        record: &'a Record,
        plan: &Plan,
        workspace: &Workspace,
        lock: &'a JobLock,
        subject: &'a Subject,
        scripts: &[PathBuf],
    ) -> Self {
        let (mut plan, site) = (plan.clone(), record.site());
        let mut shown: Vec<_> =
            cells::system_mounts().iter().map(|it| it.at().to_owned()).collect();
        let home = Parts::new(record, &plan).home;
        shown.extend(plan.files.outside.iter().chain(&plan.files.cache).map(|it| it.expand(&home)));
        shown.extend(
            [&*site.root, &site.state, Path::new("/proc"), Path::new("/dev")].map(Path::to_owned),
        );
        // A gate that is kept outside the project comes with the files beside it.
        let is_narrow = |folder: &&Path| {
            [&site.root, &site.state, &home, Path::new("/tmp")]
                .iter()
                .all(|own| !own.starts_with(folder))
        };
        for script in scripts.iter().filter(|it| !shown.iter().any(|top| it.starts_with(top))) {
            let path = script.parent().filter(is_narrow).unwrap_or(script);
            plan.files
                .outside
                .extend(path.to_str().and_then(|it| HostPath::try_from(it.to_owned()).ok()));
        }
        plan.files.outside.dedup();
        Self { record, plan, trees: workspace.trees(), lock, subject }
    }

    pub fn root(&self) -> &Path {
        &self.record.site().root
    }

    pub fn scratch(&self) -> Result<Scratch, Error> {
        Scratch::new(self.record)
    }

    pub fn trial(&self, covers: Vec<Mount>) -> Result<Trial<'_>, Error> {
        let starting = cells::begin(self.record.level())?;
        let (parts, mut scratch) = (Parts::new(self.record, &self.plan), self.scratch()?);
        let dir = scratch.folder()?;
        std::fs::create_dir(dir.join("ran")).context("prepare the probe")?;
        let mut own = parts.fresh_home(&mut scratch)?;
        own.extend(parts.fresh_caches(&mut scratch)?);
        own.extend(parts.throwaway_view(&self.trees, &mut scratch)?.0);
        own.extend(covers.into_iter().chain([Mount::writable(&dir, DIR)]));
        let mut spec = parts.spec(own, &mut scratch)?;
        spec.lock = Some(self.lock.share()?);
        Ok(Trial { setup: self, cell: cells::finish(starting, spec)?, dir, scratch })
    }

    /// The caller's PATH, as the gate gets it.
    pub fn path(&self) -> OsString {
        let set = self.subject.env.iter().find(|(name, _)| name == "PATH");
        set.map_or(verify::SYSTEM_PATH.into(), |(_, value)| value.clone())
    }
}

impl Trial<'_> {
    /// Makes a new file in [`DIR`].
    pub fn put(&self, name: &str, content: &str) -> Result<(), Error> {
        let file = std::fs::File::create_new(self.dir.join(name));
        file.and_then(|mut file| file.write_all(content.as_bytes())).context("prepare the probe")
    }

    /// The gate's exit code and errors. Each of `additions` is a variable, a value to put at its
    /// front, and the separator; an empty separator replaces it.
    pub fn gate(&self, additions: &[(&str, String, &str)]) -> Result<(i32, String), Error> {
        let subject = self.setup.subject;
        let mut env = subject.env.clone();
        env.retain(|(name, _)| name != "PATH");
        env.push(("PATH".into(), self.setup.path()));
        for (name, front, separator) in additions {
            let mut value = OsString::from(front);
            for (_, rest) in env.extract_if(.., |(set, _)| set == name) {
                if !separator.is_empty() && !rest.is_empty() {
                    value.extend([separator.as_ref(), rest.as_os_str()]);
                }
            }
            env.push((name.into(), value));
        }
        // With `-p`, this shell of ours reads no start-up file that the environment names.
        let answer = self.run(&["-p", "-c", "--", &subject.line], env, &subject.cwd, 2048)?;
        let code = answer.exit_code.ok_or_else(|| {
            let seconds = self.setup.plan.limits.command_seconds.get();
            Error::new(format!("the command did not end within {seconds} seconds"))
                .with_help("raise limits.command_seconds")
        })?;
        Ok((code, answer.stderr.unwrap_or_default()))
    }

    /// Runs a script of our own in the project's root, with no program of the project's on PATH.
    pub fn script(&self, text: &str) -> Result<Answer, Error> {
        let name = format!("{}.sh", pinion_fs::random_hex(8)?);
        self.put(&name, text)?;
        let (root, callers) = (self.setup.root(), self.setup.path());
        let folders =
            std::env::split_paths(&callers).filter(|it| it.is_absolute() && !it.starts_with(root));
        let path = std::env::join_paths(folders.chain(std::env::split_paths(verify::SYSTEM_PATH)));
        let env =
            vec![("PATH".into(), path.unwrap_or_default()), ("GATE_PATH".into(), callers.clone())];
        self.run(&[&format!("{DIR}/{name}")], env, root, 4 << 20)
    }

    fn run(
        &self,
        args: &[&str],
        mut env: Vec<(OsString, OsString)>,
        cwd: &Path,
        output_bytes: u64,
    ) -> Result<Answer, Error> {
        env.push(("HOME".into(), self.setup.record.site().home.clone().into()));
        let args = [cells::shell()].iter().chain(args).map(Into::into).collect();
        let (program, limits) = (Program { args, env, cwd: cwd.into() }, &self.setup.plan.limits);
        let timeout = Duration::from_secs(limits.command_seconds.get());
        let (ran, breach) = Watch::new(limits, self.setup.record.dir(), self.scratch.paths())
            .during(&self.cell, || {
                capture(&self.cell, &program, timeout, output_bytes, Attachment::default())
            });
        if let Some(cutoff) = breach {
            return Err(Error::new(format!("the command {cutoff}")).with_help(cutoff.help()));
        }
        self.cell.empty()?;
        Ok(ran?.1)
    }

    /// The markers that ran since the last time. Each wrote `\x1e`, its path, `\x1f` and a command line.
    pub fn take_firings(&self) -> Result<Vec<Firing>, Error> {
        let answer =
            self.script(&format!("find {DIR}/ran -type f -exec cat {{}} + -exec rm {{}} +"))?;
        let text = answer.stdout.unwrap_or_default();
        let firing = |(marker, process): (&str, &str)| Firing {
            marker: Path::new(marker)
                .strip_prefix(self.setup.root())
                .map_or(marker.into(), |it| it.to_string_lossy().into()),
            process: process.trim_end_matches('\0').replace('\0', " ").chars().take(200).collect(),
        };
        let firings = text.split('\x1e').filter_map(|record| record.split_once('\x1f')).map(firing);
        Ok(firings.collect::<BTreeSet<_>>().into_iter().collect())
    }
}

impl Drop for Trial<'_> {
    fn drop(&mut self) {
        self.cell.kill();
        self.cell.wait_until_gone();
    }
}
