//! What a plan lacks on this machine.

use crate::Project;
use crate::needs::{NeedSource, Needs};
use crate::policy::{is_shown, spell};
use pinion_gate::Plan;
use pinion_gate::plan::quoted;
use pinion_gate::text::escape_line;
use std::path::PathBuf;

/// An entry that `init` would write today.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lack {
    /// `files.outside`, `files.cache` or `shell.env`.
    pub key: &'static str,
    pub value: String,
    pub(crate) why: NeedSource,
    pub(crate) path: Option<PathBuf>,
}

impl Lack {
    /// Safe to print, as is [`cure`](Self::cure).
    pub fn why(&self) -> String {
        self.why.to_string()
    }

    pub fn cure(&self) -> String {
        format!("add {} to {}", escape_line(&quoted(&self.value)), self.key)
    }
}

pub(crate) fn among_needs(project: &Project, plan: &Plan, needs: &Needs) -> Vec<Lack> {
    let mut lacks = Vec::new();
    for (key, paths) in [("files.outside", &needs.outside), ("files.cache", &needs.cache)] {
        for (path, why) in paths.iter().filter(|(path, _)| !is_shown(project, plan, path)) {
            let lack = |value| Lack { key, value, why: why.clone(), path: Some(path.clone()) };
            lacks.extend(spell(project, path).map(lack));
        }
    }
    for (name, why) in &needs.env {
        if !plan.shell.env.iter().any(|listed| **listed == **name) {
            lacks.push(Lack {
                key: "shell.env",
                value: name.clone(),
                why: why.clone(),
                path: None,
            });
        }
    }
    lacks
}
