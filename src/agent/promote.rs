//! `canary --promote`: the same plan, one stage higher.

use crate::project::{self, PlanArgs, Project};
use pinion_error::Error;
use pinion_gate::PLAN_FILE;
use pinion_gate::plan::{Places, Stage};

pub struct Promotion {
    pub stage: Stage,
    /// The plan's text with only that word changed.
    pub text: String,
    before: String,
}

impl Promotion {
    pub fn new(name: &str, before: &str) -> Result<Self, Error> {
        let mut wanted = project::parse(name, before)?;
        let (old, new, stage) = match wanted.stage {
            Stage::Read => ("read", "write", Stage::Write),
            Stage::Write => ("write", "dry-run", Stage::DryRun),
            Stage::DryRun => ("dry-run", "execute", Stage::Execute),
            Stage::Execute => {
                return Err(Error::new(format!("{name} is at the last stage, `execute`, already"))
                    .with_help("rehearse it without --promote"));
            }
        };
        wanted.stage = stage;
        let line = Places::new(before).line("stage");
        let lines = before.split_inclusive('\n').zip(1..);
        let text: String = lines
            .map(
                |(text, at)| {
                    if Some(at) == line { text.replacen(old, new, 1) } else { text.into() }
                },
            )
            .collect();
        if project::parse(name, &text).ok() != Some(wanted) {
            return Err(Error::new(format!("cannot change the stage in {name}"))
                .with_help(format!("write it plainly, as stage = \"{old}\"")));
        }
        Ok(Self { stage, text, before: before.into() })
    }

    /// What is pinned is what was rehearsed.
    pub fn carry_out(&self, project: &Project) -> Result<(), Error> {
        if project.source(&PlanArgs::default())?.text != self.before {
            return Err(Error::new(format!(
                "{PLAN_FILE} changed during the rehearsal, so it was not promoted"
            ))
            .with_help("pin it, and try again"));
        }
        let replace = || {
            let path = project.root.join(PLAN_FILE).canonicalize()?;
            pinion_fs::replace(&path, self.text.as_bytes(), pinion_fs::Durability::PowerCut)
        };
        replace().map_err(|error| {
            Error::new(format!("cannot write {PLAN_FILE}: {error}"))
                .with_help("make its folder writable")
        })?;
        project.site().pin(&self.text)
    }
}
