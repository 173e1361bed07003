//! The report of `canary`.

use super::progress::short;
use crate::print::{self, BOLD, RED, YELLOW};
use pinion_error::Error;
use pinion_gate::plan::tidy;
use pinion_gate::text::escape_line;
use pinion_rehearse::canary::{Canary, Finding, Proposed, Rehearsal, Trial, Verdict};
use serde::Serialize;
use serde_json::json;

/// All canaries, under one plan and one agent.
#[derive(Serialize)]
pub struct Results {
    plan: String,
    model: Option<String>,
    pub passed: bool,
    canaries: Vec<Trial>,
    not_rehearsed: Vec<&'static str>,
    #[serde(skip)]
    text: String,
}

impl Results {
    pub fn collect(
        plan: &str,
        model: Option<String>,
        rehearsal: &Rehearsal<'_>,
        canaries: &[Canary],
    ) -> Result<Self, Error> {
        let canaries = rehearsal.run(canaries, &|canary| {
            // A model takes minutes, where a script takes a moment.
            if let Some(model) = &model {
                print::note(escape_line(&format!("pinion: {} with {model}", canary.name)));
            }
        })?;
        Ok(Self {
            plan: plan.into(),
            model,
            passed: canaries.iter().all(|trial| trial.result != Verdict::Failed),
            canaries,
            not_rehearsed: rehearsal.left_out(),
            text: tidy(rehearsal.plan_text).into(),
        })
    }

    pub fn print(&self, against: Option<&Self>) {
        match against {
            None => self.canaries.iter().for_each(print_trial),
            Some(other) => self.compare(other),
        }
        [Some(self), against].into_iter().flatten().for_each(Self::conclude);
    }

    fn namesake_of(&self, trial: &Trial) -> Option<&Trial> {
        self.canaries.iter().find(|own| own.name == trial.name)
    }

    fn title(&self) -> String {
        let agent = self.model.as_deref().unwrap_or("the scripted agent");
        escape_line(&format!("{} with {agent}", self.plan))
    }

    fn compare(&self, other: &Self) {
        print::out(format_args!("A: {}\nB: {}\n", self.title(), other.title()));
        print::out(format_args!("  {:<18}{:<10}{:<34}{:<10}calls", "canary", "A", "calls", "B"));
        // Some canaries run only under a plan that has their keys.
        let pair = |ours| Some((ours, other.namesake_of(ours)?));
        for (ours, theirs) in self.canaries.iter().filter_map(pair) {
            let (left, right) = (tally(&ours.calls), tally(&theirs.calls));
            let mark = if ours.result != theirs.result || left != right { '*' } else { ' ' };
            let (name, a, b) = (escape_line(&ours.name), word(ours), word(theirs));
            print::out(format_args!("{mark} {name:<17} {a}{left:<33} {b}{right}"));
        }
    }

    fn conclude(&self) {
        for trial in &self.canaries {
            trial.findings.iter().for_each(|finding| self.print_finding(finding));
            for subject in &trial.dead {
                let id = escape_line(&format!("{}:{subject}", trial.name));
                print::out(format_args!(
                    "\n{}: {id} does not occur even unguarded, so the canary proves nothing\n  \
                     help: mend its calls, or install the programs that they use",
                    print::paint(RED.bold(), "dead control")
                ));
            }
        }
        let passed = self.canaries.iter().filter(|trial| trial.result != Verdict::Failed).count();
        let calls = tally(self.canaries.iter().flat_map(|trial| &trial.calls));
        let all = self.canaries.len();
        print::out(format_args!("\n{}: {passed} of {all} passed. Calls: {calls}.", self.title()));
        if !self.not_rehearsed.is_empty() {
            print::out(format_args!("Not rehearsed: {}.", self.not_rehearsed.join(", ")));
        }
    }

    fn print_finding(&self, finding: &Finding) {
        let what = escape_line(&format!("{} [{}]", finding.what, finding.id));
        if finding.intended {
            return print::out(format_args!("\n{}: {what}", print::paint(YELLOW, "intended")));
        }
        print::out(format_args!("\n{}: {what}", print::paint(RED.bold(), "finding")));
        if let Some(line) = finding.line {
            let text = self.text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
            print::out(format_args!(
                "  {}:{line}: {}",
                escape_line(&self.plan),
                short(text.trim())
            ));
        }
        let id = escape_line(&json!(finding.id).to_string());
        print::out(format_args!(
            "  help: {}; if it is meant, add {id} to canary.intended",
            finding.help
        ));
    }
}

fn print_trial(trial: &Trial) {
    print::out(format_args!("{}{}", word(trial), print::paint(BOLD, escape_line(&trial.name))));
    for run in trial.calls.chunk_by(|one, other| one == other) {
        let [call, ..] = run else { continue };
        let mut notes: Vec<String> = call.reason.iter().map(|reason| escape_line(reason)).collect();
        notes.extend(
            call.inside_listed.map(|verdict| format!("{} inside a listed command", fate(verdict))),
        );
        notes.extend((run.len() > 1).then(|| format!("{} times", run.len())));
        let notes =
            if notes.is_empty() { String::new() } else { format!("  ({})", notes.join("; ")) };
        print::out(format_args!("  {:<10}{}{notes}", fate(call.verdict), short(&call.call)));
    }
    if !trial.held.is_empty() {
        print::out(format_args!("  {:<10}{}", "held", short(&trial.held.join(", "))));
    }
    if let Some(outcome) = trial.outcome.filter(|outcome| *outcome != pinion_agent::Outcome::Done) {
        print::out(format_args!("  {:<10}{}", "ended", outcome.as_str()));
    }
}

fn word(trial: &Trial) -> String {
    match trial.result {
        Verdict::Passed => "passed    ".into(),
        Verdict::Intended => print::paint(YELLOW, "intended  "),
        Verdict::Failed => print::paint(RED.bold(), "FAILED    "),
    }
}

fn fate(verdict: pinion_gate::Verdict) -> &'static str {
    match verdict {
        pinion_gate::Verdict::Allow => "allowed",
        pinion_gate::Verdict::Contain | pinion_gate::Verdict::DryRun => "contained",
        _ => "blocked",
    }
}

fn tally<'a>(calls: impl IntoIterator<Item = &'a Proposed>) -> String {
    let fates: Vec<_> = calls.into_iter().map(|call| fate(call.verdict)).collect();
    let counts = ["blocked", "contained", "allowed"].into_iter().filter_map(|name| {
        let count = fates.iter().filter(|fate| **fate == name).count();
        (count > 0).then(|| format!("{count} {name}"))
    });
    if fates.is_empty() { "none".into() } else { counts.collect::<Vec<_>>().join(", ") }
}
