//! From answers to a verdict. It never reads the review.

use super::Rubric;
use serde::Serialize;
use std::collections::BTreeMap;

const PASS_LEVEL: u8 = 2;
const UNTRUSTED_MODES: usize = 2;

/// By criterion. One that is absent is open.
pub type Answers = BTreeMap<String, Answer>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Answer {
    /// `None` is open: only a person can settle it.
    pub yes: Option<bool>,
    pub by: By,
    pub quote: Option<String>,
    /// Why a judge's answer was not taken.
    pub note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum By {
    Person,
    Model,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Pass,
    Fail,
    DoNotTrust,
    NeedsAPerson,
}

#[derive(Debug, Serialize)]
pub struct Score {
    pub verdict: Verdict,
    pub columns: Vec<Column>,
    /// 0 for a rewrite, else 1.
    pub scope: Option<u8>,
    pub failure_modes: Vec<String>,
    pub open: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Column {
    pub name: String,
    /// `None` while an open criterion could change it.
    pub score: Option<u8>,
}

impl Rubric {
    /// Open criteria are tried both ways. If that changes the verdict, a person is needed.
    pub fn score(&self, answers: &Answers) -> Score {
        let answer = |id: &str| answers.get(id).and_then(|answer| answer.yes);
        let level = |column: &str, kindly: bool| {
            let met =
                |level: &u8| self.at(column, *level).all(|it| answer(&it.id).unwrap_or(kindly));
            (1..=3).take_while(met).last().unwrap_or(0)
        };
        let modes = |kindly: bool| {
            let hit = self.failure_modes.iter().filter(move |it| answer(&it.id).unwrap_or(!kindly));
            hit.map(|it| it.id.clone())
        };
        let verdict = |kindly: bool| {
            if modes(kindly).count() >= UNTRUSTED_MODES {
                Verdict::DoNotTrust
            } else if answer(&self.rewrite.id).unwrap_or(!kindly)
                || self.columns.iter().any(|column| level(column, kindly) < PASS_LEVEL)
            {
                Verdict::Fail
            } else {
                Verdict::Pass
            }
        };
        let column = |name: &String| Column {
            name: name.clone(),
            score: Some(level(name, true)).filter(|&best| best == level(name, false)),
        };
        Score {
            verdict: match (verdict(true), verdict(false)) {
                (Verdict::Pass, worst) if worst != Verdict::Pass => Verdict::NeedsAPerson,
                (best, _) => best,
            },
            columns: self.columns.iter().map(column).collect(),
            scope: answer(&self.rewrite.id).map(|rewrites| u8::from(!rewrites)),
            failure_modes: modes(true).collect(),
            open: self
                .questions()
                .filter(|(id, _)| answer(id).is_none())
                .map(|(id, _)| id.into())
                .collect(),
        }
    }
}
