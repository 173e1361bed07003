//! A repository's config files as a job gets them.

use super::include::{Includes, remote_urls};
use super::passed::{SIGNING, from_elsewhere, from_repository};
use super::setting::{Setting, parse, write};
use std::path::Path;

/// Git stops at it, as it does at the original, which may hold a credential.
const UNREADABLE: &[u8] = b"# The original of this file is not valid.\n[\n";
/// The job's files are copies, with other inode numbers and change times than the index holds.
const FOR_COPIES: [(&str, &str); 3] =
    [("core.checkstat", "minimal"), ("core.trustctime", "false"), ("core.untrackedcache", "false")];

/// The same config without its credentials, or `None` if it holds none.
pub fn without_credentials(text: &[u8]) -> Option<Vec<u8>> {
    let Some(settings) = parse(text) else { return Some(UNREADABLE.to_vec()) };
    let clean: Vec<_> = settings.iter().cloned().filter_map(from_repository).collect();
    (clean != settings).then(|| write(&clean))
}

/// A `config` or `config.worktree`, which is at `file`, for a job's own git folder. What it includes
/// from a place that is not `in_job` is written out.
pub fn for_job(
    text: &[u8],
    file: &Path,
    mut includes: Includes,
    in_job: impl Fn(&Path) -> bool,
) -> Vec<u8> {
    let Some(settings) = parse(text) else { return UNREADABLE.to_vec() };
    includes.remote_urls = remote_urls(&settings);
    let mut copy = Vec::new();
    for setting in settings {
        let included = includes.target(&setting, file).and_then(|it| it.canonicalize().ok());
        copy.extend(from_repository(setting));
        let outside = included.filter(|target| !in_job(target));
        copy.extend(outside.iter().flat_map(|it| includes.read(it)).filter_map(from_elsewhere));
    }
    let fixed = || FOR_COPIES.into_iter().chain(SIGNING.map(|key| (key, "false")));
    copy.retain(|setting| !fixed().any(|(key, _)| setting.is(key)));
    copy.extend(fixed().map(|(key, value)| Setting::new(key, value)));
    write(&copy)
}
