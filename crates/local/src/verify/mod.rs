//! `[[verify]]`: the user's own checkers, run before a job starts and before its changes land.
//! Each program gets a cell of its own, with nothing of the project or the job but a tree to read.

mod cell;
mod ending;
mod program;

pub use cell::SYSTEM_PATH;
use cell::VerifierCell;
use ending::Ending;
use pinion_error::Error;
use pinion_job::{Caller, JobState, StoredJob};
use pinion_store::log::{Event, VerifierStep, VerifierVerdict};
use std::sync::Arc;

use crate::cells::{self, Landing, Parts, Scratch};
use pinion_changes::{Changes, Selection};
use pinion_gate::Gate;
use pinion_gate::plan::{Verifier, When};
use pinion_store::{JobLock, Record};
use pinion_view::Workspace;
use std::fs;

/// Runs the `start` verifiers, unless they have passed for this job.
pub fn verify_start(record: &Record, gate: &Gate, lock: &JobLock) -> Result<(), Error> {
    if !record.is_unverified() {
        return Ok(());
    }
    record.mark_unsynced()?;
    // An attempt that was killed may have had another plan.
    record.workspace(gate)?.map(Workspace::remove).transpose()?;

    let workspace = crate::cells::open_view(record, gate)?;
    let tree = Landing::of_nothing(&workspace.trees())?;
    let verdict = Round::new(record, gate, &workspace, &tree, Some(lock))?.run(When::Start, None);
    if verdict.is_err() {
        let _ = workspace.remove();
        return verdict;
    }
    record.mark_verified()
}

/// Runs the `apply` verifiers on what would land, each in a cell of its own.
pub struct CellVerifiers;

impl pinion_job::apply::Verifiers for CellVerifiers {
    fn check(
        &self,
        record: &Record,
        changes: &Changes,
        selection: &Selection,
        lock: Option<&JobLock>,
    ) -> Result<(), Error> {
        let gate = record.gate()?;
        if due(&gate, When::Apply).next().is_none() {
            return Ok(());
        }
        // A job with no view has nothing to land.
        let Some(workspace) = record.workspace(&gate)? else { return Ok(()) };
        // A job that runs is using its scratch folders.
        lock.inspect(|_| cells::sweep(record));
        let mut scratch = Scratch::new(record)?;
        let tree = Parts::new(record, gate.plan()).landing(
            &workspace,
            changes,
            selection,
            &mut scratch,
        )?;
        Round::new(record, &gate, &workspace, &tree, lock)?.run(When::Apply, Some(changes.digest()))
    }
}

fn due(gate: &Gate, when: When) -> impl Iterator<Item = &Verifier> {
    gate.plan().verify.iter().filter(move |verifier| verifier.when == when)
}

/// The verifiers of one moment, on one tree.
struct Round<'a> {
    gate: &'a Gate,
    cell: VerifierCell<'a>,
    state: Arc<JobState>,
}

impl<'a> Round<'a> {
    fn new(
        record: &'a Record,
        gate: &'a Gate,
        workspace: &Workspace,
        tree: &'a Landing,
        lock: Option<&'a JobLock>,
    ) -> Result<Self, Error> {
        // Secrets can be in the tree, and a checker quotes the lines that it dislikes.
        let caller = Caller::of_this_process(gate.plan());
        let state = JobState::open(record.clone(), gate.clone(), &caller)?;
        state.learn_revealed(&workspace.revealed())?;
        Ok(Self { gate, cell: VerifierCell::new(record, gate.plan(), tree, lock), state })
    }

    /// The first that does not pass ends the round.
    fn run(&self, when: When, digest: Option<String>) -> Result<(), Error> {
        for verifier in due(self.gate, when) {
            let probe = verifier.probe.iter().map(|words| (VerifierStep::Probe, words));
            for (step, words) in probe.chain([(VerifierStep::Run, &verifier.run)]) {
                self.step(verifier, step, words, digest.as_deref())?;
            }
        }
        Ok(())
    }

    fn step(
        &self,
        verifier: &Verifier,
        step: VerifierStep,
        words: &[String],
        digest: Option<&str>,
    ) -> Result<(), Error> {
        let name = &verifier.name;
        let args = program::expand(words, &self.cell.home());
        self.state.log().append(&self.cell.describe(verifier, step, &args, digest))?;
        let (ending, answer) = self.cell.run(&args);
        let ending = match ending {
            Ending::Refused(code) if step == VerifierStep::Probe => Ending::unable(
                format!("exited with {code}"),
                "a verifier sees only the system and files.outside: list there what it needs. \
                 `python3 -I` and `-s` ignore packages in your own site folder",
            ),
            ending => ending,
        };
        let (verdict, cause) = match &ending {
            Ending::Passed => (VerifierVerdict::Passed, None),
            Ending::Refused(_) => (VerifierVerdict::Refused, None),
            Ending::Unable { cause, .. } => (VerifierVerdict::CouldNotCheck, Some(&**cause)),
        };
        let (exit_code, stdout, stderr) =
            (answer.exit_code, answer.stdout.as_deref(), answer.stderr.as_deref());
        self.state.log().append(&Event::Verdict {
            name,
            step,
            verdict,
            cause,
            exit_code,
            stdout,
            stderr,
        })?;
        let output = [answer.stdout, answer.stderr].into_iter().flatten().collect::<Vec<_>>();
        let output = quote(&self.state.masker().mask_str(&output.join("\n")));
        let (effect, again) = match verifier.when {
            When::Start => ("the job did not start", "start again"),
            When::Apply => ("nothing landed", "apply again; the job is kept"),
        };
        let subject = if step == VerifierStep::Probe { "its probe" } else { "it" };
        match ending {
            Ending::Passed => Ok(()),
            Ending::Refused(code) => Err(Error::refusal(format!(
                "verifier {name:?} checked and refused (exit {code}), so {effect}{output}"
            ))
            .with_help(format!("put right what it reports, and {again}"))),
            Ending::Unable { cause, help } => Err(Error::new(format!(
                "verifier {name:?} could not check, so {effect}: {subject} {cause}{output}"
            ))
            .with_help(help)),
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
pub fn small_file(path: &std::path::Path) -> Option<Vec<u8>> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= 1 << 20)?;
    fs::read(path).ok()
}
