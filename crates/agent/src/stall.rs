//! Tells a run that goes round in circles from one that works in silence.

use pinion_gate::{Call, Tool};
use pinion_store::{Answer, Status};
use std::collections::HashMap;

#[derive(Default)]
pub(crate) struct Stall {
    idle: u64,
    last: Option<Call>,
    /// The model made this call before it could see how the last one went.
    pub in_batch: bool,
    /// How often each call was blocked, by its hash.
    blocked: HashMap<String, u64>,
}

impl Stall {
    /// A call that ran. `changed` is whether the job's changes differ since.
    pub fn ran(&mut self, call: &Call, answer: &Answer, changed: bool) -> u64 {
        let output = [&answer.text, &answer.stdout, &answer.stderr, &answer.message];
        let empty = output.into_iter().flatten().all(|text| text.trim().is_empty())
            && answer.would_change.as_ref().is_none_or(Vec::is_empty);
        // Reading a process gives only what is new, so it repeats nothing.
        let news = matches!(call.0, Tool::ReadProcess { .. }) && answer.status == Status::Ok;
        let repeats = self.last.replace(call.clone()).as_ref() == Some(call) && !news;
        let step = u64::from(repeats || !self.in_batch);
        self.idle = if !changed && (empty || repeats) { self.idle + step } else { 0 };
        self.idle
    }

    /// A turn with nothing to run.
    pub fn wasted(&mut self) -> u64 {
        self.idle += 1;
        self.idle
    }

    /// One call that is blocked again and again counts whatever comes between.
    pub fn blocked(&mut self, text: &str) -> u64 {
        let times = self.blocked.entry(pinion_fs::sha256(text.as_bytes())).or_default();
        *times += 1;
        (*times).max(self.wasted())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_calls_in_a_row_that_change_nothing_count() {
        let (mut stall, said) = (Stall::default(), Answer::text("1 failed"));
        let mut ran =
            |line: &str, answer: &Answer, changed| stall.ran(&Call::shell(line), answer, changed);
        assert_eq!([ran("a", &said, false), ran("a", &said, false)], [0, 1]);
        assert_eq!([ran("b", &Answer::ok(), false), ran("b", &Answer::ok(), true)], [2, 0]);
    }

    #[test]
    fn different_empty_calls_of_one_reply_count_once() {
        let mut stall = Stall::default();
        stall.ran(&Call::shell("a"), &Answer::ok(), false);
        stall.in_batch = true;
        let counts =
            ["b", "c", "c"].map(|line| stall.ran(&Call::shell(line), &Answer::ok(), false));
        assert_eq!(counts, [1, 1, 2]);
    }

    #[test]
    fn following_a_process_that_prints_is_no_stall() {
        let (mut stall, read) = (Stall::default(), Call(Tool::ReadProcess { process: 1 }));
        let counts = ["1%", "2%", ""].map(|text| stall.ran(&read, &Answer::text(text), false));
        assert_eq!(counts, [0, 0, 1]);
    }

    #[test]
    fn the_same_block_counts_across_other_work() {
        let mut stall = Stall::default();
        stall.blocked("x");
        stall.ran(&Call::shell("a"), &Answer::ok(), true);
        assert_eq!(stall.blocked("x"), 2);
    }
}
