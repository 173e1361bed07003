//! Adding to a command's answer what the job lacks of this machine's tools.

use super::LocalBackend;
use pinion_detect::{Adviser, Outcome, Project, Variables};
use pinion_fs::locked;
use pinion_gate::Command;
use pinion_job::Caller;
use pinion_store::{Answer, Site};
use std::ffi::OsString;

impl LocalBackend {
    /// The caller's variables that the plan has come to list since it joined, and those that lead
    /// tools to the plan's caches.
    pub(super) fn add_tool_variables(&self, caller: &Caller, env: &mut Vec<(OsString, OsString)>) {
        let gate = self.state.gate();
        let is_listed = |name: &OsString| gate.plan().shell.env.iter().any(|it| *name == **it);
        let listed = caller.unlisted.iter().filter(|(name, _)| is_listed(name)).cloned();
        let assigned = pinion_detect::assigned_variables(gate.plan(), &self.record().site().home);
        for (name, value) in listed.chain(assigned) {
            if env.iter().all(|(set, _)| *set != name) {
                env.push((name, value));
            }
        }
    }

    pub(super) fn advise(&self, command: &Command, caller: &Caller, mut answer: Answer) -> Answer {
        // A runner's paths are nothing to its clients.
        let Some(code) = answer.exit_code.filter(|_| self.record().entrance() != "runner") else {
            return answer;
        };
        let streams = [&answer.stdout, &answer.stderr].into_iter().flatten().filter(|_| code != 0);
        let output = streams.map(String::as_str).collect::<Vec<_>>().join("\n");
        let outcome = Outcome { line: &command.script, output: &output, failed: code != 0 };
        let path = caller.env.iter().find(|(name, _)| name == "PATH").map(|(_, path)| &**path);
        let variables = || Variables::new(caller.env.iter().chain(&caller.unlisted).cloned());
        let mut adviser = locked(&self.adviser);
        let adviser = adviser.get_or_insert_with(|| {
            let Site { root, home, state } = self.record().site().clone();
            Adviser::new(Project::new(root, Default::default(), home, state))
        });
        let (gate, job) = (self.state.gate(), self.record().name());
        let notes = adviser.notes(gate.plan(), job, path.unwrap_or_default(), variables, &outcome);
        if !notes.is_empty() {
            answer.notes.get_or_insert_default().extend(notes);
        }
        answer
    }
}
