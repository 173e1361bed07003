//! Settings that let an agent do anything without asking.

use super::{Hit, Rule};
use crate::facts::Facts;
use crate::facts::process::is_interpreter;
use crate::ir::{Kind, Node};
use crate::report::Severity;
use crate::words::one_of;

pub(crate) const RULE: Rule = Rule {
    id: "permissions-off",
    severity: Severity::High,
    summary: "An agent's settings switch its questions or its sandbox off, or allow any command",
    fix: "allow exact commands, and leave the questions and the sandbox on",
    test: "with these settings, a command outside the list waits for a person",
    check,
};

const FLAGS: [&str; 7] = [
    "--dangerously-skip-permissions",
    "--dangerously-bypass-approvals-and-sandbox",
    "--permission-mode bypassPermissions",
    "--approval-mode yolo",
    "--approval-mode=yolo",
    "--yolo",
    "--allow-all-tools",
];

fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let off = facts.entries().filter(|entry| switches_off(*entry));
    let off = off.map(|entry| Hit::new(entry, "this lets the agent act without asking", vec![]));
    let lists = facts.entries().filter(|entry| {
        entry.text() == "allow" && entry.is_under("permissions")
            || entry.text() == "allowed" && entry.is_under("tools")
            || entry.text() == "allowedTools"
    });
    let wide =
        lists.flat_map(|list| list.find(Kind::Str)).filter(|rule| allows_any_command(rule.text()));
    off.chain(
        wide.map(|rule| Hit::new(rule, "this allows any command, or any program's text", vec![])),
    )
    .collect()
}

fn switches_off(entry: Node) -> bool {
    let value = entry.kid(0);
    match (entry.text(), value.text()) {
        ("defaultMode" | "claudeCode.initialPermissionMode", "bypassPermissions")
        | ("sandbox_mode" | "sandbox", "danger-full-access")
        | ("approvalMode" | "defaultApprovalMode", "yolo")
        | ("yes-always" | "chat.tools.autoApprove" | "chat.tools.global.autoApprove", "true")
        | ("enableAllProjectMcpServers", "true")
        | ("permission", "allow") => true,
        ("bash" | "*", "allow") => {
            let table = entry.parent().parent();
            table.text() == "permission" || table.text() == "bash" && entry.is_under("permission")
        }
        ("trust", "true") => entry.is_under("mcpservers"),
        ("alwaysAllow" | "autoApprove", _) => value.texts().any(|tool| tool == "*"),
        ("run" | "claude_args" | "codex-args" | "command", line) => {
            let mut lines = line.lines().filter(|line| !line.trim_start().starts_with('#'));
            lines.any(|line| FLAGS.iter().any(|flag| line.contains(flag)))
        }
        _ => false,
    }
}

/// `Bash`, `Bash(*)`, or a prefix such as `Bash(python:*)` after which any program may follow.
fn allows_any_command(rule: &str) -> bool {
    let (tool, pattern) = rule.trim_end_matches(')').split_once('(').unwrap_or((rule, "*"));
    let prefix = pattern.strip_suffix('*').map(|prefix| prefix.trim_end_matches([':', ' ']));
    let runs_anything = |prefix: &str| {
        let program = prefix.trim_end_matches(" -c").trim_end_matches(" -e");
        program.is_empty() || is_interpreter(program) || one_of(program, "sudo env eval xargs")
    };
    one_of(tool, "* Bash Shell run_shell_command ShellTool") && prefix.is_some_and(runs_anything)
}
