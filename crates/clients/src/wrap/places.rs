//! The files outside the project that the client's cell shares with the job's commands.
//!
//! `/tmp`, the system and `files.outside` are at the same paths in both cells. The job's home and
//! caches are not, as a client would run what it found in its own home. They show below a mirror.

use super::paste::PASTED;
use crate::hook::{Outside, target};
use crate::payload::Payload;
use crate::profile::OWN_TMP;
use pinion_error::Error;
use pinion_gate::{Area, Call, Tool};
use pinion_local::Work;
use pinion_local::cells::{Parts, Scratch, TMP, top_in_tmp};
use pinion_sandbox::{Mount, Spec};
use serde_json::{Map, Value};
use std::path::{Path, PathBuf};

const MIRROR: &str = "/run/pinion/job";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Region {
    Project,
    Shared(Area),
    Mirrored(Area),
    /// The two cells have different files there.
    Apart,
}

/// The deepest region that holds a path counts, and of two at one path the later.
#[derive(Default)]
pub struct Places(Vec<(PathBuf, Region)>);

impl Places {
    /// The client's cell, with `own` as its own mounts. `covered` are the repository's settings.
    pub fn arrange(
        parts: &Parts<'_>,
        work: &Work,
        mut own: Vec<Mount>,
        covered: &[PathBuf],
        scratch: &mut Scratch,
    ) -> Result<(Spec, Self), Error> {
        let (root, tmp) = (&parts.record.site().root, Path::new(TMP));
        let shares_tmp = can_share_tmp(parts, work, &own);
        let mut regions = Vec::new();
        own.push(Mount::writable(scratch.folder()?, OWN_TMP));
        for top in work.anchored.iter().filter(|_| shares_tmp) {
            own.push(Mount::writable(scratch.folder()?, top));
        }
        if root.starts_with(tmp) {
            // Clients look for those in every folder above the project too.
            own.extend(
                covered.iter().filter_map(|it| Some(Mount::blank(tmp.join(it.file_name()?)))),
            );
        }
        let apart: Vec<_> = own.iter().map(|mount| mount.at().to_owned()).collect();
        let caches = parts.borrowed_caches(&work.cell)?.into_iter();
        let caches = caches.filter(|cache| work.cell.tree(cache.at()).is_ok());
        for mount in parts.shared_home()?.into_iter().chain(caches) {
            let at = mount.at().to_owned();
            if at != tmp {
                let area = if at == parts.home { Area::Settings } else { Area::Libraries };
                own.push(mount.read_only_at(mirrored(&at)));
                regions.push((at, Region::Mirrored(area)));
            } else if shares_tmp {
                own.push(mount);
                regions.push((at, Region::Shared(Area::Temporary)));
            }
        }
        regions.push((root.clone(), Region::Project));
        regions.push((PASTED.into(), Region::Shared(Area::Pasted)));

        let spec = parts.spec(own, scratch)?;
        let common = spec.mounts.iter().map(Mount::at).filter(|at| !at.starts_with(MIRROR));
        let common = common.map(|at| {
            let area = if at.starts_with("/etc") { Area::Settings } else { Area::Libraries };
            (at.to_owned(), Region::Shared(area))
        });
        let apart = apart.into_iter().map(|at| (at, Region::Apart));
        let places = Self(common.chain(apart).chain(regions).collect());
        Ok((spec, places))
    }

    pub fn locate(&self, work: &Work, payload: &Payload, calls: &[Call]) -> Outside {
        let mut outside = Outside::default();
        for call in calls {
            let Some((path, writing)) = target(call) else {
                outside.areas.push(None);
                continue;
            };
            let spelled = Path::new(path);
            outside.is_the_jobs |= self.region(spelled) == Region::Shared(Area::Temporary);
            let area = self.find(work, call, spelled, writing).and_then(|(area, found)| {
                if found != spelled {
                    let input = outside.input.as_ref().unwrap_or(&payload.tool_input);
                    outside.input = Some(respell(input.clone(), payload, path, &found)?);
                }
                Some(area)
            });
            outside.areas.push(area);
        }
        outside
    }

    /// Where `spelled` leads for a command, and the path by which the client finds the same.
    fn find(
        &self,
        work: &Work,
        call: &Call,
        spelled: &Path,
        writing: bool,
    ) -> Option<(Area, PathBuf)> {
        // The gate's rules for writing hold for a link in the project, wherever it leads.
        if !spelled.is_absolute() || (writing && self.region(spelled) == Region::Project) {
            return None;
        }
        let in_job = Path::new("/").join(spelled.strip_prefix(MIRROR).unwrap_or(spelled));
        let followed = work.follow_path(&in_job)?;
        let real = followed.real;
        // A search would go on into the client's own files.
        let holds_own = || {
            self.0.iter().any(|(at, it)| {
                *it == Region::Apart && at.starts_with(&real) && self.region(at) == *it
            })
        };
        if followed.links.iter().any(|link| self.region(link) == Region::Apart) {
            return None;
        }
        match self.region(&real) {
            Region::Shared(_) if matches!(call.0, Tool::Search { .. }) && holds_own() => None,
            Region::Shared(area) => Some((area, real)),
            Region::Mirrored(area) if followed.exists => Some((area, mirrored(&real))),
            _ => None,
        }
    }

    fn region(&self, path: &Path) -> Region {
        let holding = self.0.iter().filter(|(at, _)| path.starts_with(at));
        holding.max_by_key(|(at, _)| at.components().count()).map_or(Region::Apart, |(_, it)| *it)
    }
}

/// Not if a command could replace something of the client's that lies in `/tmp`, or put packages
/// where a client that is installed there would find them.
fn can_share_tmp(parts: &Parts<'_>, work: &Work, own: &[Mount]) -> bool {
    let fixed = [&parts.home, &parts.record.site().root];
    let is_safe = |at: &Path| {
        top_in_tmp(at).is_none_or(|top| {
            (work.anchored.contains(&top) || fixed.contains(&&top)) && !at.ends_with("node_modules")
        })
    };
    fixed.iter().all(|path| *path != Path::new(TMP)) && own.iter().map(Mount::at).all(is_safe)
}

fn mirrored(path: &Path) -> PathBuf {
    Path::new(MIRROR).join(path.strip_prefix("/").unwrap_or(path))
}

/// `None` if no argument is that path by itself, as in a patch.
fn respell(
    mut input: Map<String, Value>,
    payload: &Payload,
    old: &str,
    new: &Path,
) -> Option<Map<String, Value>> {
    let names_it = |value: &Value| value.as_str().is_some_and(|it| payload.place(it.trim()) == old);
    let mut paths = input.iter_mut().filter(|(key, _)| key.to_lowercase().ends_with("path"));
    *paths.find(|(_, value)| names_it(value))?.1 = new.to_str()?.into();
    Some(input)
}
