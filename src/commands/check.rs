//! `pinion check`

use crate::exit::{NO, Outcome, YES};
use crate::lines::Lines;
use crate::project::{self, PlanArgs, Project};
use crate::{command_line, plan_report, print, secret_files};
use pinion_gate::text::escape_line;
use pinion_gate::{Decision, Gate, Reason, Tool, Verdict};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pinion check\n  pinion check -- pytest -q\n  \
    pinion check --calls calls.jsonl\n\n\
    Exits 0 if all would run or the plan is clean, 1 if not, and 2 if it cannot tell.")]
pub struct Args {
    #[command(flatten)]
    plan: PlanArgs,
    /// Judge each call in FILE, one JSON object a line; `-` is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "command")]
    calls: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The command to judge: one shell line, or a program and its arguments
    #[arg(last = true, value_name = "CMD")]
    command: Vec<String>,
}

pub fn run(args: Args) -> Outcome {
    let project = Project::find(&args.plan)?;
    match &args.calls {
        Some(file) => calls(&project.plan(&args.plan)?.gate, file),
        None if args.command.is_empty() => lint(&project, &args),
        None => command(&project, &args),
    }
}

fn code(verdict: Verdict) -> u8 {
    if matches!(verdict, Verdict::Allow | Verdict::Contain | Verdict::DryRun) { YES } else { NO }
}

fn answer(decision: &Decision) -> Value {
    json!({ "verdict": decision.verdict(), "reason": decision.reason() })
}

fn command(project: &Project, args: &Args) -> Outcome {
    let gate = project.plan(&args.plan)?.gate;
    let decision = gate.decide(&command_line::call(&args.command, &project.cwd)?);
    let (verdict, reason) = (decision.verdict(), decision.reason());
    if args.json {
        print::json(&answer(&decision));
        return Ok(code(verdict));
    }
    let rule = match &decision {
        Decision::Permit(permit) => permit.rule(),
        Decision::Refuse(refusal) => refusal.rule(),
        _ => "shell.unlisted",
    };
    let style = if code(verdict) == YES { print::BOLD } else { print::RED.bold() };
    print::out(format_args!("{}: {reason} ({})", print::paint(style, verdict), escape_line(rule)));
    let line = command_line::line(&args.command);
    if let Some(twin) = other_case(&gate, &line).filter(|_| reason == Reason::NotInPlan) {
        print::note(format_args!("help: {twin}"));
    } else if verdict == Verdict::Block && reason == Reason::NotInPlan {
        let quoted = escape_line(&pinion_gate::plan::quoted(&line));
        print::note(match project.cwd.is_root() {
            true => format!("help: to allow it, add {quoted} to shell.allow, then pin the plan"),
            false => format!(
                "help: shell.allow holds for the root only; to allow it here, add a \
                 [[shell.command]] with run = {quoted} and cwd = \"{}\"",
                project.cwd
            ),
        });
    }
    Ok(code(verdict))
}

fn calls(gate: &Gate, file: &Path) -> Outcome {
    let mut worst = YES;
    for line in Lines::open(file)? {
        let line = line?;
        let request = line.request();
        let decision = match request.call {
            Ok(call) => {
                let decision = gate.decide(&call);
                if let Tool::RunShell { command, .. } = &call.0
                    && decision.reason() == Reason::NotInPlan
                    && let Some(twin) = other_case(gate, command)
                {
                    print::warning(format!("line {}: {twin}", line.number));
                }
                decision
            }
            Err(refusal) => {
                print::warning(format!("line {}: {}", line.number, brief(refusal.rule())));
                Decision::Refuse(refusal)
            }
        };
        let mut answer = answer(&decision);
        if let Some(id) = request.id {
            answer["id"] = id;
        }
        print::json(&answer);
        worst = worst.max(code(decision.verdict()));
    }
    Ok(worst)
}

/// Names a listed command that differs from `line` only in letter case.
fn other_case(gate: &Gate, line: &str) -> Option<String> {
    let shell = &gate.plan().shell;
    let mut listed = shell.allow.iter().chain(shell.command.iter().map(|entry| &entry.run));
    let twin = listed.find(|listed| listed.eq_ignore_ascii_case(line) && &***listed != line)?;
    Some(format!("letter case matters: the plan lists `{}`", brief(twin)))
}

fn brief(text: &str) -> String {
    escape_line(&text[..text.floor_char_boundary(200)])
}

/// Needs no pin: this is how a person reads a plan before giving one.
fn lint(project: &Project, args: &Args) -> Outcome {
    let source = project.source(&args.plan)?;
    let parsed = project::parse(&source.name, &source.text)?;
    let findings = pinion_gate::lint::lint(&parsed, &source.text);
    plan_report::warn_of_idle_guards(&parsed, &project.root);
    // Advice, and no finding: a plan may be narrow on purpose.
    let lacks = pinion_detect::lacks(&project.into(), &parsed);
    let secrets = secret_files::Report::of(project, &parsed)?;
    let pinned = project.site().pinned().is_ok_and(|pin| pin.as_ref() == Some(&source.text));
    if args.json {
        print::json(&json!({
            "plan": source.name, "pinned": pinned, "findings": findings,
            "lacks": plan_report::lacks_json(&lacks),
            "hidden": secrets.hidden, "redacted": secrets.redacted
        }));
    } else {
        secrets.print();
        plan_report::findings(&source.name, &findings).iter().for_each(print::out);
        plan_report::lacks(&lacks).iter().for_each(print::out);
        let count = match findings.len() {
            0 => "no findings".into(),
            1 => "1 finding".into(),
            many => format!("{many} findings"),
        };
        print::out(format_args!("{} is valid, with {count}.", escape_line(&source.name)));
        if !pinned && args.plan.plan.is_none() {
            print::out("It is not pinned as it stands: run `pinion pin` before the next job.");
        }
    }
    Ok(if findings.is_empty() { YES } else { NO })
}
