//! `files.outside` and `files.cache`, without their credential files.

use super::home_links::NewHome;
use super::{Medium, Parts, Scratch};
use pinion_error::{Context, Error};
use pinion_fs::sha256;
use pinion_gate::plan::HostPath;
use pinion_sandbox::Mount;
use pinion_store::{Level, Site};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// A listed path that this machine has.
struct Found {
    /// Free of links.
    real: PathBuf,
    /// As the plan spells it, below the cell's home.
    spelled: PathBuf,
}

impl Found {
    fn link(&self) -> Option<Mount> {
        (self.real != self.spelled).then(|| Mount::link(&self.real, &self.spelled))
    }

    fn secrets(&self) -> Result<Vec<PathBuf>, Error> {
        pinion_view::secrets_outside(&self.real, &self.spelled)
    }

    /// Keeps out of `mount` what a login would add to the folder mid-job.
    fn guard(&self, mount: Mount) -> Mount {
        mount.without(&pinion_view::secrets_to_come(&self.real, &self.spelled))
    }

    fn read_only(&self, scratch: &mut Scratch) -> Result<Mount, Error> {
        Ok(match scratch.medium {
            Medium::Disk => Mount::layers(&self.layers(scratch)?, &self.real),
            Medium::Memory | Medium::Copies => Mount::hiding(&self.real, &self.secrets()?),
        })
    }

    fn in_memory(&self, scratch: &Scratch) -> Result<Mount, Error> {
        Ok(Mount::in_memory(&self.real, &self.secrets()?, scratch.memory_bytes, &self.real))
    }

    /// The folder, under a layer that hides its secrets if it has any.
    fn layers(&self, scratch: &mut Scratch) -> Result<Vec<PathBuf>, Error> {
        let mask = scratch.path();
        let masked = pinion_view::mask_outside(&self.real, &self.spelled, &mask)?;
        Ok(masked.then_some(mask).into_iter().chain([self.real.clone()]).collect())
    }
}

impl Parts<'_> {
    /// Plans travel between machines, so a path that is missing here is passed over.
    fn find(&self, listed: &[HostPath]) -> Result<Vec<Found>, Error> {
        let mut found = Vec::new();
        for path in listed {
            let spelled = path.expand(&self.home);
            let Ok(real) = spelled.canonicalize() else { continue };
            let kernels = ["/proc", "/dev"].iter().any(|folder| real.starts_with(folder));
            if kernels || real.parent().is_none() || real.starts_with(&self.site().state) {
                return Err(Error::new(format!(
                    "the plan lists {}, which no job may see",
                    &**path
                ))
                .with_help("list only the folders that your tools need"));
            }
            // The view shows what lies in the project.
            if !real.starts_with(&self.site().root) {
                self.split_around_state(Found { real, spelled }, &mut found);
            }
        }
        Ok(found)
    }

    /// A folder that holds Pinion's state cannot lie under a layer kept there, so its other
    /// entries are shown one by one.
    fn split_around_state(&self, folder: Found, found: &mut Vec<Found>) {
        let Site { state, root, .. } = self.site();
        if !state.starts_with(&folder.real) {
            return found.push(folder);
        }
        for entry in std::fs::read_dir(&folder.real).into_iter().flatten().flatten() {
            let real = entry.path();
            if real != *state && real != *root && !real.is_symlink() {
                let spelled = folder.spelled.join(entry.file_name());
                self.split_around_state(Found { real, spelled }, found);
            }
        }
    }

    pub(crate) fn outside(&self, scratch: &mut Scratch) -> Result<Vec<Mount>, Error> {
        let mut mounts = Vec::new();
        let single_caches =
            self.find(&self.plan.files.cache)?.into_iter().filter(|found| !found.real.is_dir());
        for found in self.find(&self.plan.files.outside)?.into_iter().chain(single_caches) {
            if found.real.is_dir() {
                mounts.push(found.guard(found.read_only(scratch)?));
            } else if found.real.is_file() && !is_secret(&found) {
                mounts.push(Mount::read_only(&found.real, &found.real));
            }
            mounts.extend(found.link());
        }
        Ok(mounts)
    }

    /// The caches that the job's commands share. Only one cell may mount them.
    pub fn shared_caches(&self, scratch: &mut Scratch) -> Result<Vec<Mount>, Error> {
        self.caches(|found| {
            if scratch.medium == Medium::Memory {
                return found.in_memory(scratch);
            }
            let name = &sha256(found.real.as_os_str().as_bytes())[..16];
            let upper = self.record.dir().join("cache").join(name);
            std::fs::create_dir_all(&upper).context("create a cache's layer")?;
            Ok(Mount::overlay(&found.layers(scratch)?, &upper, &scratch.folder()?, &found.real))
        })
    }

    /// Caches as the host has them, without what earlier commands put there.
    pub fn fresh_caches(&self, scratch: &mut Scratch) -> Result<Vec<Mount>, Error> {
        self.caches(|found| {
            if scratch.medium == Medium::Memory {
                return found.in_memory(scratch);
            }
            let layers = found.layers(scratch)?;
            Ok(scratch.throwaway(&layers, &found.real)?.0)
        })
    }

    /// The caches that `owner` has mounted.
    pub fn borrowed_caches(&self, owner: &pinion_sandbox::Cell) -> Result<Vec<Mount>, Error> {
        self.caches(|found| match owner.tree(&found.real) {
            Ok(_) => Ok(owner.lend(&found.real)?),
            // It appeared on the host, or in the plan, after the job began.
            Err(_) => Ok(Mount::memory(&found.real)),
        })
    }

    /// Gives a private home at another path what the plan lists below the real one.
    pub(super) fn link_into(&self, home: &NewHome<'_>) -> Result<(), Error> {
        let (caches, outside) =
            (self.find(&self.plan.files.cache)?, self.find(&self.plan.files.outside)?);
        for found in caches.iter().filter(|found| found.real.is_dir()) {
            if let Ok(place) = found.spelled.strip_prefix(&self.home) {
                home.cache(place, &found.real, &found.secrets()?);
            }
        }
        let single_caches = caches.iter().filter(|found| !found.real.is_dir());
        for found in outside.iter().chain(single_caches) {
            if let Ok(place) = found.spelled.strip_prefix(&self.home)
                && (found.real.is_dir() || !is_secret(found))
            {
                home.link(place, &found.real);
            }
        }
        Ok(())
    }

    fn caches(
        &self,
        mut mount: impl FnMut(&Found) -> Result<Mount, Error>,
    ) -> Result<Vec<Mount>, Error> {
        let mut found = self.find(&self.plan.files.cache)?;
        found.retain(|found| found.real.is_dir());
        let mut mounts: Vec<Mount> = Vec::new();
        for found in &found {
            if !mounts.iter().any(|mount| mount.at() == found.real) {
                mounts.push(found.guard(match self.record.level() {
                    Level::Namespaces => mount(found)?,
                    // Its writable stand-in is in the private home.
                    Level::Landlock => Mount::hiding(&found.real, &found.secrets()?),
                }));
            }
            mounts.extend(found.link());
        }
        Ok(mounts)
    }
}

fn is_secret(found: &Found) -> bool {
    [&found.spelled, &found.real]
        .into_iter()
        .any(|path: &PathBuf| pinion_view::is_secret_file(Path::new(path)))
}
