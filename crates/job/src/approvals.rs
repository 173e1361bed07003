//! From a logged call to the entry that would let its command run.

pub mod answer;
pub mod hosts;
pub mod replace;
pub mod save;
mod toml_text;

use crate::history::Step;
use pinion_error::Error;
use pinion_gate::plan::{ShellCommand, Stage, Unlisted};
use pinion_gate::secrets::MASK;
use pinion_gate::{Action, Call, Command, Decision, Gate, Host, Plan, ProjectPath, Reason};
use pinion_store::log::MAX_TEXT;
use std::path::Path;

/// The call's command, exactly, as an entry of a plan.
pub fn entry(step: &Step, root: &Path, hosts: &[Host]) -> Result<ShellCommand, Error> {
    let refuse = |cause: &str, help: &str| {
        Error::new(format!("call {} {cause}", step.number)).with_help(help)
    };
    let by_hand = "write the command in the plan yourself, then run `pinion pin`";
    let line = step.command().ok_or_else(|| {
        refuse("is not a command", "only commands can be approved; for the rest, edit the plan")
    })?;
    let folder = step.call["args"]["cwd"].as_str().unwrap_or_default();
    if line.contains(MASK) || folder.contains(MASK) {
        return Err(refuse(
            "holds a secret, which the log masks, so its exact text is not known",
            "keep the secret in a variable, and name that in `secrets` of a [[shell.command]]",
        ));
    }
    if line.len() > MAX_TEXT {
        let cause = "is so long that the log cut it, so its exact text is not known";
        return Err(refuse(cause, "put it in a script, and approve running that"));
    }
    let (command, _) = judge(&Plan::default(), root, line, folder).map_err(|rule| {
        refuse(&format!("cannot run under any plan ({rule})"), "see `pinion log --blocked`")
    })?;
    let cwd = (!command.cwd.is_root()).then(|| spell(&command.cwd).try_into()).transpose();
    let mut hosts = hosts.to_vec();
    hosts.sort();
    hosts.dedup();
    let run = line.to_owned().try_into().map_err(|_| refuse("is empty", by_hand))?;
    let cwd = cwd.map_err(|_| refuse("runs in a folder that a plan cannot name", "rename it"))?;
    Ok(ShellCommand {
        run,
        cwd,
        hosts,
        secrets: Vec::new(),
        unchanged: None,
        dry_run: false,
        input: false,
    })
}

/// What `plan` lacks for `wanted` to run with its hosts; `None` if nothing.
pub fn missing(
    plan: &Plan,
    root: &Path,
    wanted: &ShellCommand,
) -> Result<Option<ShellCommand>, Error> {
    let Some(command) = listed(plan, root, wanted) else { return Ok(Some(wanted.clone())) };
    // The first entry that matches wins, so more hosts have to go into that very one.
    let mut entries = plan.shell.command.iter();
    let entry = entries.find(|entry| *entry.run == command.script && entry.folder() == command.cwd);
    let mut more = wanted.clone();
    if let Some(entry) = entry {
        (more.run, more.cwd) = (entry.run.clone(), entry.cwd.clone());
        more.hosts.retain(|host| !entry.hosts.contains(host));
    }
    if more.hosts.is_empty() {
        return Ok(None);
    }
    if entry.is_some_and(|entry| !entry.secrets.is_empty()) {
        return Err(Error::new("this command gets secrets, which it could send to a new host")
            .with_help("add the host to its [[shell.command]] yourself, then run `pinion pin`"));
    }
    Ok(Some(more))
}

/// What would run for `wanted`, if the plan lists it.
pub fn listed(plan: &Plan, root: &Path, wanted: &ShellCommand) -> Option<Command> {
    let (command, reason) = judge(plan, root, &wanted.run, &spell(&wanted.folder())).ok()?;
    (reason == Reason::InPlan).then_some(command)
}

/// Asks the gate itself, with only the plan's lists in the way, so that no second matcher exists.
fn judge(plan: &Plan, root: &Path, line: &str, folder: &str) -> Result<(Command, Reason), String> {
    let mut plan = plan.clone();
    (plan.stage, plan.shell.unlisted) = (Stage::Execute, Unlisted::Contain);
    let call = Call::shell_in(line, (!folder.is_empty()).then(|| folder.into()));
    match Gate::new(plan, root).decide(&call) {
        Decision::Permit(permit) => match permit.action() {
            Action::Run(command) => Ok((command.clone(), permit.reason())),
            _ => Err(permit.rule().into()),
        },
        Decision::Refuse(refusal) => Err(format!("{}: {}", refusal.reason(), refusal.rule())),
        decision => Err(decision.reason().to_string()),
    }
}

/// Bare, a folder named `~` would be read as the home.
fn spell(folder: &ProjectPath) -> String {
    let text = String::from_utf8_lossy(folder.as_bytes());
    if text.starts_with('~') { format!("./{text}") } else { text.into() }
}
