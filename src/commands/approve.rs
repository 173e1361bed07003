//! `pinion approve`

mod hosts;
mod refuse;

use crate::exit::{NO, Outcome, YES};
use crate::jobs::{self, PickArgs};
use crate::plan_report;
use crate::print::{self, BOLD, YELLOW, paint};
use crate::project::{self, PlanArgs, Project};
use pinion_error::Error;
use pinion_gate::Host;
use pinion_gate::plan::ShellCommand;
use pinion_gate::text::escape_line;
use pinion_job::StoredJob;
use pinion_job::approvals::answer::CommandApproval;
use pinion_job::approvals::{self, save::Draft};
use pinion_job::history::{History, Progress, Step};
use pinion_job::overview::{self, State};
use pinion_store::Record;
use pinion_store::log::Head;
use serde_json::json;
use std::io::{IsTerminal, Write, stderr, stdin};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").args(["call", "used", "hosts"]).multiple(true), after_help = "Examples:
  pinion approve
  pinion approve 7 --job fix --host registry.example.com --save
  pinion approve --host docs.example.com
  pinion approve 7 --refuse
  pinion approve --used --save")]
pub struct Args {
    /// The call's number in the log; without it, waiting calls and wanted hosts are listed
    #[arg(value_parser = parse_call)]
    call: Option<u64>,
    #[command(flatten)]
    pick: PickArgs,
    /// Let the command connect to this host, or without a call the whole job; may be repeated
    #[arg(long = "host", value_name = "HOST", conflicts_with = "used")]
    hosts: Vec<Host>,
    /// Also add it to the plan's file, and pin that again
    #[arg(long, requires = "what")]
    save: bool,
    /// Show the plan with every command that the job ran listed, and all others blocked
    #[arg(long, conflicts_with = "call")]
    used: bool,
    /// Say no to a call that waits, or to the hosts, at once
    #[arg(long, requires = "what", conflicts_with_all = ["save", "used"])]
    refuse: bool,
    /// Do not ask, even on a terminal
    #[arg(long, short)]
    yes: bool,
    /// Print JSON; what a person is to read goes to standard error
    #[arg(long)]
    json: bool,
}

fn parse_call(text: &str) -> Result<u64, &'static str> {
    text.parse().map_err(|_| "write a call's number, like 7; a host takes --host, and a job --job")
}

pub fn run(args: Args) -> Outcome {
    let project = args.pick.project()?;
    let plan = PlanArgs { plan: args.pick.plan.clone() };
    match args.call {
        _ if args.refuse => args.refuse(&project),
        Some(number) => args.approve(&project, &plan, number),
        None if args.used => args.make_strict(&project, &plan),
        None if !args.hosts.is_empty() => args.open_hosts(&project, &plan),
        None => args.list(&project),
    }
}

impl Args {
    fn approve(&self, project: &Project, plan: &PlanArgs, number: u64) -> Outcome {
        let has_it = |job: &Record| {
            (self.save || !job.is_applied())
                && Head::of(job.dir()).is_ok_and(|head| head.calls >= number)
        };
        let unknown = || {
            Error::new(format!("there is no call {number}"))
                .with_help("`pinion log` numbers the calls")
        };
        let job = self.pick.only(project, &format!("have a call {number}"), has_it)?;
        let mut job = job.ok_or_else(unknown)?;
        let history = History::read(&job, 0)?;
        let step = &history.step(number).ok_or_else(unknown)?;
        let site = project.site();
        let open = || Draft::open(&site, plan.plan.as_deref(), &project.cwd);
        let approval =
            CommandApproval::prepare(&job, step, &self.hosts, self.save.then_some(&open))?;
        let (wanted, draft, widens) = (&approval.wanted, &approval.draft, approval.widens());

        self.say(describe(&job, &history, step, &self.hosts));
        draft.iter().for_each(|draft| self.show(draft));
        if widens && !self.confirmed("Approve this command?")? {
            self.say("Not approved.");
            return Ok(NO);
        }
        approval.carry_out(&mut job)?;
        if self.json {
            print::json(&json!({
                "call": number, "command": wanted.run, "cwd": wanted.cwd, "hosts": wanted.hosts,
                "saved": draft.is_some(), "job": job.name(), "changed": widens,
            }));
            return Ok(YES);
        }
        print::out(match step.progress() {
            _ if !widens => "\nThe plan lists this command already.",
            _ if job.is_applied() => "\nApproved.",
            Progress::Waiting => "\nApproved. If the call still waits, it runs now.",
            _ => "\nApproved. The call is not repeated; the job may now run this command.",
        });
        draft.iter().for_each(|draft| print::out(saved(draft, plan)));
        Ok(YES)
    }

