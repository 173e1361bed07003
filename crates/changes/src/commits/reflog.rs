//! Git's logs of where a ref has been. A job's are only its own word.

use crate::tree::Tree;
use pinion_fs::Unreadable;
use pinion_gate::ProjectPath;
use pinion_git::{MAX_TEXT_BYTES, ObjectId};
use pinion_view::JobRepo;
use std::io::Read;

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
