//! The loop. Every way out of it is an [`Ending`].

use crate::history::History;
use crate::source::{self, Turn};
use crate::stall::Stall;
use crate::watch::Watch;
use crate::{Ending, Interrupted, Outcome, Source, job};
use pinion_changes::Change;
use pinion_gate::plan::OnBlock;
use pinion_gate::text::plural;
use pinion_gate::{Call, Gate, Tool};
use pinion_job::StoredJob;
use pinion_job::toolbox::render;
use pinion_job::{Executor, Proposal};
use pinion_net::model::{End, Notice, Reply, ToolResult, Words};
use pinion_sandbox::Channel;
use pinion_store::ReasonCode;
use pinion_store::{Answer, Record, Status};
use serde_json::json;
use std::sync::{Arc, mpsc};

const CUT: &str = "Your last reply was cut off, so none of its calls ran. Make smaller calls.";
const EMPTY: &str = "Your last reply was empty. Call a tool, or say that the task is finished.";

/// One run, about to start.
pub struct Run<'a> {
    pub executor: &'a dyn Executor,
    /// The running job whose view takes the changes.
    pub record: &'a Record,
    pub source: Source,
    pub task: &'a str,
    pub interrupted: Interrupted<'a>,
    /// An error from it ends the run.
    pub observe: &'a mut dyn FnMut(Event<'_>) -> Result<(), String>,
}

