//! Frees the content that only the oldest checkpoints need.

use super::bases::Known;
use super::content::Content;
use super::history::History;
use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Gives the bytes that were freed, which are fewer than `wanted` only if nothing is left.
pub fn thin(job_dir: &Path, known: &[Known], wanted: u64) -> u64 {
    let (mut last_use, mut number) = (HashMap::new(), 0_u64);
    // Without a history, the order does not matter.
    let _ = History::read(job_dir, |checkpoint| {
        number += 1;
        let needed = checkpoint.transitions.iter().flat_map(|it| it.before.digests());
        last_use.extend(needed.map(|digest| (digest.clone(), number)));
    });
    // The next checkpoint will start from these.
    let current = known.iter().flat_map(Known::values).flat_map(|(state, _)| state.digests());
    last_use.extend(current.map(|digest| (digest.clone(), u64::MAX)));

    let mut files: Vec<_> =
        Content::of(job_dir).0.read_dir().into_iter().flatten().flatten().collect();
    files.sort_by_cached_key(|file| last_use.get(&*file.file_name().to_string_lossy()).copied());
    let mut freed = 0;
    for file in files {
        let bytes = file.metadata().map_or(0, |it| it.blocks() * 512);
        if freed < wanted && std::fs::remove_file(file.path()).is_ok() {
            freed += bytes;
        }
    }
    freed
}
