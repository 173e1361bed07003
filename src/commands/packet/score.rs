//! `pinion packet score`

use super::judge::ModelJudge;
use super::repair::{RepairOutcome, try_repair};
use super::shown;
use crate::agent::model::ModelArgs;
use crate::exit::{COULD_NOT_TELL, NO, Outcome, YES};
use crate::print::{self, paint};
use pinion_error::Error;
use pinion_gate::text::{escape_block, escape_line};
use pinion_review::packet::{Answers, By, Packet, Score, Verdict, digest, judge, read_text};
use serde::Serialize;
use std::io::Write;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  pinion packet score take-home review.md --worksheet sheet.toml --patch repair.diff"
)]
pub struct Args {
    /// The exported packet
    dir: PathBuf,
    /// The candidate's review, as text
    #[arg(required_unless_present = "patch")]
    review: Option<PathBuf>,
    /// A person's answers, which override a model's; a missing file is written, to be filled in
    #[arg(long, value_name = "FILE", requires = "review")]
    worksheet: Option<PathBuf>,
    /// The candidate's repair, a whole file or a diff, to run in a cell against a mock
    #[arg(long, value_name = "FILE")]
    patch: Option<PathBuf>,
    #[command(flatten)]
    model: ModelArgs,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    packet: String,
    /// The review and the repair, as far as they were given.
    passed: bool,
    #[serde(flatten)]
    graded: Option<Graded>,
    patch: Option<RepairOutcome>,
}

#[derive(Serialize)]
struct Graded {
    review: String,
    #[serde(flatten)]
    score: Score,
    answers: Answers,
    judge_failure: Option<String>,
}

pub fn run(args: &Args) -> Outcome {
    let packet = Packet::open(&args.dir)?;
    let review = args.review.as_deref().map(read_text).transpose()?;
    // First, so that a patch that does not fit costs no call to a model.
    let repair = args.patch.as_deref().map(read_text).transpose()?;
    let patch = repair.map(|repair| try_repair(&packet, &repair)).transpose()?;
    let graded = review.map(|review| grade(args, &packet, &review)).transpose()?;

    let code = match graded.as_ref().map(|graded| graded.score.verdict) {
        _ if patch.as_ref().is_some_and(|patch| !patch.passed) => NO,
        None | Some(Verdict::Pass) => YES,
        Some(Verdict::Fail | Verdict::DoNotTrust) => NO,
        Some(Verdict::NeedsAPerson) => COULD_NOT_TELL,
    };
    if args.json {
        print::json(&Report { packet: packet.digest(), passed: code == YES, graded, patch });
    } else {
        graded.iter().for_each(|graded| show(graded, args.worksheet.as_deref()));
        patch.iter().for_each(show_patch);
    }
    Ok(code)
}

fn grade(args: &Args, packet: &Packet, review: &str) -> Result<Graded, Error> {
    let filled = args.worksheet.as_deref().filter(|path| path.exists());
    let persons =
        filled.map(|path| packet.read_worksheet(&read_text(path)?, review)).transpose()?;
    let (mut answers, mut judge_failure) = (Answers::new(), None);
    if let Some(model) = ModelJudge::new(&args.model, &args.dir, packet)? {
        let sorted = model.require_calibration()?;
        print::note(format_args!(
            "pinion: in calibration, this model's agreement was {sorted} of {sorted}"
        ));
        match judge(&model, packet, review) {
            Ok(judged) => answers = judged,
            Err(why) => judge_failure = Some(why),
        }
    }
    if let Some(path) = args.worksheet.as_deref().filter(|_| filled.is_none()) {
        let text = packet.worksheet(review, &answers);
        std::fs::File::create_new(path)
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .map_err(|error| {
                Error::new(format!("cannot write {}: {error}", path.display()))
                    .with_help("name another file")
            })?;
        print::note(format_args!("pinion: wrote the worksheet {}", shown(path)));
    }
    answers.extend(persons.unwrap_or_default());
    Ok(Graded {
        review: digest(review),
        score: packet.rubric.score(&answers),
        answers,
        judge_failure,
    })
}

pub fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Pass => "pass",
        Verdict::Fail => "fail",
        Verdict::DoNotTrust => "do not trust",
        Verdict::NeedsAPerson => "needs a person",
    }
}

fn show(graded: &Graded, worksheet: Option<&Path>) {
    let Graded { score, answers, .. } = graded;
    let row =
        |name: &str, value: &str| print::out(format_args!("{:<17} {value}", escape_line(name)));
    let out_of =
        |score: Option<u8>, most| score.map_or("open".into(), |it| format!("{it} of {most}"));
    score.columns.iter().for_each(|column| row(&column.name, &out_of(column.score, 3)));
    row("scope", &out_of(score.scope, 1));
    let modes = score.failure_modes.join(", ");
    row("failure modes", if modes.is_empty() { "none recorded" } else { &modes });
    let by =
        |who| answers.values().filter(|answer| answer.by == who && answer.yes.is_some()).count();
    row(
        "answers",
        &format!(
            "{} by a person, {} by a model, {} open",
            by(By::Person),
            by(By::Model),
            score.open.len()
        ),
    );
    for (id, answer) in answers {
        answer.note.iter().for_each(|note| row("not counted", &format!("{id}: {note}")));
    }
    graded.judge_failure.iter().for_each(|why| row("the judge failed", &escape_block(why)));
    row("review", &paint(print::BOLD, word(score.verdict)));
    if score.verdict == Verdict::NeedsAPerson {
        print::out(match worksheet {
            Some(path) => format!("Fill in {}, and run this again.", shown(path)),
            None => "Add --worksheet FILE to get a form to fill in.".into(),
        });
    }
}

fn show_patch(patch: &RepairOutcome) {
    for case in &patch.cases {
        let result =
            case.reason.as_ref().map_or("ok".into(), |why| format!("FAILED: {}", escape_line(why)));
        print::out(format_args!("{:<17} {result}", escape_line(&case.case)));
    }
    print::out(format_args!(
        "{:<17} {}",
        "repair",
        paint(print::BOLD, if patch.passed { "pass" } else { "fail" })
    ));
}
