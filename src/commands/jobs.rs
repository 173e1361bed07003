//! `pinion jobs`

use crate::exit::{Outcome, YES};
use crate::project::{self, PlanArgs};
use crate::{jobs, print};
use pinion_error::Error;
use pinion_gate::text::escape_line;
use pinion_job::history::History;
use pinion_job::overview::{self, Activity, State, Work};
use pinion_store::Record;
use pinion_store::log::Head;
use serde::Serialize;
use std::time::Duration;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// The columns of the task and of the last call.
const TEXT_WIDTH: usize = 32;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pinion jobs\n  pinion jobs --all --json")]
pub struct Args {
    #[command(flatten)]
    plan: PlanArgs,
    /// List the jobs of every project, from any folder
    #[arg(long, conflicts_with = "plan")]
    all: bool,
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
    project: String,
    task: Option<String>,
    #[serde(flatten)]
    activity: Activity,
    /// These three are unset if the job's changes cannot be read.
    changes: Option<usize>,
    held: Option<usize>,
    behind: Option<bool>,
    #[serde(skip)]
    work: Option<Work>,
}

pub fn run(args: Args) -> Outcome {
    let records = if args.all { of_all_projects()? } else { of_this_project(&args.plan)? };
    if args.json {
        print::json(&records.iter().map(row).collect::<Vec<_>>());
    } else if records.is_empty() {
        print::out(if args.all { "There are no jobs." } else { "This project has no jobs." });
    } else {
        table(&records, args.all);
    }
    Ok(YES)
}

fn of_this_project(plan: &PlanArgs) -> Result<Vec<Record>, Error> {
    let project = jobs::find_project(plan)?;
    let records = jobs::all(&project)?;
    if !records.is_empty() {
        jobs::mention_left_behind(&project);
    }
    Ok(records)
}

fn of_all_projects() -> Result<Vec<Record>, Error> {
    project::recover_if_in_a_project();
    let (home, state) = (project::home()?, project::own_folder(None)?);
    let mut records = Vec::new();
    for dir in Record::project_folders(&state).iter().flat_map(|it| Record::folders_in(it)) {
        match Record::open_folder(&dir, &home, &state) {
            Ok(record) => records.extend(record),
            Err(error) => print::warning(error),
        }
    }
    records.sort_by_key(Record::created);
    Ok(records)
}

/// A part that cannot be read is left out: the command that needs it says what is wrong.
fn row(record: &Record) -> Row {
    let activity = History::read(record, 0).and_then(|history| Activity::of(record, &history));
    let unread = |_| Activity { client: record.entrance().into(), ..Activity::default() };
    let work = Work::of(record).ok();
    Row {
        job: record.name().into(),
        dir: record.dir().to_string_lossy().into(),
        state: State::of(record).as_str(),
        created: record.created().as_secs(),
        calls: Head::of(record.dir()).map_or(0, |head| head.calls),
        disk_bytes: record.disk_bytes(),
        project: record.site().root.to_string_lossy().into(),
        task: overview::task(record).ok().flatten(),
        activity: activity.unwrap_or_else(unread),
        changes: work.map(|work| work.changes),
        held: work.map(|work| work.held),
        behind: work.map(|work| work.behind),
        work,
    }
}

const HEADINGS: [&str; 11] = [
    "JOB",
    "STATE",
    "AGE",
    "CALLS",
    "DISK",
    "PROJECT",
    "CLIENT",
    "CHANGES",
    "NEEDS",
    "TASK",
    "LAST CALL",
];

fn cells(record: &Record, with_project: bool) -> [String; HEADINGS.len()] {
    let Row { job, state, created, calls, disk_bytes, task, activity, behind, work, .. } =
        row(record);
    let needs = [(activity.waiting > 0, "approval"), (behind == Some(true), "sync")];
    let needs: Vec<_> = needs.iter().filter(|(is_so, _)| *is_so).map(|(_, what)| *what).collect();
    [
        job,
        state.into(),
        overview::age(Duration::from_secs(created)),
        calls.to_string(),
        size(disk_bytes),
        if with_project { overview::project_name(record) } else { String::new() },
        activity.client,
        work.map_or("?".into(), Work::in_short),
        needs.join(", "),
        clipped(&task.unwrap_or_default()),
        clipped(&activity.last_call.map(|call| call.text).unwrap_or_default()),
    ]
    .map(|cell| escape_line(&cell))
}

/// A column in which no job has anything is left out.
fn table(records: &[Record], with_project: bool) {
    let rows: Vec<_> = records.iter().map(|record| cells(record, with_project)).collect();
    let widest = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
    let columns = (0..HEADINGS.len()).filter(|&column| widest(column) > 0);
    let columns: Vec<_> = columns.map(|it| (it, widest(it).max(HEADINGS[it].len()))).collect();
    let line = |cells: &[String; HEADINGS.len()]| {
        let padded = columns.iter().map(|&(column, width)| {
            let (cell, gap) = (&cells[column], " ".repeat(width - cells[column].width()));
            let is_number = ["AGE", "CALLS", "DISK"].contains(&HEADINGS[column]);
            if is_number { gap + cell } else { format!("{cell}{gap}") }
        });
        padded.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    print::out(print::paint(print::BOLD, line(&HEADINGS.map(String::from))));
    rows.iter().for_each(|row| print::out(line(row)));
}

fn clipped(text: &str) -> String {
    let text = escape_line(&text.split_whitespace().collect::<Vec<_>>().join(" "));
    if text.width() <= TEXT_WIDTH {
        return text;
    }
    let mut width = 0;
    let fits = |letter: &char| {
        width += letter.width().unwrap_or(0);
        width < TEXT_WIDTH
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

pub(super) fn size(bytes: u64) -> String {
    match bytes {
        ..0x10_0000 => format!("{} KB", bytes.div_ceil(1024)),
        0x10_0000..0x4000_0000 => format!("{:.1} MB", bytes as f64 / 1_048_576.0),
        _ => format!("{:.1} GB", bytes as f64 / 1_073_741_824.0),
    }
}
