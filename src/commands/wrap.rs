//! `pinion wrap`

mod first_plan;
mod terminal;

use crate::exit::{Outcome, TIMED_OUT};
use crate::jobs::{self, JobArgs};
use crate::notices::{HostAlerts, Screen, mention_moved_ports};
use crate::project::Project;
use crate::{command_line, passthrough, print, summary};
use pinion_clients::Client;
use pinion_clients::wrap::Launch;
use pinion_error::Error;
use pinion_gate::plan::{Stage, Unlisted};
use pinion_gate::text::escape_line;
use pinion_gate::{Gate, Host};
use pinion_job::StoredJob;
use pinion_job::{Caller, Executor, Proposal};
use pinion_local::{Finished, Session};
use pinion_sandbox::Signals;
use pinion_store::log::{Event, Matching};
use pinion_store::{Level, NewJob, Record};
use std::ffi::OsString;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  pinion wrap claude\n  pinion wrap codex -- exec \"fix the failing test\"\n  pinion wrap --host api.example.com -- my-agent"
)]
pub struct Args {
    /// Without one, CMD is any other agent: it is contained, but its commands are not matched
    #[arg(value_parser = super::hook::client_parser())]
    client: Option<Client>,
    #[command(flatten)]
    job: JobArgs,
    /// Let the agent's own program connect to this host; may be repeated
    #[arg(long = "host", value_name = "HOST")]
    hosts: Vec<Host>,
    /// The client's arguments, or the other agent's command
    #[arg(last = true, required_unless_present = "client", value_name = "ARGS|CMD")]
    words: Vec<OsString>,
}

pub fn run(args: Args) -> Outcome {
    let project = jobs::find_project(&args.job.plan)?;
    // Until the signals are caught, Ctrl-C ends the question.
    let answer = args
        .client
        .map(|client| first_plan::ask(client, &project, &args.job))
        .transpose()?
        .flatten();
    let signals = passthrough::catch_signals()?;
    answer.map(|answer| answer.write(&project)).transpose()?;
    match args.client {
        Some(client) => wrap_client(client, args, &project, signals),
        None => wrap_command(args, &project, signals),
    }
}

fn wrap_client(client: Client, args: Args, project: &Project, signals: Signals) -> Outcome {
    let (site, cwd) = (project.site(), project.root.join(project.cwd.as_path()));
    let prepare = |gate: &Gate| {
        let launch =
            Launch::prepare(client, &site, gate, cwd.components().collect(), args.words.clone())?;
        Ok((launch.caller(&site, gate), launch))
    };
    let earlier =
        args.job.job.as_ref().map(|name| Record::open(&site, name)).transpose()?.flatten();
    let began_unchanged = earlier.is_none_or(|record| !record.has_view());
    let (session, mut launch) = open(project, &args.job, prepare)?;
    let pipeline =
        session.pipeline().ok_or_else(|| Error::new("the job has no supervisor here"))?;
    let record = session.record().clone();
    print::note(format_args!(
        "pinion: {} runs in job {}; the project does not change until `pinion apply`",
        client.name(),
        record.name()
    ));
    launch.load_repository(pipeline)?.iter().for_each(print::warning);
    mention_moved_ports(&session);
    let alerts = HostAlerts::start(project.site(), record.name(), Screen::Taken);
    let caller_events = passthrough::forward(signals)?;
    let ended = passthrough::with_stdio(|stdio| {
        launch.run(
            pipeline,
            args.hosts,
            pinion_job::descriptors::attach(Some(&caller_events), Some(stdio)),
        )
    })?;
    drop((session, alerts));
    if !ended
        .as_ref()
        .is_ok_and(|ended| matches!(ended.finished, Finished::Exited(exit) if exit.code() < 128))
    {
        terminal::restore();
    }

    let conversation = ended.as_ref().ok().and_then(|ended| ended.session.as_deref());
    let changed = summary::print(&record, Some((client, conversation)))?;
    let ended = ended?;
    if changed && ended.heard == 0 && began_unchanged {
        record
            .log()?
            .append(&Event::Unhooked { client: client.name(), matching: Matching::Unmatched })?;
        print::warning(
            "the client never called its hook, so it was contained, but its calls were not matched",
        );
    }
    if !ended.denied_hosts.is_empty() {
        let hosts = escape_line(&ended.denied_hosts[..ended.denied_hosts.len().min(5)].join(", "));
        print::note(format_args!(
            "pinion: kept the client itself from {hosts}; only if that broke something, add `--host HOST`"
        ));
    }
    Ok(match ended.finished {
        Finished::Exited(exit) => exit.code() as u8,
        Finished::TimedOut => TIMED_OUT,
        Finished::Cancelled => 130,
    })
}

/// An agent without hooks is one command of the person's, with the hosts that they gave it.
fn wrap_command(args: Args, project: &Project, signals: Signals) -> Outcome {
    let words = args.words.into_iter().map(OsString::into_string).collect::<Result<Vec<_>, _>>();
    let words = words.map_err(|word| {
        Error::new(format!("{} is not UTF-8", word.display())).with_help("put it in a script")
    })?;
    let (session, ()) = open(project, &args.job, |gate| match gate.plan().stage {
        Stage::Execute => Ok((Caller::of_this_process(gate.plan()), ())),
        _ => Err(Error::new("an agent without hooks cannot be held to the plan's stage")
            .with_help("set stage = \"execute\", or connect it with `pinion mcp`")),
    })?;
    if session.gate().plan().shell.unlisted != Unlisted::Contain {
        print::warning(
            "this agent is contained, but its commands are not matched against the plan's list",
        );
    }
    let record = session.record().clone();
    record.log()?.append(&Event::Client {
        client: "other",
        matching: Matching::Unmatched,
        relay: None,
        hosts: &args.hosts,
    })?;
    mention_moved_ports(&session);
    let proposal = Proposal::Person {
        script: command_line::line(&words),
        cwd: project.cwd.as_bytes().into(),
        hosts: args.hosts,
    };
    let code = passthrough::run(project, &session, proposal, signals, false, Screen::Taken)?;
    drop(session);
    summary::print(&record, None)?;
    Ok(code)
}

/// The job, supervised by this process. No new one is left behind if `check` fails.
fn open<T>(
    project: &Project,
    args: &JobArgs,
    check: impl Fn(&Gate) -> Result<(Caller, T), Error>,
) -> Result<(Session, T), Error> {
    let site = project.site();
    let existing = args.job.as_ref().map(|name| Record::open(&site, name)).transpose()?.flatten();
    let level = existing.as_ref().map_or(args.level(), Record::level);
    if level != Level::Namespaces {
        return Err(Error::new("`wrap` needs the sandbox level `namespaces`")
            .with_help("`pinion doctor` says how to get it; `pinion mcp` works without"));
    }
    if let Some(record) = existing {
        let (caller, checked) = check(&record.gate()?)?;
        return Ok((Session::host(record, caller)?, checked));
    }
    let plan = project.plan(&args.plan)?;
    let (caller, checked) = check(&plan.gate)?;
    let new = NewJob { plan_text: plan.text, gate: plan.gate, level, entrance: "wrap" };
    let session = match &args.job {
        Some(name) => Session::host(
            pinion_local::open_or_create(&site, name, || Ok::<_, Error>(new))?,
            caller,
        )?,
        None => Session::start(&site, new, caller)?,
    };
    Ok((session, checked))
}
