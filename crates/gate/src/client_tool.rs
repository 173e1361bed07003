//! Verdicts on a client's tools that amount to no call of Pinion's.

use crate::call::Call;
use crate::decide::{Decision, Gate};
use crate::path::ProjectPath;
use crate::permit::{Action, Permit};
use crate::plan::Stage;
use crate::verdict::{Reason, Refusal, Verdict};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// What Pinion knows of such a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ClientTool {
    /// It touches neither files nor the network.
    Harmless,
    /// It puts a question to the person.
    Question,
    Unknown,
}

impl Gate {
    #[doc(hidden)]
    pub fn decide_client_tool(&self, name: &str, tool: ClientTool) -> Decision {
        match tool {
            ClientTool::Harmless => permit("a tool without side effects"),
            ClientTool::Question => permit("a question to the person"),
            ClientTool::Unknown if self.plan().client.names(name) => permit("client.tools"),
            ClientTool::Unknown => {
                Decision::Refuse(Refusal::new(Reason::UnknownTool, "client.tools"))
            }
        }
    }

    /// For a hook or an MCP server that the repository names. A server may run as long as the job.
    #[doc(hidden)]
    pub fn decide_repository_program(
        &self,
        script: &str,
        cwd: ProjectPath,
        is_server: bool,
    ) -> Decision {
        const RULE: &str = "client.trust_repository";
        let plan = self.plan();
        if !plan.client.trust_repository {
            return Decision::Refuse(Refusal::new(Reason::NotInPlan, RULE));
        }
        if plan.stage != Stage::Execute {
            return Decision::Refuse(Refusal::new(Reason::Stage, "stage"));
        }
        let mut permit = self.persons_command(script.into(), cwd, Vec::new());
        if let (Action::Run(command), false) = (&mut permit.action, is_server) {
            command.timeout = Duration::from_secs(plan.limits.command_seconds.get());
        }
        Decision::Permit(Permit { rule: RULE.into(), ..permit })
    }

    /// For a call on one of the client's own notes or saved outputs. `None` if the plan governs the
    /// path after all.
    #[doc(hidden)]
    pub fn decide_clients_file(&self, call: &Call) -> Option<Decision> {
        (self.decide(call).reason() == Reason::OutsideProject)
            .then(|| permit("the client's own files"))
    }
}

pub(crate) fn permit(rule: &str) -> Decision {
    let (verdict, reason) = (Verdict::Allow, Reason::InPlan);
    Decision::Permit(Permit { verdict, reason, rule: rule.into(), action: Action::ClientTool })
}
