//! The plan, the variables and the calls as they leave: without this machine's paths or secrets.

use crate::wire::HOME;
use pinion_gate::plan::{CommandLine, Network, ShellCommand};
use pinion_gate::{Call, Plan, ProjectPath, Tool};
use pinion_job::Caller;
use pinion_store::Site;
use std::path::PathBuf;

/// This machine's folders, and where the runner has the project.
pub(crate) struct Places {
    root: PathBuf,
    home: PathBuf,
    theirs: String,
}

impl Places {
    pub fn new(site: &Site, theirs: &str) -> Self {
        Self {
            root: site.root.clone(),
            home: site.home.components().collect(),
            theirs: theirs.into(),
        }
    }

    pub fn theirs(&self) -> &str {
        &self.theirs
    }

    fn text(&self, text: &str) -> String {
        let (root, home) = (self.root.to_string_lossy(), self.home.to_string_lossy());
        swap(text, &[(&root, &self.theirs), (&home, HOME)])
    }

    /// Output in which the project's paths are those of this machine, so that calls can use them.
    pub fn incoming(&self, text: &str) -> String {
        swap(text, &[(&self.theirs, &self.root.to_string_lossy())])
    }

    pub fn call(&self, call: &Call) -> Call {
        let relative = |path: &mut String| {
            let inside = ProjectPath::root().resolve(&self.root, path.as_bytes());
            // `./` keeps a folder named `~` from being read as the home.
            *path = format!("./{}", String::from_utf8_lossy(inside.unwrap_or_default().as_bytes()));
        };
        let mut tool = call.0.clone();
        match &mut tool {
            Tool::ReadFile { path, .. }
            | Tool::ListDir { path }
            | Tool::WriteFile { path, .. }
            | Tool::EditFile { path, .. }
            | Tool::DeleteFile { path } => relative(path),
            Tool::Search { path, .. } => path.iter_mut().for_each(relative),
            Tool::RunShell { command, cwd, .. } => {
                *command = self.text(command);
                cwd.iter_mut().for_each(relative);
            }
            Tool::ReadProcess { .. } | Tool::StopProcess { .. } | Tool::FetchUrl { .. } => {}
        }
        Call(tool)
    }

    /// What the runner needs in order to gate the calls again. The rest describes this machine.
    pub fn plan(&self, own: &Plan) -> Plan {
        let mut plan = Plan::default();
        (plan.stage, plan.fetch, plan.limits) = (own.stage, own.fetch.clone(), own.limits.clone());
        plan.files.write.clone_from(&own.files.write);
        plan.files.hide.clone_from(&own.files.hide);
        plan.files.delete = own.files.delete;
        let (reach, publish) = (own.network.reach.clone(), own.network.publish.clone());
        plan.network =
            Network { hosts: own.network.hosts.clone(), reach, publish, ..Network::default() };
        plan.network.registry.clone_from(&own.network.registry);
        plan.network.registry.iter_mut().for_each(|registry| registry.token_env = None);
        plan.shell = own.shell.clone();
        plan.shell.command.retain(|command| command.secrets.is_empty());
        let runs = plan.shell.command.iter_mut().map(|command| &mut command.run);
        for line in plan.shell.allow.iter_mut().chain(runs) {
            *line = CommandLine::try_from(self.text(line)).unwrap_or_else(|_| line.clone());
        }
        plan
    }

    /// The commands that `now` lists and `before` did not.
    pub fn approved(&self, before: &Plan, now: &Plan) -> Vec<ShellCommand> {
        let (before, now) = (self.plan(before).shell, self.plan(now).shell);
        let plain = now.allow.into_iter().skip(before.allow.len()).map(|run| ShellCommand {
            run,
            cwd: None,
            hosts: Vec::new(),
            secrets: Vec::new(),
            unchanged: None,
            dry_run: false,
            input: false,
        });
        plain.chain(now.command.into_iter().skip(before.command.len())).collect()
    }

    /// The variables that `shell.env` lists. The runner has its own PATH, home and locale.
    pub fn env(&self, plan: &Plan) -> Vec<(String, String)> {
        let listed = |name: &String| {
            !matches!(&**name, "PATH" | "HOME") && plan.shell.env.iter().any(|it| **it == **name)
        };
        let all = Caller::of_this_process(plan).env.into_iter();
        all.map(|(name, value)| {
            (name.to_string_lossy().into(), self.text(&value.to_string_lossy()))
        })
        .filter(|(name, _)| listed(name))
        .collect()
    }
}

/// Replaces each folder where it starts a path, and is not merely the start of a longer name.
fn swap(text: &str, folders: &[(&str, &str)]) -> String {
    let in_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-');
    let (mut done, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(at) = rest.find('/') {
        done.push_str(&rest[..at]);
        rest = &rest[at..];
        // A short option may be glued on, as in `-I/home/me/include`.
        let word = &done[done.trim_end_matches(in_name).len()..];
        let starts = (word.is_empty() && !done.ends_with(['.', '~'])) || word.starts_with('-');
        let found =
            folders.iter().filter(|(from, _)| starts && from.len() > 1).find_map(|(from, to)| {
                let after = rest.strip_prefix(from)?;
                (!after.strip_prefix('.').unwrap_or(after).starts_with(in_name))
                    .then_some((*to, after))
            });
        let (to, after) = found.unwrap_or(("/", &rest[1..]));
        done.push_str(to);
        rest = after;
    }
    done + rest
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_whole_folders_are_replaced() {
        let swap = |text| super::swap(text, &[("/app/web", "/R"), ("/app", "/H"), ("/", "/X")]);
        assert_eq!(swap("cd /app/web && cc -I/app/x '/app/web/é'"), "cd /R && cc -I/H/x '/R/é'");
        let others = "src/app ./app /apple /app.js /usr/app /";
        assert_eq!(swap(others), others);
    }
}
