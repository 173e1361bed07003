//! `pinion log --follow`

use crate::exit::{NO, Outcome, YES};
use crate::print;
use pinion_job::StoredJob;
use pinion_store::{JobLock, Record, log};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde_json::Value;

const PAUSE: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
/// How much is printed between two looks at whether anyone still reads.
const BATCH_BYTES: u64 = 1 << 20;

/// A job that has stopped can be continued, so this goes on until it is applied or discarded.
pub fn run(job: &Record, show: impl Fn(&Value)) -> Outcome {
    let (mut reader, mut number, mut code) = (log::Reader::open(job.dir())?, 0, YES);
    // An apply holds the lock until it has logged its end.
    let is_closed =
        || job.is_applied() && JobLock::try_take(job.dir()).is_ok_and(|it| it.is_some());
    loop {
        let has_ended = reader.is_removed() || is_closed();
        let had_news = reader.read_on(BATCH_BYTES, |_, line| {
            number += 1;
            match log::event(line, number) {
                Ok(event) => show(&event),
                Err(error) => {
                    print::warning(error);
                    code = NO;
                }
            }
        })?;
        if has_ended && !had_news || reader_leaves_within(if had_news { None } else { Some(PAUSE) })
        {
            return Ok(code);
        }
    }
}

fn reader_leaves_within(patience: Option<Timespec>) -> bool {
    let out = std::io::stdout();
    let hung_up =
        poll(&mut [PollFd::new(&out, PollFlags::empty())], Some(&patience.unwrap_or_default()));
    hung_up == Ok(1) || print::lost_output().is_some()
}
