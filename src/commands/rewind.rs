//! `pinion rewind`

use crate::changes::show;
use crate::exit::{NO, Outcome, YES};
use crate::jobs::PickArgs;
use crate::print;
use pinion_gate::text::plural;
use pinion_job::{Revised, Revision, StoredJob};
use pinion_store::Record;
use serde_json::json;

const NAMED_FOLDERS: usize = 5;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  pinion rewind 12 --job fix")]
pub struct Args {
    /// The first call to take back, as `pinion log` numbers it
    call: u64,
    #[command(flatten)]
    pick: PickArgs,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Outcome {
    let job = args.pick.only_open(&args.pick.project()?)?;
    let (name, before) = (job.name(), args.call);
    let Revised { call, changed, left, notes, .. } =
        pinion_local::revise(&job, &Revision::Rewind(before))?;
    if args.json {
        let fields = json!({ "job": name, "call": call, "before": before, "changed": changed, "left": left });
        print::json(&fields);
    } else {
        let why = "its earlier version was not kept, or an ignored folder is in its way";
        show::list(left.iter().map(|path| format!("left  {path}  {why}")));
        print::out(format_args!(
            "Job {name} is back before call {before}; {} changed. To take this back: \
             `pinion rewind {call} --job {name}`.",
            plural(changed, "file")
        ));
        ignored_folders(&job).into_iter().for_each(print::note);
    }
    notes.into_iter().for_each(print::note);
    Ok(if left.is_empty() { YES } else { NO })
}

/// Which calls changed them is not recorded.
fn ignored_folders(job: &Record) -> Option<String> {
    let view = job.workspace(&job.gate().ok()?).ok()??;
    let mut folders = view.touched_without_checkpoints().ok().filter(|it| !it.is_empty())?;
    folders.sort_by_key(|folder| folder.parts().count());
    let named: Vec<_> = folders.iter().take(NAMED_FOLDERS).map(|it| it.to_string()).collect();
    let more = match folders.len() - named.len() {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    Some(format!(
        "Ignored folders are not rewound, and the job has changed {}{more}. If the rewound calls \
         did, run the install or the build again.",
        named.join(", ")
    ))
}
