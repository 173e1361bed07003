//! `pinion calls`

use crate::exit::{Outcome, YES};
use crate::jobs::ExecutorArgs;
use crate::lines::Lines;
use crate::notices::{HostAlerts, Screen};
use crate::print;
use pinion_error::Error;
use pinion_job::{Attachment, Proposal};
use pinion_store::Answer;
use std::iter::Peekable;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(after_help = r#"Example:
  echo '{"tool": "run_shell", "args": {"command": "pytest -q"}}' | pinion calls --job fix"#)]
pub struct Args {
    #[command(flatten)]
    job: ExecutorArgs,
    /// The answers are JSON with or without this
    #[arg(long, hide = true)]
    json: bool,
    /// One call a line; `-` is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
}

pub fn run(args: Args) -> Outcome {
    let lines = open(&args.file)?;
    let (_, job) = args.job.open("calls")?;
    let _alerts = HostAlerts::start(job.record.site().clone(), job.record.name(), Screen::Taken);
    for line in lines {
        let (id, proposal) = Proposal::read(&line?.bytes);
        let answer = Answer { id, ..job.executor.submit(proposal, Attachment::default()) };
        // With nobody to read the answers, no further call should run.
        if !print::try_json(&answer) {
            return Ok(crate::exit::COULD_NOT_TELL);
        }
    }
    Ok(YES)
}

/// Reads a file's first line now, so that a folder or a UTF-16 file leaves no job behind.
/// A stream is not waited for: its writer may want the job to exist first.
pub(super) fn open(path: &Path) -> Result<Peekable<Lines>, Error> {
    let mut lines = Lines::open(path)?.peekable();
    if path != Path::new("-") && (path.is_file() || path.is_dir()) {
        lines.next_if(Result::is_err).transpose()?;
    }
    Ok(lines)
}