    fn make_strict(&self, project: &Project, plan: &PlanArgs) -> Outcome {
        let has_calls = |job: &Record| Head::of(job.dir()).is_ok_and(|head| head.calls > 0);
        let job = self.pick.only(project, "have made calls", has_calls)?.ok_or_else(|| {
            Error::new("no job has made a call")
                .with_help("run one under unlisted = \"contain\" first")
        })?;
        let (gate, frozen) = (job.gate()?, project::parse("the job's plan", job.plan_text())?);
        let site = project.site();
        let mut draft = Draft::open(&site, plan.plan.as_deref(), &project.cwd)?;
        let (mut added, mut skipped) = (vec![], vec![]);
        let history = History::read(&job, 0)?;
        let commands =
            history.with_progress(Progress::Permitted).filter(|step| step.command().is_some());
        for step in
            commands.filter(|step| step.call["by"] != "person" && step.call["by"] != "repository")
        {
            let mut wanted = match approvals::entry(&step, &project.root, &[]) {
                Ok(wanted) if !draft.holds_secret(&job, &wanted)? => wanted,
                _ if step.call["reason"] == "in-plan" => continue,
                _ => {
                    skipped.push(step.number);
                    continue;
                }
            };
            let grant =
                approvals::listed(gate.plan(), gate.root(), &wanted).and_then(|it| it.grant);
            wanted.hosts = grant.map(|grant| grant.hosts).unwrap_or_default();
            // What the job began with and the file now lacks, the person has taken out.
            if approvals::missing(&frozen, gate.root(), &wanted)?.is_some() && draft.add(&wanted)? {
                let ShellCommand { run, cwd, hosts, .. } = wanted;
                added.push(
                    json!({ "call": step.number, "command": run, "cwd": cwd, "hosts": hosts }),
                );
            }
        }
        draft.block_unlisted()?;
        for number in &skipped {
            print::warning(format!(
                "call {number} is left out: it seems to hold a secret, or a plan cannot spell it"
            ));
        }
        let saving = self.save && draft.changes_anything();
        if !draft.changes_anything() {
            self.say("The plan is strict already, and lists what the job ran.");
        } else {
            self.say(format_args!("A strict plan from the commands of job {}", job.name()));
            self.show(&draft);
            if !self.save {
                self.say("\nNothing was changed. Add --save to write this.");
            }
        }
        if saving {
            if !self.confirmed("Save this plan?")? {
                self.say("Not saved.");
                return Ok(NO);
            }
            draft.save()?;
            self.say(format_args!("\n{}", saved(&draft, plan)));
        }
        if self.json {
            let job = job.name();
            print::json(
                &json!({ "job": job, "commands": added, "skipped": skipped, "saved": saving }),
            );
        }
        Ok(YES)
    }

