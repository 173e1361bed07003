//! `[[verify]]`: the user's own checkers, run before a job starts and before its changes land.
//! Each program gets a cell of its own, with nothing of the project or the job but a tree to read.

mod git;
mod program;
mod room;
mod watch;

pub(crate) use room::{Ending, SYSTEM_PATH};
pub(crate) use watch::during as watched;

use crate::cells::{self, Landing, Parts, Scratch};
use crate::error::{Context, Error};
use crate::log::Log;
use crate::supervisor::revealed_values;
use crate::{JobLock, Record};
use pinion_changes::{Changes, Selection};
use pinion_gate::Gate;
use pinion_gate::plan::{Verifier, When};
use pinion_gate::secrets::Masker;
use pinion_view::Workspace;
use room::Room;
use serde_json::json;
use std::fs;

/// A file in the job's folder, there from before the job exists until its verifiers have passed.
const UNVERIFIED: &str = "unverified";

impl Record {
    /// Such a job serves no call. It is kept for its log, and its name may be used again.
    pub fn is_unverified(&self) -> bool {
        self.dir().join(UNVERIFIED).exists()
    }

    pub(crate) fn mark_unverified(&self, gate: &Gate) -> Result<(), Error> {
        if due(gate, When::Start).next().is_none() {
            return Ok(());
        }
        fs::write(self.dir().join(UNVERIFIED), "").context("create the job")
    }

    /// Runs the `start` verifiers, unless they have passed for this job.
    pub(crate) fn verify_start(&self, gate: &Gate, lock: &JobLock) -> Result<(), Error> {
        if !self.is_unverified() {
            return Ok(());
        }
        // An attempt that was killed may have had another plan.
        self.workspace(gate)?.map(Workspace::remove).transpose()?;
        let layout = crate::cells::level::layout(self.level());
        let workspace = Workspace::create(gate, self.dir(), &self.site().home, layout)?;
        let tree = Landing::of_nothing(&workspace.trees())?;
        let verdict = Round::new(self, gate, &workspace, &tree, lock)?.run(When::Start, None);
        if verdict.is_err() {
            let _ = workspace.remove();
            return verdict;
        }
        fs::remove_file(self.dir().join(UNVERIFIED)).context("record the verifiers' answer")
    }

    /// Runs the `apply` verifiers on what `selection` lands of `changes`. It alters neither.
    pub fn verify_landing(
        &self,
        changes: &Changes,
        selection: &Selection,
        lock: &JobLock,
    ) -> Result<(), Error> {
        let gate = self.gate()?;
        if due(&gate, When::Apply).next().is_none() {
            return Ok(());
        }
        // A job with no view has nothing to land.
        let Some(workspace) = self.workspace(&gate)? else { return Ok(()) };
        cells::sweep(self);
        let mut scratch = Scratch::new(self)?;
        let tree =
            Parts::new(self, gate.plan()).landing(&workspace, changes, selection, &mut scratch)?;
        Round::new(self, &gate, &workspace, &tree, lock)?.run(When::Apply, Some(changes.digest()))
    }
}

fn due(gate: &Gate, when: When) -> impl Iterator<Item = &Verifier> {
    gate.plan().verify.iter().filter(move |verifier| verifier.when == when)
}

/// The verifiers of one moment, on one tree.
struct Round<'a> {
    gate: &'a Gate,
    room: Room<'a>,
    log: Log,
    masker: Masker,
}

impl<'a> Round<'a> {
    fn new(
        record: &'a Record,
        gate: &'a Gate,
        workspace: &Workspace,
        tree: &'a Landing,
        lock: &'a JobLock,
    ) -> Result<Self, Error> {
        // Revealed files are in the tree, and a checker quotes the lines that it dislikes.
        let revealed = workspace.revealed();
        let values: Result<Vec<_>, _> =
            revealed.iter().map(|path| revealed_values(gate.root(), path)).collect();
        let masker = Masker::new(values?.concat());
        let log = record.log()?;
        log.mask_with(masker.clone());
        Ok(Self { gate, room: Room::new(record, gate.plan(), tree, lock), log, masker })
    }

    /// The first that does not pass ends the round.
    fn run(&self, when: When, digest: Option<String>) -> Result<(), Error> {
        for verifier in due(self.gate, when) {
            let probe = verifier.probe.iter().map(|words| ("probe", words));
            for (step, words) in probe.chain([("run", &verifier.run)]) {
                self.step(verifier, step, words, digest.as_deref())?;
            }
        }
        Ok(())
    }

    fn step(
        &self,
        verifier: &Verifier,
        step: &str,
        words: &[String],
        digest: Option<&str>,
    ) -> Result<(), Error> {
        let name = &verifier.name;
        let args = program::expand(words, &self.room.home());
        let mut given =
            json!({ "name": name, "when": verifier.when, "step": step, "digest": digest });
        self.room.describe(&args, &mut given);
        self.log.append("verify", given)?;

        let (ending, answer) = self.room.run(&args);
        let ending = match ending {
            Ending::Refused(code) if step == "probe" => Ending::unable(
                format!("exited with {code}"),
                "a verifier sees only the system and files.outside: list there what it needs. \
                 `python3 -I` and `-s` ignore packages in your own site folder",
            ),
            ending => ending,
        };
        let (verdict, cause) = match &ending {
            Ending::Passed => ("passed", None),
            Ending::Refused(_) => ("refused", None),
            Ending::Unable { cause, .. } => ("could-not-check", Some(cause)),
        };
        let result = json!({
            "name": name, "step": step, "verdict": verdict, "cause": cause,
            "exit_code": answer.exit_code, "stdout": answer.stdout, "stderr": answer.stderr,
        });
        self.log.append("verdict", result)?;

        let output = [answer.stdout, answer.stderr].into_iter().flatten().collect::<Vec<_>>();
        let output = quote(&self.masker.mask_str(&output.join("\n")));
        let (effect, again) = match verifier.when {
            When::Start => ("the job did not start", "start again"),
            When::Apply => ("nothing landed", "apply again; the job is kept"),
        };
        let subject = if step == "probe" { "its probe" } else { "it" };
        match ending {
            Ending::Passed => Ok(()),
            Ending::Refused(code) => Err(Error::refusal(format!(
                "verifier {name:?} checked and refused (exit {code}), so {effect}{output}\n\
                 help: put right what it reports, and {again}"
            ))),
            Ending::Unable { cause, help } => Err(Error::new(format!(
                "verifier {name:?} could not check, so {effect}: {subject} {cause}{output}\nhelp: {help}"
            ))),
        }
    }
}

/// The end of a program's output, set apart so that no line of it passes for Pinion's.
fn quote(output: &str) -> String {
    const SHOWN: usize = 40;
    let lines: Vec<_> = output.lines().filter(|line| !line.trim().is_empty()).collect();
    let cut = lines.len().saturating_sub(SHOWN);
    let note = (cut > 0).then(|| format!("\n  ({cut} earlier lines are in `pinion log`)"));
    note.into_iter().chain(lines.iter().skip(cut).map(|line| format!("\n  | {line}"))).collect()
}

/// The content of a plain file of up to a megabyte. Opening a pipe would wait for ever.
pub(crate) fn small_file(path: &std::path::Path) -> Option<Vec<u8>> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= 1 << 20)?;
    fs::read(path).ok()
}
