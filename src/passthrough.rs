//! One command with the caller's own streams, terminal and signals, for `run` and `try`.

mod denied;

use crate::exit::{BLOCKED, COULD_NOT_RUN, Outcome, TIMED_OUT};
use crate::notices::{HostAlerts, Screen};
use crate::print;
use crate::project::Project;
use pinion_error::{Context, Error};
use pinion_gate::text::escape_line;
use pinion_job::Event;
use pinion_job::descriptors::Stdio;
use pinion_job::{CallerEvent, Executor, Proposal};
use pinion_sandbox::{Channel, Signals};
use pinion_store::{Answer, Record, Status};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::Signal;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

/// Whether [`forward`] has passed on a signal that asks for the end.
static SIGNALLED: AtomicBool = AtomicBool::new(false);

/// Call this before any thread starts, so that none of them takes the signals.
pub fn catch_signals() -> io::Result<Signals> {
    Signals::catch(&[Signal::INT, Signal::QUIT, Signal::TERM, Signal::HUP, Signal::WINCH])
}

/// Turns signals into events for a running command.
pub fn forward(signals: Signals) -> io::Result<Channel> {
    let (ours, theirs) = Channel::pair()?;
    let pass_on = move || {
        let mut asked_to_end = 0;
        while rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&signals, PollFlags::IN)], None))
            .is_ok()
        {
            let caller_event = match signals.next() {
                None => continue,
                Some(Signal::WINCH) => CallerEvent::Resized,
                Some(signal) => {
                    SIGNALLED.store(true, SeqCst);
                    // A command may clean up first, but cannot refuse for ever.
                    asked_to_end += if signal == Signal::INT { 1 } else { 2 };
                    if asked_to_end > 4 {
                        std::process::exit(128 + signal.as_raw());
                    }
                    if asked_to_end > 2 {
                        CallerEvent::Cancel
                    } else {
                        CallerEvent::Signal(signal.as_raw())
                    }
                }
            };
            let _ = ours.send(&caller_event, &[]);
        }
    };
    pinion_job::spawn_soon(pass_on)?;
    Ok(theirs)
}

/// A shell leaves its loop on Ctrl-C only if the program died of it. Call this last.
pub fn pass_on_interrupt(code: u8) {
    use rustix::process::{getpid, getsid};
    let below_a_shell = || rustix::termios::isatty(io::stdin()) && getsid(None) != Ok(getpid());
    if i32::from(code) == 128 + Signal::INT.as_raw() && below_a_shell() {
        Signals::die_of_interrupt();
    }
}

/// Runs `work` with this process's streams.
pub fn with_stdio<T>(work: impl FnOnce(Stdio<'_>) -> T) -> io::Result<T> {
    let (input, output, errors) = (io::stdin(), io::stdout(), io::stderr());
    // In the background, reading the terminal would stop this process.
    let behind =
        rustix::termios::tcgetpgrp(&input).is_ok_and(|group| group != rustix::process::getpgrp());
    let nothing = behind.then(|| std::fs::File::open("/dev/null")).transpose()?;
    let input = nothing.as_ref().map_or(input.as_fd(), AsFd::as_fd);
    // A supervisor that is killed cannot put the terminal back.
    let modes = rustix::termios::tcgetattr(input).ok().filter(|_| rustix::termios::isatty(&output));
    let result = work(Stdio { input, output: output.as_fd(), errors: errors.as_fd() });
    if let Some(modes) = modes {
        rustix::termios::tcsetattr(input, rustix::termios::OptionalActions::Now, &modes)?;
    }
    Ok(result)
}

/// Submits the command, and gives the exit code. With `json`, the answer is printed instead.
pub fn run(
    project: &Project,
    job: &dyn Executor,
    proposal: Proposal,
    signals: Signals,
    json: bool,
    screen: Screen,
) -> Outcome {
    let caller_events = forward(signals)?;
    let alerts = HostAlerts::start(project.site(), job.job(), screen);
    let waited = AtomicBool::new(false);
    let tell_of_the_wait = |event: Event<'_>| {
        if let Event::Waiting { call } = event {
            waited.store(true, SeqCst);
            print::note(format_args!(
                "pinion: the plan does not list this command, so it waits for up to {} seconds\n\
                 pinion: to let it run, in another terminal: pinion approve {call} --job {}",
                job.gate().plan().limits.ask_seconds.get(),
                job.job()
            ));
        }
    };
    let answer = with_stdio(|stdio| {
        let attachment =
            pinion_job::descriptors::attach(Some(&caller_events), Some(stdio).filter(|_| !json));
        job.submit(proposal, attachment.with_listener(&tell_of_the_wait))
    })?;
    drop(alerts);
    if json {
        let mut fields = serde_json::to_value(&answer).context("write the answer")?;
        fields["job"] = job.job().into();
        print::json(&fields);
    } else if answer.status == Status::Blocked && waited.load(SeqCst) && SIGNALLED.load(SeqCst) {
        print::note("pinion: interrupted while waiting for approval, so the command did not run");
    } else {
        explain(project, job, &answer);
    }
    Ok(match (answer.status, answer.exit_code) {
        (Status::Ok, Some(code)) => code as u8,
        (Status::Ok, None) => return Err(Error::new("the command's exit code is missing")),
        (Status::Timeout, _) => TIMED_OUT,
        (Status::Blocked, _) => BLOCKED,
        (Status::Error, _) => COULD_NOT_RUN,
    })
}

