//! `pinion jobs`

use crate::exit::{Outcome, YES};
use crate::project::PlanArgs;
use crate::{jobs, print};
use pinion_job::StoredJob;
use pinion_store::Record;
use pinion_store::log::{self, Head};
use serde::Serialize;
use std::time::Duration;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  pinion jobs --json")]
pub struct Args {
    #[command(flatten)]
    plan: PlanArgs,
    /// Print a JSON list
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Row {
    job: String,
    dir: String,
    state: &'static str,
    /// Seconds since 1970.
    created: u64,
    calls: u64,
    disk_bytes: u64,
}

pub fn run(args: Args) -> Outcome {
    let project = jobs::find_project(&args.plan)?;
    let rows: Vec<Row> = jobs::all(&project)?.iter().map(row).collect();
    if !rows.is_empty() {
        jobs::mention_left_behind(&project);
    }
    if args.json {
        print::json(&rows);
    } else if rows.is_empty() {
        print::out("This project has no jobs.");
    } else {
        let width = rows.iter().map(|row| row.job.chars().count()).max().unwrap_or(0).max(3);
        let heading = format!(
            "{:<width$}  {:<9}  {:>4}  {:>6}  {:>8}",
            "JOB", "STATE", "AGE", "CALLS", "DISK"
        );
        print::out(print::paint(print::BOLD, heading));
        for Row { job, state, created, calls, disk_bytes, .. } in rows {
            let age = age(log::now().saturating_sub(Duration::from_secs(created)));
            print::out(format_args!(
                "{job:<width$}  {state:<9}  {age:>4}  {calls:>6}  {:>8}",
                size(disk_bytes)
            ));
        }
    }
    Ok(YES)
}

fn row(record: &Record) -> Row {
    let state = match () {
        () if record.is_running() => "running",
        () if record.is_unverified() => "refused",
        () if record.is_applied() => "applied",
        () if record.has_view() => "open",
        () => "unchanged",
    };
    Row {
        job: record.name().into(),
        dir: record.dir().to_string_lossy().into(),
        state,
        created: record.created().as_secs(),
        calls: Head::of(record.dir()).map_or(0, |head| head.calls),
        disk_bytes: record.disk_bytes(),
    }
}

fn age(age: Duration) -> String {
    match age.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

pub(super) fn size(bytes: u64) -> String {
    match bytes {
        ..0x10_0000 => format!("{} KB", bytes.div_ceil(1024)),
        0x10_0000..0x4000_0000 => format!("{:.1} MB", bytes as f64 / 1_048_576.0),
        _ => format!("{:.1} GB", bytes as f64 / 1_073_741_824.0),
    }
}
