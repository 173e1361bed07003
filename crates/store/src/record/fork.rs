//! Making a job from another.

use super::{FACTS, FINGERPRINTS, Facts, HAS_SECRETS, Record};
use crate::lock::JobLock;
use crate::log::{self, Event};
use pinion_error::{Context, Error};
use pinion_fs::{remove_tree, sha256};
use std::fs;
use std::path::Path;

impl Record {
    /// Makes the job `name` with this one's plan and secrets. It exists only once `fill` has put
    /// its view into its folder.
    pub fn fork(
        &self,
        name: &str,
        before: Option<u64>,
        fill: impl FnOnce(&Path) -> Result<(), Error>,
    ) -> Result<(Self, JobLock), Error> {
        let (dir, facts) = (Self::folder(&self.site, name)?, self.reopen()?.facts);
        let in_use = || {
            Error::new(format!("this project has a job {name} already"))
                .with_help(format!("use another name, or first `pinion discard --job {name}`"))
        };
        let lock = JobLock::try_take(&Self::make_folder(&self.site, name)?)?;
        let is_empty = || dir.read_dir().is_ok_and(|mut names| names.next().is_none());
        let lock = lock.filter(|_| is_empty()).ok_or_else(in_use)?;
        let facts =
            Facts { created: log::now().as_micros() as u64, entrance: "fork".into(), ..facts };
        let fork = Self { site: self.site.clone(), name: name.into(), dir, facts };
        let make = || {
            fill(&fork.dir)?;
            if self.is_remote() {
                fork.mark_remote()?;
            }
            if let Some(fingerprints) = self.fingerprints()? {
                fork.store(FINGERPRINTS, &fingerprints)?;
                fs::write(fork.dir.join(HAS_SECRETS), "").context("record the job's secrets")?;
            }
            let Facts { project, entrance, plan, .. } = &fork.facts;
            let (log, plan) = (fork.log()?, sha256(plan.as_bytes()));
            log.append(&Event::Start { job: name, project, entrance, plan })?;
            log.append(&Event::Fork { from: &self.name, before })?;
            fork.store(FACTS, &fork.facts)
        };
        make().inspect_err(|_| drop(remove_tree(&fork.dir)))?;
        Ok((fork, lock))
    }
}
