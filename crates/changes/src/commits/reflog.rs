//! Git's logs of where a ref has been. A job's are only its own word.

use crate::tree::Tree;
use pinion_fs::Unreadable;
use pinion_gate::ProjectPath;
use pinion_git::{MAX_TEXT_BYTES, ObjectId};
use pinion_view::JobRepo;
use std::io::Read;

/// How a reflog begins the reason for a commit that git has just made.
const MAKING: [&str; 5] = ["commit", "cherry-pick", "revert", "am:", "pinion sync"];
/// The same further on, for a rebase or a merge, which `git pull` may have started.
const MAKING_WITHIN: [&str; 6] =
    ["(pick):", "(reword):", "(squash):", "(fixup):", "(continue):", ": Merge made by "];

/// The log at `path` in the job's git folder, if the job has written to it.
pub(super) fn of_job(job: &JobRepo, path: &str) -> Option<Vec<u8>> {
    let log = job.common_dir.strip_prefix(&job.written).ok()?.join(path);
    let log = ProjectPath::new(log.as_os_str().as_encoded_bytes())?;
    let file = Tree::open(&job.written, Unreadable::Leave).ok()?.file(&log).ok()??;
    let mut text = Vec::new();
    file.take(MAX_TEXT_BYTES).read_to_end(&mut text).ok()?;
    Some(text)
}

/// The commit that each line moves to, and the reason.
pub(super) fn entries(log: &[u8]) -> Vec<(ObjectId, String)> {
    // A line has the old commit, the new one, who and when, and after a tab the reason.
    let entry = |line: &str| {
        let (fields, reason) = line.split_once('\t').unwrap_or((line, ""));
        Some((ObjectId::from_hex(fields.split(' ').nth(1)?.as_bytes())?, reason.to_owned()))
    };
    String::from_utf8_lossy(log).lines().filter_map(entry).collect()
}

pub(super) fn is_making(reason: &str) -> bool {
    MAKING.iter().any(|start| reason.starts_with(start))
        || MAKING_WITHIN.iter().any(|words| reason.contains(words))
}
