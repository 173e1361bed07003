//! `pinion kill`

use crate::exit::{Outcome, YES};
use crate::jobs::PickArgs;
use crate::print;
use pinion_job::StoredJob;
use pinion_store::Record;
use serde_json::json;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  pinion kill --job fix")]
pub struct Args {
    #[command(flatten)]
    pick: PickArgs,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Outcome {
    let record = args.pick.only(&args.pick.project()?, "are running", Record::is_running)?;
    let killed = record.as_ref().is_some_and(Record::is_running);
    if let Some(record) = &record {
        record.stop("a person killed it")?;
    }
    match record.as_ref().map(Record::name) {
        job if args.json => print::json(&json!({ "job": job, "killed": killed })),
        Some(job) if killed => print::out(format_args!("Stopped {job}. Its changes stay.")),
        Some(job) => print::out(format_args!("{job} was not running.")),
        None => print::out("No job is running."),
    }
    Ok(YES)
}
