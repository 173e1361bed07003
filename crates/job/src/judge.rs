//! Verdicts on tool uses that an agent's client carries out by itself. Nothing here acts.

use crate::log::{self, Log};
use crate::tools::{Files, Problem};
use crate::{Answer, Supervisor};
use pinion_gate::{Access, Action, Call, Decision, Gate, Permit, Reason, Refusal, Verdict};
use serde_json::{Value, json};

/// One use of a client's tool, as the calls that it amounts to. All of them pass, or none.
pub struct ClientUse<'a> {
    /// The client's own name for the tool.
    pub tool: &'a str,
    pub calls: &'a [Call],
    /// The client will present this use again, and a yes is logged then.
    pub repeats: bool,
}

impl ClientUse<'_> {
    /// Gates and logs the calls. `vet` checks the conditions of each permit.
    pub fn judge(
        &self,
        gate: &Gate,
        log: &Log,
        mut vet: impl FnMut(&Permit) -> Result<(), Refusal>,
    ) -> Answer {
        let mut permits = Vec::new();
        for call in self.calls {
            let permit = match gate.decide(call) {
                Decision::Permit(permit) => vet(&permit).map(|()| permit),
                Decision::Refuse(refusal) => Err(refusal),
                _ => Err(Refusal::new(Reason::NotInPlan, "shell.unlisted: a hook cannot wait")),
            };
            match permit {
                Ok(permit) => permits.push((call, permit)),
                Err(refusal) => return log_verdict(log, self.fields(call), Err(&refusal)),
            }
        }
        let mut answer = Answer::ok();
        for (call, permit) in permits.iter().filter(|_| !self.repeats) {
            answer = log_verdict(log, self.fields(call), Ok(permit.rule()));
            if answer.call == 0 {
                break;
            }
        }
        answer
    }

    fn fields(&self, call: &Call) -> Value {
        let mut fields = json!(call);
        fields["client_tool"] = self.tool.into();
        fields
    }
}

/// Logs the object `fields` as a call, with the rule that allowed it or with its refusal.
pub fn log_verdict(log: &Log, mut fields: Value, verdict: Result<&str, &Refusal>) -> Answer {
    let (answer, verdict, reason, rule) = match verdict {
        Ok(rule) => (Answer::ok(), Verdict::Allow, Reason::InPlan, rule),
        Err(no) => (Answer::blocked(no.reason()), Verdict::Block, no.reason(), no.rule()),
    };
    fields["verdict"] = json!(verdict);
    fields["reason"] = json!(reason);
    fields["rule"] = rule.into();
    fields["host"] = log::host_name().into();
    match log.append_call(fields) {
        Ok(call) => Answer { call, ..answer },
        Err(error) => Answer::error("log", format!("The call did not run: {error}")),
    }
}

impl Supervisor {
    /// For a client that works on the job's view with file tools of its own.
    pub fn judge(&self, tool_use: &ClientUse<'_>) -> Answer {
        let judged = self.with_files(|files| {
            Ok(tool_use.judge(files.gate, self.log(), |permit| {
                vet(files, permit).map_err(|problem| match problem {
                    Problem::Refused(refusal) => refusal,
                    Problem::Failed(_, why) => Refusal::new(Reason::BadCall, why),
                })
            }))
        });
        judged.unwrap_or_else(|problem| match problem {
            Problem::Refused(refusal) => Answer::blocked(refusal.reason()),
            Problem::Failed(reason, message) => Answer::error(reason, message),
        })
    }
}

fn vet(files: &Files<'_>, permit: &Permit) -> Result<(), Problem> {
    match permit.action() {
        Action::Read { path, .. } => files.workspace.note_read(&files.follow(path, Access::Read)?),
        Action::List { path } => drop(files.follow(path, Access::List)?),
        Action::Search { path, .. } => drop(files.follow(path, Access::Read)?),
        Action::Write { path, .. } => {
            files.workspace.note_overwrite(&files.follow(path, Access::Write)?);
        }
        Action::Edit { path, .. } => drop(files.follow(path, Access::Write)?),
        Action::Delete { path, only_if_new } => {
            let folder = files.resolve(&path.parent().unwrap_or_default())?;
            let path = folder.join(path.name()).unwrap_or_default();
            files.gate.check_path(&path, Access::Write)?;
            if *only_if_new && files.workspace.base(&path).map_err(crate::Error::from)?.existed {
                return Err(Refusal::new(Reason::Delete, "files.delete").into());
            }
        }
        // The client's proxy checks the address.
        Action::Fetch { .. } => {}
        Action::Run(_) | Action::ReadProcess(_) | Action::StopProcess(_) => {
            return Err(Refusal::new(Reason::BadCall, "only the job runs commands").into());
        }
    }
    Ok(())
}
