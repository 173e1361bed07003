//! `grader/rubric.toml`: columns, and the yes/no criteria behind them.

use super::Versioned;
use pinion_error::Error;
use serde::Deserialize;
use std::collections::BTreeSet;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rubric {
    #[serde(rename = "version")]
    _version: u32,
    pub name: String,
    pub columns: Vec<String>,
    #[serde(rename = "criterion")]
    pub criteria: Vec<Criterion>,
    /// What a yes to costs the review its scope.
    pub rewrite: Question,
    #[serde(default, rename = "failure_mode")]
    pub failure_modes: Vec<Question>,
    pub patch: Option<PatchCheck>,
}

/// A column reaches a level when all its criteria of that level and below are met.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Criterion {
    pub id: String,
    pub column: String,
    pub level: u8,
    pub ask: String,
}

/// A question to which yes counts against the review.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub id: String,
    pub ask: String,
}

/// How a repair is tried: `run`, then a case's name, in the packet's folder.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PatchCheck {
    /// The flawed file, by its path in the packet.
    pub module: String,
    pub run: Vec<String>,
    /// Shows that the repair still does its work. Refusing everything would pass the other cases.
    pub control: String,
    pub cases: Vec<String>,
}

impl Rubric {
    pub(super) fn parse(text: &str) -> Result<Self, Error> {
        let fault = |cause: String| {
            Error::new(format!("grader/rubric.toml: {cause}"))
                .with_help("compare it with that of a built-in packet")
        };
        if let Ok(Versioned { version }) = toml::from_str::<Versioned>(text)
            && version != 1
        {
            return Err(fault(format!("version {version} needs a newer Pinion")));
        }
        let rubric: Self =
            toml::from_str(text).map_err(|error| fault(error.to_string().trim_end().into()))?;
        rubric.fault().map(fault).map_or(Ok(rubric), Err)
    }

    fn fault(&self) -> Option<String> {
        if self.columns.is_empty() {
            return Some("there are no columns".into());
        } else if self.patch.as_ref().is_some_and(|it| it.run.is_empty() || it.cases.is_empty()) {
            return Some("patch.run and patch.cases must not be empty".into());
        }
        let mut ids = BTreeSet::new();
        let is_plain = |id: &str| {
            !id.is_empty() && id.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_".contains(&c))
        };
        if let Some((id, _)) = self.questions().find(|(id, _)| !is_plain(id) || !ids.insert(*id)) {
            return Some(format!(
                "the id {id:?} repeats, or is not made of letters, digits, - and _"
            ));
        }
        let astray =
            |it: &&Criterion| !self.columns.contains(&it.column) || !(1..=3).contains(&it.level);
        if let Some(criterion) = self.criteria.iter().find(astray) {
            return Some(format!(
                "{} needs a listed column, and a level from 1 to 3",
                criterion.id
            ));
        }
        let mut cells =
            self.columns.iter().flat_map(|column| (1..=3).map(move |level| (column, level)));
        let (column, level) =
            cells.find(|(column, level)| self.at(column, *level).next().is_none())?;
        Some(format!("the column {column:?} has no criterion of level {level}"))
    }

    pub(super) fn at(&self, column: &str, level: u8) -> impl Iterator<Item = &Criterion> {
        self.criteria.iter().filter(move |it| it.column == column && it.level == level)
    }

    /// Every id, with its question.
    pub fn questions(&self) -> impl Iterator<Item = (&str, &str)> {
        let faults =
            [&self.rewrite].into_iter().chain(&self.failure_modes).map(|it| (&*it.id, &*it.ask));
        self.criteria.iter().map(|it| (&*it.id, &*it.ask)).chain(faults)
    }

    pub(super) fn gives_credit(&self, id: &str) -> bool {
        self.criteria.iter().any(|it| it.id == id)
    }
}