/// What happens in a run. All of its text is untrusted.
pub enum Event<'a> {
    Wire(&'a Notice),
    Said(&'a str),
    /// A turn in which nothing could run, and why.
    Wasted(&'static str),
    /// The server refused the history as too long, and output was dropped from it.
    Shortened,
    Calling(&'a Proposal),
    Answered(&'a Proposal, &'a Answer),
}

#[derive(Debug)]
pub struct Report {
    pub ending: Ending,
    pub steps: u64,
    pub tokens: u64,
    /// The model's closing words.
    pub summary: Option<String>,
    /// The digest of the changes that `done_when` passed on, if it ran.
    checked: Option<Option<String>>,
}

impl Run<'_> {
    pub fn until_it_ends(self) -> Report {
        let gate = self.executor.gate();
        let watch = Watch::new(self.executor, self.record, self.interrupted);
        let mut report = Report {
            ending: Outcome::Error.because("the run did not start"),
            steps: 0,
            tokens: 0,
            summary: None,
            checked: None,
        };
        let ended = std::thread::scope(|scope| {
            let (caller_events, cancel) = Channel::pair()?;
            let (_running, finished) = mpsc::channel();
            std::thread::Builder::new().spawn_scoped(scope, || watch.keep(finished, cancel))?;
            let mut turns = Turns {
                history: History::new(gate.plan(), self.task, self.source.context()),
                stall: Stall::default(),
                view: job::changes(self.record, &gate).ok(),
                run: self,
                gate,
                watch: &watch,
                caller_events,
                report: &mut report,
            };
            loop {
                if let Err(ending) = turns.next() {
                    return Ok::<_, std::io::Error>(ending);
                }
            }
        });
        report.ending = ended.unwrap_or_else(|error| Outcome::Error.because(error));
        report
    }
}

impl Report {
    /// Once the job's processes have stopped: its changes. The outcome goes to the log.
    pub fn settle(&mut self, record: &Record, gate: &Gate) -> Vec<Change> {
        let changes = job::changes(record, gate);
        if self.ending.outcome == Outcome::Done {
            match &changes {
                Err(error) => self.ending = error.clone().into(),
                Ok((_, digest)) if self.checked.as_ref().is_some_and(|seen| seen != digest) => {
                    let why = "files changed after agent.done_when had passed";
                    self.ending = Outcome::Failed.because(why);
                }
                Ok(_) => {}
            }
        }
        let Ending { outcome, reason } = &self.ending;
        let event = pinion_store::log::Event::Outcome {
            outcome: outcome.as_str(),
            reason,
            steps: self.steps,
            tokens: self.tokens,
        };
        if let Err(error) = record.log().and_then(|log| log.append(&event))
            && *outcome == Outcome::Done
        {
            self.ending = error.into();
        }
        changes.unwrap_or_default().0
    }
}

struct Turns<'a, 'r> {
    run: Run<'r>,
    gate: Arc<Gate>,
    watch: &'a Watch<'a>,
    caller_events: Channel,
    history: History,
    stall: Stall,
    /// The job's changes after the last call that could make any.
    view: Option<(Vec<Change>, Option<String>)>,
    report: &'a mut Report,
}

impl Turns<'_, '_> {
    /// Each turn ends the run, shortens the history or takes a step, and steps are bounded.
    fn next(&mut self) -> Result<(), Ending> {
        let observe = &mut *self.run.observe;
        let notify =
            |notice| observe(Event::Wire(&notice)).map_err(|why| Outcome::Error.because(why));
        match self.run.source.next(&self.history.chat, self.watch, notify)? {
            Turn::Script(Some(proposal)) => self.call(&proposal).map(drop),
            Turn::Script(None) => Err(self.finish()?),
            Turn::Model(reply) => self.reply(reply),
            Turn::TooLong(_) if self.history.shrink() => self.tell(Event::Shortened),
            Turn::TooLong(ending) => Err(ending),
        }
    }

    fn reply(&mut self, reply: Reply) -> Result<(), Ending> {
        self.report.tokens = self.report.tokens.saturating_add(reply.tokens);
        let text = reply.words.text.trim();
        if !text.is_empty() {
            self.tell(Event::Said(text))?;
        }
        match reply.end {
            End::Refused => return Err(Outcome::Failed.because("the model declined the task")),
            End::Cut => return self.waste("the reply was cut off", CUT),
            End::Whole if !reply.calls.is_empty() => {}
            End::Whole if text.is_empty() => return self.waste("the reply was empty", EMPTY),
            End::Whole => {
                self.report.summary = Some(text.into());
                return Err(self.finish()?);
            }
        }
        let (mut ran, mut notes) = (Vec::new(), Vec::new());
        for (index, call) in reply.calls.into_iter().enumerate() {
            self.stall.in_batch = index > 0;
            let answer = self.call(&source::proposal(&call))?;
            let text = render(&call.name, &answer, self.gate.plan());
            if answer.status == Status::Blocked {
                notes.push(format!("Call {} of your last reply was removed, {text}", index + 1));
            } else {
                ran.push((call, ToolResult { text, is_error: answer.status != Status::Ok }));
            }
        }
        // The words around a blocked call argue for it, and often quote it.
        self.history.add(if notes.is_empty() { reply.words } else { Words::default() }, ran);
        notes.into_iter().for_each(|note| self.history.say(note));
        Ok(())
    }

    fn waste(&mut self, why: &'static str, note: &str) -> Result<(), Ending> {
        self.step()?;
        self.tell(Event::Wasted(why))?;
        self.history.say(note.into());
        let idle = self.stall.wasted();
        self.bear(idle, why)
    }

    fn call(&mut self, proposal: &Proposal) -> Result<Answer, Ending> {
        self.step()?;
        let answer = self.submit(proposal)?;
        match proposal {
            Proposal::Call(call) if answer.status != Status::Blocked => {
                let changed = self.changed_by(call);
                let idle = self.stall.ran(call, &answer, changed);
                self.bear(idle, "the call changed nothing, and was empty or a repeat")?;
            }
            _ if self.gate.plan().agent.on_block == OnBlock::Stop => {
                let reason = answer.reason_word();
                let why = format!("call {} was blocked ({reason})", answer.call);
                return Err(Outcome::Denied.because(why));
            }
            _ => {
                if let Proposal::Call(Call(
                    Tool::RunShell { command: text, .. } | Tool::FetchUrl { url: text },
                )) = proposal
                {
                    self.history.strike(text);
                }
                let idle = match proposal {
                    // Its rule may name a script's line, which differs for the same text.
                    Proposal::Invalid { text, .. } => self.stall.blocked(text),
                    _ => self.stall.blocked(&json!(proposal).to_string()),
                };
                self.bear(idle, "the call was blocked")?;
            }
        }
        Ok(answer)
    }

    fn submit(&mut self, proposal: &Proposal) -> Result<Answer, Ending> {
        self.watch.check()?;
        self.tell(Event::Calling(proposal))?;
        let attachment = pinion_job::descriptors::attach(Some(&self.caller_events), None);
        let answer = self.run.executor.submit(proposal.clone(), attachment);
        self.tell(Event::Answered(proposal, &answer))?;
        self.watch.check()?;
        let message = answer.message.as_deref().unwrap_or_default();
        match (answer.status, &answer.reason) {
            (Status::Ok | Status::Blocked, _) => Ok(answer),
            _ if !self.run.record.is_running() => Err(job::why_stopped(self.run.record)),
            (_, Some(ReasonCode::Killed)) => Err(Outcome::Killed.because(message)),
            (_, Some(reason)) if reason.needs_a_person() => Err(Outcome::Error.because(message)),
            _ => Ok(answer),
        }
    }

    /// By content, so that writing the same text again is no progress.
    fn changed_by(&mut self, call: &Call) -> bool {
        use Tool::{FetchUrl, ListDir, ReadFile, Search};
        if matches!(call.0, ReadFile { .. } | ListDir { .. } | Search { .. } | FetchUrl { .. }) {
            return false;
        }
        // A view that cannot be read is being written to.
        let now = job::changes(self.run.record, &self.gate).ok();
        let changed = now.is_none() || now != self.view;
        self.view = now;
        changed
    }

    /// The agent says that it has finished. Its word is not taken.
    fn finish(&mut self) -> Result<Ending, Ending> {
        self.watch.check_with_job()?;
        let gate = Arc::clone(&self.gate);
        let lines = &gate.plan().agent.done_when;
        if lines.is_empty() {
            return Ok(Outcome::Done.because("the agent finished; agent.done_when lists no check"));
        }
        self.report.checked = Some(job::changes(self.run.record, &gate)?.1);
        for line in lines.iter().map(|line| &**line) {
            let answer = self.submit(&Proposal::AsLanded(Call::shell(line), Vec::new()))?;
            let fault = match (answer.status, answer.exit_code) {
                (Status::Ok, Some(0)) => continue,
                (Status::Ok, Some(code)) => format!("exits {code} on what would land"),
                _ => format!("did not finish: {}", answer.message.unwrap_or_default()),
            };
            return Ok(Outcome::Failed.because(format!("`{line}` {fault} (agent.done_when)")));
        }
        Ok(Outcome::Done.because("agent.done_when passes on what would land"))
    }

    fn step(&mut self) -> Result<(), Ending> {
        let limits = &self.gate.plan().agent;
        let (steps, tokens) = (limits.steps.get(), limits.tokens.get());
        if self.report.steps >= steps {
            let steps = plural(steps as usize, "step");
            return Err(Outcome::Budget.because(format!("the run has used {steps} (agent.steps)")));
        }
        if self.report.tokens >= tokens {
            return Err(Outcome::Budget.because(format!("{tokens} tokens are used (agent.tokens)")));
        }
        self.report.steps += 1;
        Ok(())
    }

    fn bear(&self, idle: u64, last: &str) -> Result<(), Ending> {
        if idle < self.gate.plan().agent.stall.get() {
            return Ok(());
        }
        let idle = plural(idle as usize, "step");
        let why = format!("{idle} made no progress (agent.stall); in the last, {last}");
        Err(Outcome::Stalled.because(why))
    }

    fn tell(&mut self, event: Event<'_>) -> Result<(), Ending> {
        (self.run.observe)(event).map_err(|why| Outcome::Error.because(why))
    }
}
