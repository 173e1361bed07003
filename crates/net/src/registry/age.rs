//! `min_age_days`: which releases are old enough, or named by the base's lockfiles.

use super::fetch::aside;
use super::protocol::Release;
use super::source::{Locked, Visit};
use crate::exchange::Refused;
use jiff::Timestamp;
use pinion_gate::Reason;
use pinion_gate::plan::tidy;
use pinion_gate::text::escape_line;
use std::sync::Arc;
use std::time::{Duration, Instant};

const DAY_SECONDS: i64 = 86_400;
/// The base follows the person's saves, so its lockfiles are read again after this.
const LOCKFILES_FRESH: Duration = Duration::from_secs(5);
const DESCRIPTIONS_AT_ONCE: usize = 16;

impl Visit {
    /// Those of a package's `releases` that are not offered.
    pub(super) async fn withheld(
        &self,
        package: &str,
        mut releases: Vec<Release>,
    ) -> Result<Vec<Release>, Refused> {
        if self.min_age_days.is_none() {
            return Ok(Vec::new());
        }
        self.fill_in_dates(package, &mut releases).await?;
        let (count, has_dates) = (releases.len(), releases.iter().any(|it| it.published.is_some()));
        releases.retain(|release| !self.is_old_enough(release));
        if !releases.is_empty() {
            let locked = self.locked().await?;
            releases.retain(|it| !locked.contains(&(package.to_owned(), it.version.clone())));
        }
        if !has_dates && count > 0 && releases.len() == count {
            let place = self.place();
            let message = format!(
                "the registry gives no dates for {package}, which {place} needs; \
                 a person can remove that key, or name a registry that has dates"
            );
            return Err(Refused::new(Reason::TooYoung, message));
        }
        for release in &releases {
            self.notes.add(Some(package), &self.why_withheld(package, release));
        }
        Ok(releases)
    }

    /// Refuses a release that is not offered, however the client came by its address.
    pub(super) async fn check_age(
        &self,
        package: &str,
        mut release: Release,
    ) -> Result<(), Refused> {
        if self.min_age_days.is_none() || self.is_old_enough(&release) {
            return Ok(());
        }
        // A listed file has a date of its own, or none.
        let needs_date = release.published.is_none() && release.file.is_none();
        if needs_date {
            release.published = self.source.date(package, &release.version);
        }
        if self.is_old_enough(&release)
            || self.locked().await?.contains(&(package.to_owned(), release.version.clone()))
        {
            return Ok(());
        }
        if needs_date && release.published.is_none() {
            if self.source.protocol.description_path(package, &release.version).is_none() {
                let _ = self.index(package, "").await?;
            }
            release.published = self.clone().date(package.into(), release.version.clone()).await?;
        }
        match self.is_old_enough(&release) {
            true => Ok(()),
            false => Err(Refused::new(Reason::TooYoung, self.why_withheld(package, &release))),
        }
    }

    fn is_old_enough(&self, release: &Release) -> bool {
        let days = release.published.and_then(|time| u64::try_from(age(time) / DAY_SECONDS).ok());
        days.is_some() && days >= self.min_age_days
    }

    fn place(&self) -> String {
        self.job.place(&format!("network.registry[{}].min_age_days", self.index))
    }

    fn why_withheld(&self, package: &str, release: &Release) -> String {
        let count = |number: i64, unit: &str| {
            format!("{number} {unit}{}", if number == 1 { "" } else { "s" })
        };
        let state = match release.published.map(age) {
            None => "has no date".into(),
            Some(age @ ..DAY_SECONDS) => format!("is {} old", count(age.max(0) / 3600, "hour")),
            Some(age) => format!("is {} old", count(age / DAY_SECONDS, "day")),
        };
        let version = escape_line(&release.version[..release.version.floor_char_boundary(64)]);
        let (place, days) = (self.place(), self.min_age_days.unwrap_or_default());
        format!("{package} {version} {state}, so it is not offered: {place} is {days}")
    }

    /// For a kind whose index has no dates.
    async fn fill_in_dates(&self, package: &str, releases: &mut [Release]) -> Result<(), Refused> {
        let protocol = self.source.protocol;
        let is_described =
            |it: &&mut Release| protocol.description_path(package, &it.version).is_some();
        let mut described: Vec<_> = releases.iter_mut().filter(is_described).collect();
        for batch in described.chunks_mut(DESCRIPTIONS_AT_ONCE) {
            let mut lookups = Vec::new();
            for release in &*batch {
                lookups
                    .push(tokio::spawn(self.clone().date(package.into(), release.version.clone())));
            }
            for (release, lookup) in batch.iter_mut().zip(lookups) {
                release.published = lookup.await.map_err(Refused::failed)??;
            }
        }
        Ok(())
    }

    /// The date that is known, or else the one in the release's own description.
    async fn date(self, package: String, version: String) -> Result<Option<Timestamp>, Refused> {
        let (source, protocol) = (&self.source, self.source.protocol);
        if source.date(&package, &version).is_none()
            && let Some(path) = protocol.description_path(&package, &version)
            && let Ok(page) = self.page(self.url(&path)?, "*/*").await?
        {
            source.learn_dates(&package, protocol.described(&page).as_slice());
        }
        Ok(source.date(&package, &version))
    }

    /// The packages and versions in the base's lockfiles. Those of the job's making do not count.
    pub(super) async fn locked(&self) -> Result<Locked, Refused> {
        let mut known = self.source.locked.lock().await;
        if let Some((read, locked)) = &*known
            && read.elapsed() < LOCKFILES_FRESH
        {
            return Ok(Arc::clone(locked));
        }
        let (job, protocol) = (Arc::clone(&self.job), self.source.protocol);
        let locked: Locked = aside(move || {
            let files = job.base_files(&|name| protocol.is_lockfile(name));
            let pairs = files.iter().flat_map(|(name, bytes)| {
                // It follows a byte-order mark: PowerShell saves `pip freeze >` as UTF-16.
                let (text, ..) = encoding_rs::UTF_8.decode(bytes);
                protocol.locked(name, &tidy(&text))
            });
            Ok(Arc::new(pairs.collect()))
        })
        .await?;
        *known = Some((Instant::now(), Arc::clone(&locked)));
        Ok(locked)
    }
}

/// In seconds.
fn age(published: Timestamp) -> i64 {
    Timestamp::now().as_second() - published.as_second()
}
