//! Who proposes the calls: a model, or a script.

use crate::context::Context;
use crate::watch::Watch;
use crate::{Ending, Outcome};
use pinion_gate::{Reason, Refusal};
use pinion_job::Proposal;
use pinion_net::model::{Chat, Client, ModelError, Notice, Reply, ToolCall};
use serde_json::{Value, json};
use std::sync::mpsc::{self, TryRecvError};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

type Calls = dyn Iterator<Item = Result<Proposal, String>> + Send;

#[derive(Clone)]
pub enum Source {
    Model { client: Arc<Client>, context_tokens: usize },
    Script(Arc<Mutex<Calls>>),
}

pub(crate) enum Turn {
    Model(Reply),
    /// With how the run ends if the chat cannot be made shorter.
    TooLong(Ending),
    /// `None` at the script's end.
    Script(Option<Proposal>),
}

enum Progress {
    Notice(Notice),
    Finished(Result<Turn, Ending>),
}

impl Source {
    pub fn script(calls: impl Iterator<Item = Result<Proposal, String>> + Send + 'static) -> Self {
        Self::Script(Arc::new(Mutex::new(calls)))
    }

    pub(crate) fn context(&self) -> Context {
        match self {
            Self::Model { context_tokens, .. } => Context::of_tokens(*context_tokens),
            Self::Script(_) => Context::of_tokens(usize::MAX),
        }
    }

    /// Waits on a thread that is left behind if the run ends first: no read can be interrupted.
    pub(crate) fn next(
        &self,
        chat: &Arc<Chat>,
        watch: &Watch<'_>,
        mut notify: impl FnMut(Notice) -> Result<(), Ending>,
    ) -> Result<Turn, Ending> {
        let (sender, progress) = mpsc::channel();
        let (source, chat, deadline) = (self.clone(), Arc::clone(chat), watch.deadline);
        let run = thread::current();
        let ask = move || {
            let send =
                |progress: Progress| sender.send(progress).inspect(|()| run.unpark()).is_ok();
            let notify = |notice| send(Progress::Notice(notice));
            let turn = source.ask(&chat, deadline, &notify);
            drop(chat);
            send(Progress::Finished(turn))
        };
        thread::Builder::new().spawn(ask).map_err(|error| Outcome::Error.because(error))?;
        loop {
            let progress = progress.try_recv();
            watch.check()?;
            match progress {
                Ok(Progress::Notice(notice)) => notify(notice)?,
                Ok(Progress::Finished(turn)) => return turn,
                // Until there is progress, or the watch ends the run.
                Err(TryRecvError::Empty) => thread::park(),
                Err(TryRecvError::Disconnected) => {
                    return Err(Outcome::Error.because("the request ended without a reply"));
                }
            }
        }
    }

    fn ask(
        &self,
        chat: &Chat,
        deadline: Instant,
        notify: &dyn Fn(Notice) -> bool,
    ) -> Result<Turn, Ending> {
        match self {
            Self::Model { client, .. } => match client.reply(chat, deadline, notify) {
                Ok(reply) => Ok(Turn::Model(reply)),
                Err(error @ ModelError::Timeout) => Err(Outcome::Timeout.because(error)),
                Err(error @ ModelError::TooLong(_)) => {
                    Ok(Turn::TooLong(Outcome::Error.because(error)))
                }
                Err(error) => Err(Outcome::Error.because(error)),
            },
            Self::Script(calls) => {
                let next = pinion_fs::locked(calls).next();
                next.transpose().map(Turn::Script).map_err(|error| Outcome::Error.because(error))
            }
        }
    }
}

/// A model's call is read as a line of `pinion calls` is, within the same limits.
pub(crate) fn proposal(call: &ToolCall) -> Proposal {
    match serde_json::from_str::<Value>(&call.arguments) {
        Ok(args) => {
            Proposal::read(json!({ "tool": call.name, "args": args }).to_string().as_bytes()).1
        }
        Err(error) => Proposal::invalid(
            format!("{} {}", call.name, call.arguments).as_bytes(),
            &Refusal::new(Reason::BadCall, format!("the arguments are not JSON: {error}")),
        ),
    }
}

/// A call in a few words, for a person. The text is untrusted.
pub fn describe(proposal: &Proposal) -> String {
    let (note, call) = match proposal {
        Proposal::Call(call) => ("", json!(call)),
        Proposal::AsLanded(call, _) => ("done_when: ", json!(call)),
        _ => return "something that is no valid call".into(),
    };
    let keys = ["command", "url", "pattern", "path", "process"];
    let subject = keys.iter().find_map(|key| call["args"].get(key)).unwrap_or(&Value::Null);
    let subject = subject.as_str().map_or_else(|| subject.to_string(), String::from);
    format!("{note}{} {subject}", call["tool"].as_str().unwrap_or_default())
}