fn explain(project: &Project, job: &dyn Executor, answer: &Answer) {
    let say = |text: &str| print::note(format_args!("pinion: {}", escape_line(text)));
    let (reason, message) = (answer.reason_word(), answer.message.as_deref().unwrap_or_default());
    match answer.status {
        Status::Ok => {}
        Status::Blocked => say(&format!(
            "blocked ({reason}): {message} See `pinion log --job {} --blocked`.",
            job.job()
        )),
        Status::Timeout | Status::Error => print::error(message),
    }
    let outputs = || [&answer.stdout, &answer.stderr].into_iter().flatten();
    if outputs().any(|output| output.contains(pinion_gate::secrets::MASK)) {
        say("a secret, or something shaped like one, was masked in this output");
    }
    // The person gets a hint in place of a guess.
    let mut told = answer.notes.clone().unwrap_or_default();
    told.retain(|note| !pinion_detect::is_guess(note));
    told.iter().for_each(|note| say(note));
    if let Some(changes) = &answer.would_change {
        say(if changes.is_empty() {
            "dry run: it would change nothing"
        } else {
            "dry run: nothing was kept; it would change"
        });
        for change in changes {
            let field = |key: &str| escape_line(change[key].as_str().unwrap_or_default());
            print::note(format_args!(
                "  {:<8} {} ({})",
                field("kind"),
                field("path"),
                field("class")
            ));
        }
    }
    let (gate, failed) = (job.gate(), answer.exit_code != Some(0));
    // A terminal has one stream for both.
    let output = || outputs().map(String::as_str).collect::<String>();
    if answer.denied_hosts.is_some() || failed {
        let events = events(project, job, answer.call);
        let denied_hosts = answer.denied_hosts.as_deref().unwrap_or_default();
        let mut notes = denied::notes(gate.plan(), job.job(), &events, denied_hosts, failed);
        notes.extend(denied::offline(gate.plan(), &events, &output()));
        notes.iter().for_each(|note| say(note));
        // A remote job's log is not here, and the log names no call while several run.
        for host in denied_hosts.iter().filter(|_| notes.is_empty()) {
            say(&format!(
                "refused a connection to {host}; `pinion approve` or network.hosts can allow it"
            ));
        }
    }
    if let Some(code @ 1..) = answer.exit_code {
        let hints = pinion_detect::hint(&project.into(), gate.plan(), &output(), code, &told);
        hints.iter().for_each(|hint| say(hint));
    }
}

/// The log's entries for one call. Only the log's end is read, so a long job costs no more.
fn events(project: &Project, job: &dyn Executor, call: u64) -> Vec<serde_json::Value> {
    const WINDOW: u64 = 1 << 20;
    let read = || {
        let record = Record::open(&project.site(), job.job()).ok()??;
        let mut log = std::fs::File::open(record.dir().join(pinion_store::log::FILE)).ok()?;
        log.seek(SeekFrom::Start(log.metadata().ok()?.len().saturating_sub(WINDOW))).ok()?;
        let lines = BufReader::new(log).split(b'\n').map_while(Result::ok);
        let events = lines.filter_map(|line| serde_json::from_slice(&line).ok());
        Some(events.filter(|event: &serde_json::Value| event["call"] == call).collect())
    };
    read().unwrap_or_default()
}
