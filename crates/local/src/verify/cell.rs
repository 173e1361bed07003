//! The cell that a verifier runs in, and how its program ended there.

use super::ending::{Ending, TREE};
use super::program;
use crate::cells::{self, Landing, Parts, Scratch};
use crate::command::{Finished, capture};
use crate::limits::Watch;
use pinion_error::Error;
use pinion_fs::passes_through;
use pinion_gate::Plan;
use pinion_gate::plan::Verifier;
use pinion_job::Attachment;
use pinion_sandbox::{Exit, Mount, Program};
use pinion_store::log::{Event, VerifierStep};
use pinion_store::{Answer, JobLock, Record};
use std::path::{Path, PathBuf};
use std::time::Duration;

const FOLDER: &str = "/run/pinion/empty";
pub const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin:/run/current-system/sw/bin";

pub struct VerifierCell<'a> {
    record: &'a Record,
    /// The job's, less all that the project or the job could have shaped.
    plan: Plan,
    tree: &'a Landing,
    lock: Option<&'a JobLock>,
}

impl<'a> VerifierCell<'a> {
    pub fn new(
        record: &'a Record,
        plan: &Plan,
        tree: &'a Landing,
        lock: Option<&'a JobLock>,
    ) -> Self {
        let home = Parts::new(record, plan).home;
        let mut plan = plan.clone();
        plan.files.cache.clear();
        plan.files.outside.retain(|path| !passes_through(&path.expand(&home), &record.site().root));
        Self { record, plan, tree, lock }
    }

    pub fn home(&self) -> PathBuf {
        Parts::new(self.record, &self.plan).home
    }

    fn outside(&self) -> Vec<PathBuf> {
        let home = self.home();
        let listed = self.plan.files.outside.iter().map(|path| path.expand(&home));
        listed.filter(|path| path.exists()).collect()
    }

    fn environment(&self) -> Vec<(String, String)> {
        let mut path = SYSTEM_PATH.to_owned();
        for top in self.outside() {
            let folders = [top.join("bin"), top.join("shims"), top];
            let folders =
                folders.iter().filter(|folder| folder.is_dir()).filter_map(|it| it.to_str());
            // The part after a colon would be a relative entry.
            folders
                .filter(|folder| !folder.contains(':'))
                .for_each(|folder| path.extend([":", folder]));
        }
        let fixed = [
            ("PATH", path),
            ("HOME", self.record.site().home.to_string_lossy().into()),
            ("LANG", "C.UTF-8".into()),
            ("PINION_TREE", TREE.into()),
        ];
        let fixed = fixed.into_iter().map(|(name, value)| (name.into(), value));
        fixed.chain(pinion_git::config::overrides(&self.tree.git_folders())).collect()
    }

    /// The log's event for all that the program is given.
    pub fn describe<'b>(
        &self,
        verifier: &'b Verifier,
        step: VerifierStep,
        args: &'b [String],
        digest: Option<&'b str>,
    ) -> Event<'b> {
        Event::Verify {
            name: &verifier.name,
            when: verifier.when,
            step,
            digest,
            args,
            cwd: FOLDER,
            env: self.environment().into_iter().map(|(name, value)| (name, value.into())).collect(),
            outside: self.outside().iter().map(|path| path.to_string_lossy().into()).collect(),
            network: false,
        }
    }

    pub fn run(&self, args: &[String]) -> (Ending, Answer) {
        let from_project = program::from_project(args, &self.record.site().root);
        if let Some(ending) = from_project.or_else(|| program::saved_with_crlf(args)) {
            return (ending, Answer::default());
        }
        self.run_in_cell(args).unwrap_or_else(|error| {
            let (cause, help) = (error.cause(), error.help().unwrap_or(program::HELP));
            (Ending::unable(format!("did not run ({cause})"), help), Answer::default())
        })
    }

    fn run_in_cell(&self, args: &[String]) -> Result<(Ending, Answer), Error> {
        let starting = cells::begin(self.record.level())?;
        let (parts, mut scratch) =
            (Parts::new(self.record, &self.plan), Scratch::new(self.record)?);
        let (mut own, mut written) = (self.tree.read_only(Path::new(TREE)), Vec::new());
        for at in [Path::new("/tmp"), &parts.home, Path::new(FOLDER)] {
            let folder = scratch.folder()?;
            own.push(Mount::writable(&folder, at));
            written.push(folder);
        }
        let mut spec = parts.spec(own, &mut scratch)?;
        spec.lock = self.lock.map(JobLock::share).transpose()?;
        let cell = cells::finish(starting, spec)?;

        let env = self.environment().into_iter().map(|(name, value)| (name.into(), value.into()));
        let program = Program {
            args: args.iter().map(Into::into).collect(),
            env: env.collect(),
            cwd: FOLDER.into(),
        };
        let limits = &self.plan.limits;
        let seconds = limits.command_seconds.get();
        let (ran, breach) = Watch::new(limits, self.record.dir(), written).during(&cell, || {
            let (timeout, bytes) = (Duration::from_secs(seconds), limits.output_bytes.get());
            capture(&cell, &program, timeout, bytes, Attachment::default())
        });
        cell.kill();
        cell.wait_until_gone();
        let (finished, answer) = ran?;

        let mut shown: Vec<_> =
            cells::system_mounts().iter().map(|it| it.at().to_owned()).collect();
        shown.extend(
            self.outside()
                .into_iter()
                .flat_map(|path| [path.canonicalize().ok(), Some(path)])
                .flatten(),
        );
        let ending = breach
            .map(|cutoff| Ending::unable(cutoff.to_string(), cutoff.help()))
            .unwrap_or_else(|| match finished {
                Finished::Exited(Exit::Code(0)) => Ending::Passed,
                // This is how a shell reports a missing program, and a child that crashed.
                Finished::Exited(Exit::Code(code @ (126 | 127))) => {
                    Ending::unable(format!("could not run a program (exit {code})"), program::HELP)
                }
                Finished::Exited(Exit::Code(code @ 129..=159)) => crashed(code - 128),
                Finished::Exited(Exit::Signal(signal)) => crashed(signal),
                Finished::Exited(Exit::Code(code)) => {
                    program::missing_script(args, &shown).unwrap_or(Ending::Refused(code))
                }
                Finished::TimedOut | Finished::Cancelled => Ending::unable(
                    format!("timed out after {seconds} seconds"),
                    "make it quicker, or raise limits.command_seconds",
                ),
            });
        Ok((ending, answer))
    }
}

fn crashed(signal: i32) -> Ending {
    Ending::unable(format!("crashed (signal {signal})"), "`pinion log` shows what it was given")
}