    fn list(&self, project: &Project) -> Outcome {
        let jobs = match self.pick.job {
            Some(_) => vec![self.pick.latest(project)?],
            None => jobs::all(project)?,
        };
        let mut waiting = Vec::new();
        let is_named = self.pick.job.is_some();
        for job in jobs.iter().filter(|job| job.is_running() || !job.is_applied()) {
            let history = match History::read(job, 0) {
                // An old job's damaged log must not hide what the others want.
                Err(error) if !is_named && !job.is_running() => {
                    print::warning(error);
                    continue;
                }
                history => history?,
            };
            if !is_named && !overview::is_current(State::of(job), &history) {
                continue;
            }
            for wanted in approvals::hosts::wanted(job, &history)? {
                waiting.push(hosts::to_json(job, &wanted));
                if !self.json {
                    print::out(hosts::describe(job, &history, &wanted));
                }
            }
            for step in &Vec::from_iter(history.with_progress(Progress::Waiting)) {
                let (name, call, args) = (job.name(), step.number, &step.call["args"]);
                waiting.push(json!({
                    "job": name, "call": call, "command": args["command"], "cwd": args["cwd"],
                    "seen_in": step.call["seen_in"],
                }));
                if !self.json {
                    let text = describe(job, &history, step, &[]);
                    print::out(format_args!(
                        "{text}\n  To let it run: pinion approve {call} --job {name}\n"
                    ));
                }
            }
        }
        if self.json {
            print::json(&waiting);
        } else if waiting.is_empty() {
            print::out("No call waits. `pinion log --blocked` shows those that were blocked.");
        }
        Ok(YES)
    }

    fn say(&self, text: impl std::fmt::Display) {
        // Whoever is asked must see what about, wherever standard output goes.
        let aside = self.json || (self.asks() && !std::io::stdout().is_terminal());
        if aside { print::note(text) } else { print::out(text) }
    }

    fn show(&self, draft: &Draft<'_>) {
        let lines = plan_report::differences(&draft.old, &draft.new).join("\n");
        self.say(format_args!("\nIn {}:\n{lines}", escape_line(&draft.name)));
    }

    /// Without a terminal, running the command is the person's word.
    fn asks(&self) -> bool {
        !self.yes && stdin().is_terminal()
    }

    fn confirmed(&self, question: &str) -> Result<bool, Error> {
        if !self.asks() {
            return Ok(true);
        }
        let _ = write!(stderr(), "\n{question} [y/N] ");
        let mut answer = String::new();
        stdin().read_line(&mut answer)?;
        Ok(matches!(answer.trim().to_ascii_lowercase().as_str(), "y" | "yes"))
    }
}

fn saved(draft: &Draft<'_>, plan: &PlanArgs) -> String {
    let pinned = if plan.plan.is_none() { ", and pinned" } else { "" };
    format!("Saved in {}{pinned}.", escape_line(&draft.name))
}

fn describe(job: &Record, history: &History, step: &Step, hosts: &[Host]) -> String {
    let state = match step.progress() {
        Progress::Waiting => "waits",
        Progress::Blocked => "was blocked",
        Progress::Permitted => "was let through",
    };
    let line = step.command().unwrap_or_default();
    let folder = step.call["args"]["cwd"].as_str().filter(|folder| !folder.is_empty());
    let mut rows = vec![
        format!("Call {} of job {} {state}.", step.number, job.name()),
        format!("  Command  {}", paint(BOLD, escape_line(line))),
    ];
    if step.is_easily_misread() || escape_line(line) != line {
        rows.push(format!(
            "           {}",
            paint(YELLOW, step.size() + "; control characters are escaped")
        ));
    }
    rows.push(format!("  Folder   {}", folder.map_or("the project's root".into(), escape_line)));
    rows.extend(hosts.iter().map(|host| format!("  Host     {}", paint(BOLD, host))));
    if let Some(source) = step.call["seen_in"].as_u64() {
        rows.push(origin(history, source));
    } else if step.call["reason"] == "not-in-plan" {
        rows.push("  Origin   not found in the job's recent output".into());
    }
    rows.join("\n")
}

fn origin(history: &History, source: u64) -> String {
    format!("  Origin   {}", paint(YELLOW, history.origin(source)))
}
