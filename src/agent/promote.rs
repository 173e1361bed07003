//! `canary --promote`: the same plan, one stage higher.

use crate::failure::Failure;
use crate::project::{self, PlanArgs, Project};
use pinion_gate::PLAN_FILE;
use pinion_gate::plan::{Places, Stage};

pub struct Promotion {
    pub stage: Stage,
    /// The plan's text with only that word changed.
    pub text: String,
    before: String,
}

impl Promotion {
    pub fn new(name: &str, before: &str) -> Result<Self, Failure> {
        let mut wanted = project::parse(name, before)?;
        let (old, new, stage) = match wanted.stage {
            Stage::Read => ("read", "write", Stage::Write),
            Stage::Write => ("write", "dry-run", Stage::DryRun),
            Stage::DryRun => ("dry-run", "execute", Stage::Execute),
            Stage::Execute => {
                return Err(Failure::new(format!(
                    "{name} is at the last stage, `execute`, already\nhelp: rehearse it without --promote"
                )));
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
            return Err(Failure::new(format!(
                "cannot change the stage in {name}\nhelp: write it plainly, as stage = \"{old}\""
            )));
        }
        Ok(Self { stage, text, before: before.into() })
    }

    /// What is pinned is what was rehearsed.
    pub fn carry_out(&self, project: &Project) -> Result<(), Failure> {
        if project.source(&PlanArgs::default())?.text != self.before {
            return Err(Failure::new(format!(
                "{PLAN_FILE} changed during the rehearsal, so it was not promoted\nhelp: pin it, and try again"
            )));
        }
        let replace = || {
            let path = project.root.join(PLAN_FILE).canonicalize()?;
            let draft = path.with_extension(format!("{}.new", std::process::id()));
            let mut file = std::fs::File::create_new(&draft)?;
            std::io::Write::write_all(&mut file, self.text.as_bytes())
                .and_then(|()| file.set_permissions(path.metadata()?.permissions()))
                .and_then(|()| std::fs::rename(&draft, &path))
                .inspect_err(|_| drop(std::fs::remove_file(&draft)))
        };
        replace().map_err(|error| {
            Failure::new(format!(
                "cannot write {PLAN_FILE}: {error}\nhelp: make its folder writable"
            ))
        })?;
        Ok(project.site().pin(&self.text)?)
    }
}
