//! What a fork needs of its parent's records, so that the same changes are held.

use crate::{durability, kept_base, replaced, synced};
use pinion_error::Error;
use std::path::Path;

pub fn copy_to_fork(job_dir: &Path, fork_dir: &Path) -> Result<(), Error> {
    durability::SUSPECT.copy(job_dir, fork_dir)?;
    kept_base::copy(job_dir, fork_dir)?;
    replaced::REPLACED.copy(job_dir, fork_dir)?;
    synced::TAKEN_BACK.copy(job_dir, fork_dir)
}
