//! Telling the person that their command waits, and how to let it run.

use crate::history::{Fate, History, Step};
use crate::project::Project;
use crate::{jobs, print};
use pinion_gate::secrets::MASK;
use pinion_gate::{Tool, Verdict};
use pinion_job::log::Head;
use pinion_job::{Executor, Proposal, Record};
use std::time::Duration;

/// Call this before submitting. The call gets its number only then, so a thread waits for that.
pub fn if_it_waits(project: &Project, job: &dyn Executor, proposal: &Proposal) -> Option<()> {
    let (Proposal::Call(call) | Proposal::DryRun(call)) = proposal else { return None };
    let Tool::RunShell { command, .. } = &call.0 else { return None };
    let gate = Some(job.gate()).filter(|gate| gate.decide(call).verdict() == Verdict::Ask)?;
    let record = Record::open(&jobs::site(project), job.job()).ok()??;
    let (command, before) = (command.clone(), Head::of(record.dir()).ok()?.calls);
    let ours = move |step: &&Step| {
        step.number > before
            && step.command().is_some_and(|line| line == command || line.contains(MASK))
    };
    let watch = move || {
        let mut seen = before;
        let number = loop {
            std::thread::sleep(Duration::from_millis(20));
            let calls = Head::of(record.dir()).map_or(seen, |head| head.calls);
            if std::mem::replace(&mut seen, calls) != calls
                && let Some(step) =
                    History::read(&record, 0).ok()?.with_fate(Fate::Waiting).find(&ours)
            {
                break step.number;
            }
        };
        print::note(format_args!(
            "pinion: the plan does not list this command, so it waits for up to {} seconds\n\
             pinion: to let it run, in another terminal: pinion approve {number} --job {}",
            gate.plan().limits.ask_seconds.get(),
            record.name()
        ));
        Some(())
    };
    std::thread::Builder::new().spawn(watch).ok().map(drop)
}
