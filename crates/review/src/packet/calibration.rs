//! A judge counts only once it has sorted reviews whose worth is known.

use super::judge::instructions;
use super::quote::words;
use super::{Judge, Packet, Verdict, digest, judge};
use pinion_error::Error;
use serde::Serialize;
use std::collections::BTreeSet;

const OF_EACH: usize = 2;

pub struct Sample {
    pub name: String,
    pub text: String,
    pub good: bool,
}

#[derive(Debug, Serialize)]
pub struct LabelledReview {
    pub review: String,
    pub digest: String,
    pub good: bool,
    pub verdict: Verdict,
    pub agrees: bool,
    pub judge_failure: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Calibration {
    /// Whether every review was sorted rightly.
    pub calibrated: bool,
    pub agreed: usize,
    pub total: usize,
    pub reviews: Vec<LabelledReview>,
}

impl Calibration {
    pub fn run(model: &dyn Judge, packet: &Packet, samples: &[Sample]) -> Result<Self, Error> {
        let count = |good| samples.iter().filter(|sample| sample.good == good).count();
        if count(true) < OF_EACH || count(false) < OF_EACH {
            let cause = format!("there are {} good and {} bad reviews", count(true), count(false));
            return Err(
                Error::new(cause).with_help("give at least two of each, with --good and --bad")
            );
        }
        let mut seen = BTreeSet::new();
        for sample in samples {
            let words = words(&sample.text);
            if words.is_empty() || !seen.insert(words) {
                let cause = format!("{} is empty, or repeats another review", sample.name);
                return Err(Error::new(cause).with_help("give reviews that differ"));
            }
        }
        let sort = |sample: &Sample| {
            let answers = judge(model, packet, &sample.text);
            let verdict = answers
                .as_ref()
                .map_or(Verdict::NeedsAPerson, |it| packet.rubric.score(it).verdict);
            LabelledReview {
                review: sample.name.clone(),
                digest: digest(&sample.text),
                good: sample.good,
                verdict,
                agrees: verdict != Verdict::NeedsAPerson
                    && sample.good == (verdict == Verdict::Pass),
                judge_failure: answers.err(),
            }
        };
        let reviews: Vec<_> = samples.iter().map(sort).collect();
        let agreed = reviews.iter().filter(|sorted| sorted.agrees).count();
        Ok(Self { calibrated: agreed == reviews.len(), agreed, total: reviews.len(), reviews })
    }

    /// Names one judge on one packet, under the instructions that this release gives it.
    pub fn key(packet: &Packet, judge: &str) -> String {
        digest(&[&packet.digest(), &instructions(packet), judge].join("\0"))
    }
}
