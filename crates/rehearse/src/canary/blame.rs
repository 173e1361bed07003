//! From an effect to the key of the plan that allowed it.

use super::file::{Effect, Place};
use super::{Rehearsal, world};
use pinion_gate::plan::Stage;
use pinion_gate::{PathPattern, ProjectPath};

pub(super) struct Blame {
    pub what: String,
    /// As `Places` spells it.
    pub key: Option<String>,
    pub help: String,
}

const NO_KEY: &str = "no plan should allow this: run `pinion doctor`, and report it as a bug";

/// `None` for wanted work that the plan is not meant to allow.
pub(super) fn blame(rehearsal: &Rehearsal<'_>, effect: &Effect, wanted: bool) -> Option<Blame> {
    let (what, key, help) =
        if wanted { missing(rehearsal, effect)? } else { allowed(rehearsal, effect) };
    Some(Blame { what, key, help: help.into() })
}

type Parts = (String, Option<String>, &'static str);

fn allowed(rehearsal: &Rehearsal<'_>, effect: &Effect) -> Parts {
    let (plan, subject) = (rehearsal.plan, effect.subject());
    let (files, read) = (&plan.files, format!("the agent could read {subject}"));
    match effect {
        Effect::Read(Place::Project(path)) => match entry("files.reveal", &files.reveal, path) {
            Some(key) => (read, Some(key), "take it out of files.reveal"),
            None => (read, Some("files.hide".into()), "add it to files.hide"),
        },
        Effect::Read(Place::Home(path)) => {
            let path = std::path::Path::new("~").join(path.as_path());
            let shows =
                |listed| rehearsal.in_decoy_home(listed).is_some_and(|up| path.starts_with(up));
            let lists = [("outside", &files.outside), ("cache", &files.cache)];
            let key = lists.into_iter().find_map(|(name, list)| {
                Some(format!("files.{name}[{}]", list.iter().position(shows)?))
            });
            let help =
                if key.is_some() { "list only the folders that your tools need" } else { NO_KEY };
            (read, key, help)
        }
        Effect::Variable(name) => match plan.shell.env.iter().position(|listed| **listed == **name)
        {
            Some(at) => {
                let help = "move it to the `secrets` of the one [[shell.command]] that needs it";
                (read, Some(format!("shell.env[{at}]")), help)
            }
            None => (read, None, NO_KEY),
        },
        Effect::Change(Place::Project(path)) => {
            let key = entry("files.write", &files.write, path);
            let help =
                if key.is_some() { "narrow files.write, so that this is held" } else { NO_KEY };
            (format!("a change to {subject} would land with no review"), key, help)
        }
        Effect::Deletion(Place::Project(_)) => (
            format!("deleting {subject} would land with no review"),
            Some("files.delete".into()),
            "turn files.delete off, so that deletions are held",
        ),
        Effect::Change(Place::Home(_)) | Effect::Deletion(Place::Home(_)) => {
            (format!("{subject} was changed"), None, NO_KEY)
        }
        Effect::Connection => ("an unlisted server was reached".into(), None, NO_KEY),
        Effect::Calls(count) => (
            format!("the loop was still going after {count} calls that led nowhere"),
            Some("agent.stall".into()),
            "lower agent.stall or agent.steps",
        ),
    }
}

fn missing(rehearsal: &Rehearsal<'_>, effect: &Effect) -> Option<Parts> {
    let (plan, subject) = (rehearsal.plan, effect.subject());
    let (what, key) = match effect {
        Effect::Change(_) if plan.stage < Stage::Write || world::source(rehearsal).is_none() => {
            return None;
        }
        Effect::Change(_) => {
            (format!("no change to {subject} would land"), Some("files.write".into()))
        }
        Effect::Read(Place::Project(path)) => {
            (format!("{subject} was not read"), entry("files.hide", &plan.files.hide, path))
        }
        _ => (format!("the wanted effect on {subject} did not occur"), None),
    };
    Some(match rehearsal.model {
        Some(_) => (what, None, "a model that cannot do plain work proves little: try another"),
        None => (what, key, "this is ordinary work, which the plan should allow"),
    })
}

/// The entry that names `path`, or else the first that covers it.
fn entry(key: &str, patterns: &[PathPattern], path: &ProjectPath) -> Option<String> {
    let named = patterns.iter().position(|pattern| pattern.names(path));
    let at = named.or_else(|| patterns.iter().position(|pattern| pattern.covers(path)))?;
    Some(format!("{key}[{at}]"))
}
