//! Joining a command in the work cell to the streams of a process in the client's cell.

use crate::reply::explain;
use pinion_fs::locked;
use pinion_gate::{Call, Reason, Refusal, Tool};
use pinion_job::descriptors::{self, Stdio};
use pinion_job::{Attachment, Caller, Event, Pipeline, Proposal, control};
use pinion_local::LocalBackend;
use pinion_sandbox::Channel;
use pinion_store::Answer;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

/// How often a background command's output is fetched.
const FOLLOW: Duration = Duration::from_millis(15);
const WAITS: &str = "Pinion: this command waits for a person to run `pinion approve`.";
const TYPED: &str = "What is typed into a command is unlisted work, and did not reach it.";

/// Variables by which a client says how output should look. With a value, only that one passes.
pub const DISPLAY_VARIABLES: [(&str, Option<&str>); 13] = [
    ("TERM", None),
    ("COLORTERM", None),
    ("NO_COLOR", None),
    ("LANG", None),
    ("LC_ALL", None),
    ("LC_CTYPE", None),
    ("PAGER", Some("cat")),
    ("GIT_PAGER", Some("cat")),
    ("GH_PAGER", Some("cat")),
    ("GIT_TERMINAL_PROMPT", Some("0")),
    ("CLAUDECODE", Some("1")),
    ("CODEX_CI", Some("1")),
    ("GEMINI_CLI", Some("1")),
];

/// `caller` with those of the client's variables that can name neither a path nor a program.
pub fn with_display(mut caller: Caller, variables: Vec<(String, String)>) -> Caller {
    for (name, value) in variables {
        let is_word = value.chars().all(|c| c.is_ascii_alphanumeric() || "._@-".contains(c));
        let fits = |&(known, only): &(&str, Option<&str>)| {
            known == name && only.map_or(is_word, |only| only == value)
        };
        if DISPLAY_VARIABLES.iter().any(fits) {
            caller.env.retain(|(set, _)| *set != *name);
            caller.env.push((name.into(), value.into()));
        }
    }
    caller
}

/// A process in the client's cell that stands in for a command.
pub struct Streams<'a> {
    pub pipeline: &'a Pipeline<LocalBackend>,
    pub caller: &'a Caller,
    /// Takes its signals, and gives it [`Answer`]s, of which the last is not `running`.
    pub channel: &'a Channel,
    /// Its input, output and errors.
    pub fds: Vec<OwnedFd>,
}

impl Streams<'_> {
    /// Runs the proposal to its end. If it succeeds, `ended_in` gets its last folder before the
    /// process hears of that.
    pub fn serve(self, proposal: &Proposal, ended_in: Option<&dyn Fn(PathBuf)>) -> io::Result<()> {
        let [input, output, errors] = &self.fds[..] else {
            return Err(io::ErrorKind::InvalidInput.into());
        };
        let stdio = Stdio { input: input.as_fd(), output: output.as_fd(), errors: errors.as_fd() };
        let folder = Mutex::new(None);
        let listener = |event: Event<'_>| match event {
            Event::Waiting { .. } => self.tell(WAITS),
            Event::Withheld(typed) => self.refuse(typed),
            Event::EndedIn(path) => *locked(&folder) = Some(path.to_owned()),
            Event::Output(..) => {}
        };
        let attachment = descriptors::attach(Some(self.channel), Some(stdio));
        let mut attachment = attachment.in_the_job().with_listener(&listener);
        if ended_in.is_some() {
            attachment = attachment.with_folder_event();
        }
        let answer = self.pipeline.submit(self.caller, proposal, attachment);
        if let Some(process) = answer.process {
            return self.follow(process, attachment);
        }
        if let (Some(ended_in), Some(0), Some(folder)) =
            (ended_in, answer.exit_code, locked(&folder).take())
        {
            ended_in(folder);
        }
        // The client reads until the last holder has closed them.
        drop(self.fds);
        control::send_json(self.channel, &Answer { stdout: None, stderr: None, ..answer })
    }

    /// Passes on a background command's output, and ends the command with its caller.
    fn follow(&self, process: u64, attachment: Attachment<'_>) -> io::Result<()> {
        let send = |answer: &Answer| control::send_json(self.channel, answer);
        loop {
            let answer = self.pipeline.backend().follow_process(process);
            if answer.running != Some(true) {
                return send(&answer);
            }
            let news = answer.text.as_ref().is_none_or(|text| !text.is_empty());
            if (news && send(&answer).is_err()) || attachment.gives_up_within(FOLLOW) {
                let stop = Proposal::Call(Call(Tool::StopProcess { process }));
                return send(&self.pipeline.submit(self.caller, &stop, Attachment::default()));
            }
        }
    }

    fn refuse(&self, typed: &[u8]) {
        let refusal = Refusal::new(Reason::NotInPlan, "shell.unlisted: typed into a command");
        let proposal = Proposal::invalid(typed.trim_ascii_end(), &refusal);
        let answer = self.pipeline.submit(self.caller, &proposal, Attachment::default());
        self.tell(&format!("{} {TYPED}", explain(&answer)));
    }

    fn tell(&self, note: &str) {
        let answer =
            Answer { stderr: Some(format!("{note}\n")), running: Some(true), ..Answer::ok() };
        // A process that has left has cancelled its command.
        let _ = control::send_json(self.channel, &answer);
    }
}
