//! A run as it happens, a line at a time on standard error.

use crate::print;
use pinion_agent::Event;
use pinion_gate::secrets::Masker;
use pinion_gate::text::escape_line;
use pinion_gate::{Gate, Verdict};
use pinion_job::Proposal;
use pinion_net::model::Notice;
use pinion_store::{Answer, Status};

const WIDTH: usize = 160;
const SAID_LINES: usize = 12;
const FAILED_CHECK_LINES: usize = 20;

pub fn show(event: &Event<'_>, gate: &Gate, masker: &Masker) {
    // Every line starts with Pinion's own mark, so that none can pass for a CI directive.
    let line = |mark: &str, text: &str| {
        print::note(format_args!("{mark} {}", short(&masker.mask_str(text))));
    };
    match event {
        Event::Wire(Notice::Retrying { why, wait }) => {
            line("!", &format!("trying again in {:.1} s: {why}", wait.as_secs_f64()));
        }
        Event::Wire(_) => {}
        Event::Wasted(why) => line("!", &format!("{why}, so nothing ran")),
        Event::Shortened => line("!", "the model's context is full, so old output was dropped"),
        Event::Said(text) => {
            masker.mask_str(text).lines().take(SAID_LINES).for_each(|text| line("|", text));
        }
        Event::Calling(proposal) => {
            line(">", &pinion_agent::describe(proposal));
            if let Proposal::Invalid { rule, .. } = proposal {
                line("!", rule);
            }
            if matches!(proposal, Proposal::Call(call) if gate.decide(call).verdict() == Verdict::Ask)
            {
                line("!", "waiting for `pinion approve`; `pinion log` has the call's number");
            }
        }
        Event::Answered(proposal, answer) => {
            line("<", &result(answer));
            if matches!(proposal, Proposal::AsLanded(..)) && answer.exit_code != Some(0) {
                let streams = [&answer.stdout, &answer.stderr].into_iter().flatten();
                let lines: Vec<_> = streams.flat_map(|text| text.lines()).collect();
                let skipped = lines.len().saturating_sub(FAILED_CHECK_LINES);
                lines.iter().skip(skipped).for_each(|text| line("|", text));
            }
        }
    }
}

fn result(answer: &Answer) -> String {
    let reason = answer.reason_word();
    let message = answer.message.as_deref().unwrap_or_default();
    match (answer.status, answer.exit_code) {
        (Status::Ok, Some(code)) => format!("exit code {code}"),
        (Status::Ok, None) => "ok".into(),
        (Status::Blocked, _) => format!("blocked ({reason}): {message}"),
        (Status::Error | Status::Timeout, _) => format!("{reason}: {message}"),
    }
}

/// One line that fits a terminal.
pub fn short(text: &str) -> String {
    let start: String = text.chars().take(WIDTH).collect();
    escape_line(&start) + if start.len() < text.len() { "..." } else { "" }
}
