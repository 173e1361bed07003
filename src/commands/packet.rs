//! `pinion packet`

mod judge;
mod repair;
mod score;

use crate::agent::model::ModelArgs;
use crate::exit::{NO, Outcome, YES};
use crate::print;
use judge::ModelJudge;
use pinion_error::Error;
use pinion_gate::text::{escape_block, escape_line};
use pinion_review::packet::{Calibration, Packet, Sample, read_text};
use serde_json::json;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  pinion packet export take-home\n  \
    pinion packet score take-home review.md --worksheet sheet.toml")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write a frozen take-home: candidate/ is for the reviewer, grader/ for you
    Export(Export),
    /// Score a review, from a person's worksheet or a calibrated model's answers
    Score(score::Args),
    /// Let a model sort known reviews; it may score only once it has got them all right
    Calibrate(Calibrate),
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  pinion packet export take-home --from docs-fetch")]
struct Export {
    /// A new or empty folder
    dir: PathBuf,
    /// remote-shell, docs-fetch, or the folder of a packet of your own
    #[arg(long, value_name = "PACKET", default_value = "remote-shell")]
    from: PathBuf,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  pinion packet calibrate take-home --good a.md b.md --bad c.md d.md \\\n    \
    --api openai --model local --base-url http://127.0.0.1:8080/v1"
)]
struct Calibrate {
    /// The exported packet
    dir: PathBuf,
    /// Two or more reviews that should pass
    #[arg(long, value_name = "FILE", num_args = 1.., required = true)]
    good: Vec<PathBuf>,
    /// Two or more reviews that should not
    #[arg(long, value_name = "FILE", num_args = 1.., required = true)]
    bad: Vec<PathBuf>,
    #[command(flatten)]
    model: ModelArgs,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Outcome {
    match args.action {
        Action::Export(args) => export(&args),
        Action::Score(args) => score::run(&args),
        Action::Calibrate(args) => calibrate(&args),
    }
}

fn export(args: &Export) -> Outcome {
    let packet = Packet::source(&args.from)?;
    packet.export(&args.dir)?;
    if args.json {
        let files: Vec<_> = packet.files().map(|(path, _)| path).collect();
        print::json(
            &json!({ "packet": packet.rubric.name, "digest": packet.digest(), "files": files }),
        );
    } else {
        print::out(format_args!(
            "Froze {} as {}.",
            escape_line(&packet.rubric.name),
            packet.digest()
        ));
        print::out(format_args!("Hand out only {}.", shown(&args.dir.join("candidate"))));
    }
    Ok(YES)
}

fn calibrate(args: &Calibrate) -> Outcome {
    let packet = Packet::open(&args.dir)?;
    let judge = ModelJudge::new(&args.model, &args.dir, &packet)?.ok_or_else(|| {
        Error::new("there is no model to calibrate").with_help("name it with --api and --model")
    })?;
    let mut samples = Vec::new();
    for (paths, good) in [(&args.good, true), (&args.bad, false)] {
        for path in paths {
            samples.push(Sample { name: path.display().to_string(), text: read_text(path)?, good });
        }
    }
    let calibration = Calibration::run(&judge, &packet, &samples)?;
    judge.remember(&calibration)?;
    if args.json {
        print::json(&calibration);
    } else {
        for sorted in &calibration.reviews {
            let (mark, label) = (
                if sorted.agrees { "right" } else { "WRONG" },
                if sorted.good { "good" } else { "bad" },
            );
            let verdict = score::word(sorted.verdict);
            print::out(format_args!(
                "{mark}  {label:<4}  {verdict:<14}  {}",
                escape_line(&sorted.review)
            ));
            if let Some(why) = &sorted.judge_failure {
                print::out(format_args!("       the judge failed: {}", escape_block(why)));
            }
        }
        let may = if calibration.calibrated { "may" } else { "may not" };
        let Calibration { agreed, total, .. } = calibration;
        print::out(format_args!(
            "Agreement: {agreed} of {total}. This model {may} score this packet."
        ));
    }
    Ok(if calibration.calibrated { YES } else { NO })
}

fn shown(path: &Path) -> String {
    escape_line(&path.to_string_lossy())
}
