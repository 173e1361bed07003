//! What the agent is told about its plan.

use pinion_gate::Plan;
use pinion_gate::plan::{Stage, Unlisted};
use serde_json::json;

pub fn briefing(plan: &Plan) -> String {
    let commands = plan.stage >= Stage::DryRun;
    let mut lines = vec![
        "Your edits go to a private copy of the project, which a person will review and apply.".to_owned(),
        "A blocked call is the person's decision: do not work around it. Go on without it, and say at the end what you needed.".into(),
    ];
    lines.extend(plan.task.iter().map(|task| format!("The task: {}", json!(task))));
    lines.push(match plan.stage {
        Stage::Read => "You may read the project's files, and change none.".into(),
        _ => format!(
            "File tools read the project, /tmp and installed libraries, and write only in /tmp and in {}. Deleting the project's files is {}.",
            json!(plan.files.write),
            if plan.files.delete { "allowed there" } else { "not expected" }
        ),
    });
    lines.push(match plan.shell.unlisted {
        _ if !commands => "No shell command may run.",
        Unlisted::Block => "Only the listed commands run, exactly as written. You may join them with && or ;, and add 2>&1 or a final | head or | tail.",
        Unlisted::Ask => "Listed commands run, exactly as written. Any other waits for the person's approval.",
        Unlisted::DryRun => "Listed commands run, exactly as written. Any other runs too, but its changes are dropped.",
        Unlisted::Contain => "Any shell command may run, in a sandbox without secrets, and with no network but what is named here.",
    }.into());
    if commands {
        if plan.stage == Stage::DryRun {
            lines.push("Every command's changes are dropped.".into());
        }
        if plan.stage == Stage::Execute && !plan.network.hosts.is_empty() {
            lines.push(format!("Commands can reach {}.", json!(plan.network.hosts)));
        }
        if plan.stage == Stage::Execute {
            let network = &plan.network;
            lines.extend(
                network
                    .registry
                    .iter()
                    .map(|entry| format!("Commands can install {} packages.", json!(entry.kind))),
            );
            lines.extend(network.credential.iter().map(|entry| {
                format!(
                    "${} works in a header of these requests to {}: {}",
                    &*entry.env,
                    entry.host,
                    json!(entry.allow)
                )
            }));
        }
        lines.extend(plan.shell.allow.iter().map(|line| format!("Listed: {}", json!(line))));
        for entry in &plan.shell.command {
            let folder = entry.cwd.as_ref().map(|cwd| format!(", in the folder {}", json!(cwd)));
            let hosts = (!entry.hosts.is_empty())
                .then(|| format!(", with access to {}", json!(entry.hosts)));
            let input = entry.input.then(|| ", and you may type into it".to_owned());
            let terms: String = folder.into_iter().chain(hosts).chain(input).collect();
            lines.push(format!("Listed, to run by itself{terms}: {}", json!(entry.run)));
        }
        if plan.shell.unlisted != Unlisted::Contain {
            lines.push("A command is listed for the project's root, unless a folder is named. What you type into a running command does not reach it.".into());
        }
        lines.push(format!(
            "A command may take {} seconds. What it starts with & runs on; stop that with pkill, as a PID that your tools report is not its own.",
            plan.limits.command_seconds.get()
        ));
    }
    lines.push(match &plan.fetch.hosts[..] {
        [] => "No web page may be fetched.".into(),
        hosts => format!("Web pages may be fetched only from {}.", json!(hosts)),
    });
    lines.push(match &plan.client.tools[..] {
        [] => "Web search and MCP tools are blocked.".into(),
        tools => format!("Web search and MCP tools are blocked, except {}.", json!(tools)),
    });
    format!("# This session runs under Pinion\n\n- {}\n", lines.join("\n- "))
}
