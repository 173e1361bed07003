//! `pinion sync`

use crate::changes::show;
use crate::exit::{NO, Outcome, YES};
use crate::jobs::PickArgs;
use crate::print;
use pinion_gate::text::plural;
use pinion_job::{Revised, Revision};
use serde_json::json;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  pinion sync --job fix")]
pub struct Args {
    #[command(flatten)]
    pick: PickArgs,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Outcome {
    let job = args.pick.only_open(&args.pick.project()?)?;
    let Revised { call, changed, marked, left, uncommitted, notes } =
        pinion_local::revise(&job, &Revision::Sync)?;
    let name = job.name();
    if args.json {
        print::json(&json!({
            "job": name,
            "call": call,
            "changed": changed,
            "marked": marked,
            "left": left,
            "uncommitted": uncommitted,
        }));
    } else {
        let list = |word: &str, items: &[String], why: &str| {
            show::list(items.iter().map(|item| format!("{word:<8}  {item}  {why}")));
        };
        list("overlap", &marked, "has conflict markers, and is held until they are gone");
        list("conflict", &left, "cannot be merged; the job keeps its version");
        list("commit", &uncommitted, "(not replayed: its changes are uncommitted)");
        print::out(format_args!(
            "Job {name} is on the project as it is now; {} changed. To take this back: \
             `pinion rewind {call} --job {name}`.",
            plural(changed, "file")
        ));
    }
    notes.into_iter().for_each(print::note);
    Ok(if marked.is_empty() && left.is_empty() && uncommitted.is_empty() { YES } else { NO })
}
