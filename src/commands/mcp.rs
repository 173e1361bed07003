//! `pinion mcp`

use crate::exit::{Outcome, YES};
use crate::jobs::{ExecutorArgs, OpenJob};
use crate::notices::{HostAlerts, Screen};
use crate::{passthrough, print};
use pinion_job::CallerEvent;
use pinion_job::StoredJob;
use pinion_store::log::Head;
use std::io::{IsTerminal, stdin};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  claude mcp add pinion -- pinion mcp\n  pinion mcp --job fix")]
pub struct Args {
    #[command(flatten)]
    job: ExecutorArgs,
}

pub fn run(args: Args) -> Outcome {
    let signals = passthrough::catch_signals()?;
    let (_, OpenJob { executor, record }) = args.job.open("mcp")?;
    let _alerts = HostAlerts::start(record.site().clone(), record.name(), Screen::Taken);
    if stdin().is_terminal() {
        print::note("pinion: waiting for an MCP client on standard input; Ctrl-C ends this");
    }
    let caller_events = passthrough::forward(signals)?;
    let interrupted = move || while let Ok((CallerEvent::Resized, _)) = caller_events.receive() {};
    let served = pinion_mcp::serve(executor.into(), interrupted);

    let unused = Head::of(record.dir()).is_ok_and(|head| head.calls == 0);
    // A client starts its servers for every chat. An empty job would become the project's latest.
    if unused && args.job.job.job.is_none() {
        record.discard()?;
    } else if record.has_view() {
        let name = record.name();
        print::note(format_args!(
            "pinion: the project is unchanged; see `pinion diff --job {name}`"
        ));
    }
    served?;
    Ok(YES)
}
