//! `pinion fork`

use crate::exit::{Outcome, YES};
use crate::jobs::PickArgs;
use crate::print;
use serde_json::json;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  pinion fork other-way --job fix --before 12")]
pub struct Args {
    /// The new job's name
    new: String,
    /// Start from the job as it was before this call
    #[arg(long, value_name = "CALL")]
    before: Option<u64>,
    #[command(flatten)]
    pick: PickArgs,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Outcome {
    let job = args.pick.only_open(&args.pick.project()?)?;
    let fork = pinion_local::fork(&job, &args.new, args.before)?;
    let (name, from) = (fork.name(), job.name());
    if args.json {
        print::json(&json!({ "job": name, "from": from, "before": args.before }));
    } else {
        let when = args.before.map(|call| format!(" as it was before call {call}"));
        let when = when.unwrap_or_default();
        print::out(format_args!("Made job {name} from {from}{when}. Use it with `--job {name}`."));
    }
    Ok(YES)
}
