//! A workflow in which anybody's issue or comment instructs an agent that holds the project's rights.

use super::{Hit, Rule};
use crate::facts::Facts;
use crate::ir::{Kind, Node};
use crate::report::Severity;
use crate::words::{has_word, one_of};

pub(crate) const RULE: Rule = Rule {
    id: "outsider-prompt",
    severity: Severity::High,
    summary: "A workflow gives an outsider's text to an agent that has write access or secrets",
    fix: "start the job only for members, or give it read-only permissions and no other secret",
    test: "an issue from an account with no access starts no agent that can write",
    check,
};

/// Anybody can cause these, and the job then has the repository's secrets.
const OPEN_EVENTS: &str = "issues issue_comment pull_request_target discussion discussion_comment";
/// Only somebody with access can do these to an issue or a pull request.
const MEMBERS_ACTS: &str = "labeled unlabeled assigned unassigned milestoned pinned";
/// These refuse a user without write access, unless the input beside them lets everybody in.
const CAREFUL_ACTIONS: [(&str, &str); 2] = [
    ("anthropics/claude-code-action", "allowed_non_write_users"),
    ("openai/codex-action", "allow-users"),
];
const OTHER_ACTIONS: [&str; 4] =
    ["claude-code-base-action", "run-gemini-cli", "gemini-cli-action", "qwen-code-action"];

fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let workflow = facts.unit.root().kid(1).kid(0);
    let Some(event) = facts.is_workflow().then(|| open_event(workflow.at("on"))).flatten() else {
        return Vec::new();
    };
    let mut hits = Vec::new();
    for job in workflow.at("jobs").kids().map(|entry| entry.kid(0)).filter(|job| !is_gated(*job, 3))
    {
        for step in job.at("steps").kids().take_while(|step| !checks_access(*step)) {
            let Some(agent) = agent(step).filter(|_| !is_for_members(step.at("if").text())) else {
                continue;
            };
            let given = || {
                [step, job.at("env"), workflow.at("env")]
                    .into_iter()
                    .flat_map(|part| part.find(Kind::Str))
            };
            // An earlier step may have put the text into a file or an output.
            let earlier = job.at("steps").find(Kind::Str).take_while(|text| text.id < step.id);
            let text = given().chain(earlier).find(|text| is_outsiders(text.text()));
            let permissions = job.pair("permissions").or(workflow.pair("permissions"));
            let writes =
                permissions.into_iter().flat_map(|all| all.find(Kind::Str)).find(|right| {
                    right.text().starts_with("write") && right.parent().text() != "id-token"
                });
            let power = writes.or_else(|| {
                given().find(|text| holds_other_secret(text.text(), permissions.is_some()))
            });
            // A careful action reads the event's text by itself.
            let text = text.or(is_opened(step).then_some(event));
            if let (Some(text), Some(power)) = (text, power) {
                let message =
                    "anybody's text reaches this agent, which has write access or secrets";
                hits.push(Hit::new(agent, message, vec![event, text, power]));
            }
        }
    }
    hits
}

fn open_event(events: Node<'_>) -> Option<Node<'_>> {
    [events].into_iter().chain(events.kids()).find(|event| {
        let types = event.kid(0).at("types");
        one_of(event.text(), OPEN_EVENTS)
            && (!types.exists() || types.texts().any(|act| !one_of(act, MEMBERS_ACTS)))
    })
}

fn is_for_members(condition: &str) -> bool {
    ["author_association", "actor ==", "login ==", "label.name ==", "fork == false", "full_name =="]
        .iter()
        .any(|test| condition.contains(test))
        || condition.contains("contains(")
            && (condition.contains(", github.actor)")
                || condition.contains(".login)") && !condition.contains("bot"))
        || has_word(condition, "authoriz* permission* member maintainer collaborator trusted")
}

fn checks_access(step: Node) -> bool {
    step.texts().any(|text| {
        ["CollaboratorPermission", "/collaborators/", "-permission@", "checkMembership"]
            .iter()
            .any(|mark| text.contains(mark))
    })
}

fn is_gated(job: Node, depth: usize) -> bool {
    let jobs = job.parent().parent();
    let gates =
        |needed: Node| is_gated(needed, depth - 1) || needed.at("steps").kids().any(checks_access);
    is_for_members(job.at("if").text())
        || depth > 0 && job.at("needs").texts().any(|name| gates(jobs.at(name)))
}

fn is_opened(step: Node) -> bool {
    CAREFUL_ACTIONS.iter().any(|(action, input)| {
        step.at("uses").text().starts_with(action) && step.at("with").at(input).text() == "*"
    })
}

/// The entry by which a step starts an agent for whoever caused the event.
fn agent(step: Node<'_>) -> Option<Node<'_>> {
    let (uses, run) = (step.at("uses"), step.at("run"));
    let starts = |line: &str| {
        let mut words = line.split([' ', '(', '|']).skip_while(|word| {
            !one_of(word, "claude codex gemini aider opencode cursor-agent copilot goose qwen")
        });
        !line.trim_start().starts_with('#')
            && words.next().is_some()
            && words.any(|word| one_of(word, "-p --print --prompt exec run --message --yolo"))
    };
    if is_opened(step) || OTHER_ACTIONS.iter().any(|action| uses.text().contains(action)) {
        return Some(uses.parent());
    }
    run.text().replace("\\\n", " ").lines().any(starts).then(|| run.parent())
}

/// Whether an expression gives what an outsider wrote, or the number by which the agent reads it.
fn is_outsiders(text: &str) -> bool {
    text.split("${{").skip(1).filter_map(|rest| rest.split("}}").next()).any(|expression| {
        expression.contains("github.event.")
            && [".body", ".title", ".number", "head.ref"]
                .iter()
                .any(|field| expression.contains(field))
            || expression.contains("github.head_ref")
    })
}

/// Every agent needs its model's key, and the job's own token can do only what its permissions say.
fn holds_other_secret(text: &str, limited: bool) -> bool {
    text.split("secrets.").skip(1).filter_map(|rest| rest.split([' ', '}']).next()).any(|name| {
        !has_word(name, "anthropic claude openai gemini google openrouter llm")
            && (name != "GITHUB_TOKEN" || !limited)
    })
}
