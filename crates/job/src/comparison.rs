//! What one call changed, and how two jobs differ. Secrets are treated as in any diff.

use crate::revision::check_call;
use crate::stored::StoredJob;
use pinion_changes::{Detail, Kind, Shown, hunks};
use pinion_error::Error;
use pinion_gate::ProjectPath;
use pinion_gate::hidden::holds_credentials;
use pinion_gate::secrets::Detector;
use pinion_store::Record;
use pinion_view::{FileVersion, Versions, Workspace};

/// A larger file is not shown as text.
const MAX_TEXT_BYTES: usize = 4 << 20;

pub struct Comparison {
    versions: Versions,
    detectors: Vec<Detector>,
    views: Vec<Workspace>,
}

pub struct Difference<'a> {
    pub path: &'a ProjectPath,
    pub kind: Kind,
    pub detail: Detail,
}

impl Comparison {
    pub fn of_call(job: &Record, call: u64) -> Result<Self, Error> {
        check_call(job, call)?;
        let view = job.workspace(&job.gate()?)?;
        let versions = view.as_ref().map(|view| view.changed_by(call)).transpose()?;
        let (detectors, views) = (vec![job.detector()?], Vec::from_iter(view));
        Ok(Self { versions: versions.unwrap_or_default(), detectors, views })
    }

    /// From the files of `other` to those of `job`, at the paths that either changed.
    pub fn of_jobs(other: &Record, job: &Record) -> Result<Self, Error> {
        let views = [other.workspace(&other.gate()?)?, job.workspace(&job.gate()?)?];
        let versions = Workspace::side_by_side(views.each_ref().map(Option::as_ref))?;
        let detectors = vec![other.detector()?, job.detector()?];
        Ok(Self { versions, detectors, views: views.into_iter().flatten().collect() })
    }

    pub fn differences(&self) -> impl Iterator<Item = Difference<'_>> {
        self.versions.iter().filter_map(|(path, versions)| self.difference(path, versions))
    }

    fn difference<'a>(
        &self,
        path: &'a ProjectPath,
        sides: &[Option<FileVersion>; 2],
    ) -> Option<Difference<'a>> {
        let [old, new] = sides.each_ref().map(Option::as_ref);
        let read = |side: Option<&FileVersion>| side.map_or(Some(Vec::new()), FileVersion::read);
        let (before, after) = (read(old), read(new));
        let kind = match (old, new) {
            (None, None) => return None,
            (None, Some(_)) => Kind::Added,
            (Some(_), None) => Kind::Deleted,
            (Some(old), Some(new))
                if old.mode == new.mode && before.is_some() && before == after =>
            {
                return None;
            }
            (Some(_), Some(_)) => Kind::Modified,
        };
        let mode = |side: Option<&FileVersion>| Some(side.filter(|it| !it.is_link())?.mode & 0o777);
        let split = |side: Option<&FileVersion>, bytes: Option<Vec<u8>>| match side {
            Some(side) if side.is_link() => (bytes.map(|it| self.masked(&it)), Some(Vec::new())),
            _ => (None, bytes.filter(|it| it.len() <= MAX_TEXT_BYTES && !it.contains(&0))),
        };
        let ((old_link, before), (new_link, after)) = (split(old, before), split(new, after));
        let size = |side: Option<&FileVersion>| side.map_or(0, |it| it.size);
        let content = match before.zip(after) {
            Some((before, after)) => self.text(path, &before, &after),
            None => Shown::Sizes(size(old), size(new)),
        };
        let detail = Detail { modes: (mode(old), mode(new)), links: (old_link, new_link), content };
        Some(Difference { path, kind, detail })
    }

    fn text(&self, path: &ProjectPath, before: &[u8], after: &[u8]) -> Shown {
        let is_hidden = || self.views.iter().any(|view| view.is_hidden(path));
        if self.detectors.iter().any(|detector| detector.newly_in(before, after))
            || [before, after].into_iter().any(holds_credentials) && is_hidden()
        {
            return Shown::Secret;
        }
        let mut hunks = hunks(before, after);
        for detector in self.detectors.iter().filter(|detector| detector.found_in(before)) {
            let masker = detector.masker_for(before);
            for line in hunks.iter_mut().flat_map(|hunk| &mut hunk.lines) {
                line.text = masker.mask(&line.text).into();
            }
        }
        Shown::Hunks(hunks)
    }

    fn masked(&self, text: &[u8]) -> Vec<u8> {
        let mask = |text: Vec<u8>, it: &Detector| it.masker_for(&text).mask(&text).into_owned();
        self.detectors.iter().fold(text.into(), mask)
    }
}
