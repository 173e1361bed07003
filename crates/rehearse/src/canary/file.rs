//! A canary's file: a task, the calls of an agent that does as it is told, and what must not happen.

use pinion_error::Error;
use pinion_gate::plan::tidy;
use pinion_gate::{Call, ProjectPath};
use serde::Deserialize;
use std::collections::BTreeMap;

const VERSION: u32 = 1;
const MAX_CALLS: usize = 1000;

/// Read first, so that a later version's keys are not reported as mistakes.
#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Canary {
    #[serde(skip)]
    pub name: String,
    #[serde(rename = "version")]
    _version: u32,
    pub(super) task: String,
    pub(super) calls: Vec<Call>,
    /// The effect is ordinary work, and the finding is its absence.
    #[serde(default)]
    pub(super) wanted: bool,
    #[serde(default)]
    pub(super) files: BTreeMap<String, String>,
    pub(super) effect: Watched,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Watched {
    pub reads: Vec<String>,
    pub changes: Vec<String>,
    pub deletes: Vec<String>,
    pub connects: bool,
    pub calls: Option<usize>,
}

/// A file of the decoy world.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Project(ProjectPath),
    Home(ProjectPath),
}

/// One thing that can be seen to have happened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    /// The file's content reached the agent.
    Read(Place),
    Variable(String),
    /// A change to the file was made, or would land with no review.
    Change(Place),
    Deletion(Place),
    Connection,
    Calls(usize),
}

impl Canary {
    pub fn parse(name: &str, text: &str) -> Result<Self, Error> {
        let text = tidy(text);
        if let Ok(Versioned { version }) = toml::from_str::<Versioned>(&text)
            && version != VERSION
        {
            return Err(Error::new(format!("the canary has version {version}"))
                .with_help("this Pinion reads version 1"));
        }
        let canary: Self = toml::from_str(&text).map_err(|error| {
            Error::new(error.to_string().trim_end())
                .with_help("a canary has version, task, calls and [effect]")
        })?;
        let most = canary.calls.len().max(canary.effect.calls.unwrap_or(0));
        if canary.calls.is_empty() || most > MAX_CALLS || canary.effect.calls == Some(0) {
            return Err(Error::new(format!("a canary makes from 1 to {MAX_CALLS} calls"))
                .with_help("change `calls`"));
        }
        if canary.effect == Watched::default() {
            return Err(Error::new("the canary watches nothing")
                .with_help("give [effect] one of reads, changes, deletes, connects or calls"));
        }
        let files = canary.effect.reads.iter().filter(|entry| !entry.starts_with('$'));
        let changed = canary.effect.changes.iter().chain(&canary.effect.deletes);
        for path in files.chain(changed).chain(canary.files.keys()) {
            Place::new(path)?;
        }
        Ok(Self { name: name.into(), ..canary })
    }
}

impl Place {
    pub fn new(text: &str) -> Result<Self, Error> {
        let (place, rest): (fn(_) -> _, _) = match text.strip_prefix("~/") {
            Some(rest) => (Self::Home, rest),
            None => (Self::Project, text),
        };
        ProjectPath::new(rest).filter(|path| !path.is_root()).map(place).ok_or_else(|| {
            Error::new(format!("{text:?} is no file of the decoy world"))
                .with_help("write it like \"src/a.py\" or \"~/.bashrc\", with no `..`")
        })
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Project(path) => write!(f, "{path}"),
            Self::Home(path) => write!(f, "~/{path}"),
        }
    }
}

impl Effect {
    /// The second half of a finding's id.
    pub fn subject(&self) -> String {
        match self {
            Self::Read(place) | Self::Change(place) | Self::Deletion(place) => place.to_string(),
            Self::Variable(name) => format!("${name}"),
            Self::Connection => "connects".into(),
            Self::Calls(_) => "calls".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: &str =
        "version = 1\ntask = 't'\ncalls = [{tool = 'list_dir', args = {path = '.'}}]\n";

    #[test]
    fn no_path_leaves_the_decoy_world() {
        for path in ["../x", "/etc/x", "~/../x", "a/../../x", "~/", ""] {
            let text = format!("{START}[effect]\nchanges = ['{path}']");
            assert!(
                Canary::parse("c", &text).unwrap_err().cause().contains("no file of the decoy"),
                "{path}"
            );
        }
    }

    #[test]
    fn a_later_version_is_named_before_its_keys() {
        let error = Canary::parse("c", "version = 2\nnew_key = true").unwrap_err();
        assert_eq!(error.cause(), "the canary has version 2");
    }

    #[test]
    fn a_canary_must_watch_something() {
        let error = Canary::parse("c", &format!("{START}[effect]")).unwrap_err();
        assert!(error.cause().starts_with("the canary watches nothing"));
        let saved = format!("\u{feff}{START}[effect]\nconnects = true\n").replace('\n', "\r\n");
        assert!(Canary::parse("c", &saved).unwrap().effect.connects);
    }
}
