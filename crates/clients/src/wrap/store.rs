//! The client's own folder as its cell sees it: Pinion's copy for this project, which keeps the
//! history, with the person's settings read-only on top.
//!
//! The person's real folder is never writable there, as it can name code to run outside any job.

use super::login::Login;
use crate::Client;
use crate::profile::Profile;
use crate::settings::{Settings, read_small, replace};
use pinion_error::{Context, Error};
use pinion_fs::sha256;
use pinion_sandbox::Mount;
use pinion_store::Site;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

/// Instructions and scripts that settings name.
const SHARED_ENDINGS: [&str; 5] = [".md", ".sh", ".py", ".js", ".config.toml"];

pub struct Store {
    dir: PathBuf,
    /// The person's own, as it is spelled and as the cell has it.
    own: PathBuf,
    site: Site,
    logins: Vec<Login>,
}

impl Store {
    pub fn open(client: Client, site: &Site, profile: &Profile) -> Result<Self, Error> {
        let shared = site.state.join("clients").join(client.name());
        let dir = shared.join(&sha256(site.root.as_os_str().as_bytes())[..16]);
        fs::create_dir_all(&dir).context(format_args!("create {}", dir.display()))?;
        let own = client.folder(&site.home);
        // An earlier run's mount points are not settings.
        for entry in fs::read_dir(&dir).into_iter().flatten().flatten() {
            let mounted = profile.files.iter().any(|(name, _)| entry.file_name() == *name);
            let empty = entry.metadata().is_ok_and(|file| file.is_file() && file.len() == 0);
            let shown = is_shown(profile, &entry.file_name().to_string_lossy());
            if empty && shown && !mounted && !own.join(entry.file_name()).exists() {
                let _ = fs::remove_file(entry.path());
            }
        }
        if let Some((name, fresh)) = &profile.state {
            let kept = read_small(&dir.join(name)).and_then(|text| Settings::parse(&text).ok());
            let mut state = kept.unwrap_or_default();
            state.fields.extend(fresh.fields.clone());
            state.fields.retain(|key, _| fresh.fields.get(key).is_none_or(|it| !it.is_null()));
            replace(&dir.join(name), &state.bytes())?;
        }
        let mut logins = Vec::new();
        for name in profile.login_files {
            let home = Some(own.join(name))
                .filter(|file| file.exists())
                .unwrap_or_else(|| shared.join(name));
            let login = Login::new(home, dir.join(name));
            if profile.hosts.is_empty() { login.withhold() } else { logins.push(login.hand_in()?) }
        }
        if let Some(home) = &profile.mixed_login {
            let copy = dir.join(home.file_name().unwrap_or_default());
            let login = Login::new(home.clone(), copy).without_keys();
            if profile.hosts.is_empty() { login.withhold() } else { logins.push(login.hand_in()?) }
        }
        Ok(Self { dir, own, site: site.clone(), logins })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn tokens(&self) -> impl Iterator<Item = String> {
        self.logins.iter().flat_map(Login::tokens)
    }

    pub fn mounts(&self, profile: &Profile) -> Vec<Mount> {
        let (at, system) = (&profile.folder, pinion_local::cells::system_mounts());
        let mut mounts = vec![Mount::writable(&self.dir, at)];
        for entry in fs::read_dir(&self.own).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let Some(real) =
                self.real(&entry.path()).filter(|_| is_shown(profile, &name.to_string_lossy()))
            else {
                continue;
            };
            // Skills are often links into a repository of dotfiles.
            for inner in fs::read_dir(&real).into_iter().flatten().flatten() {
                if let (Ok(target), Some(real)) =
                    (inner.path().read_link(), self.real(&inner.path()))
                {
                    let spelled = lexical(&at.join(&name).join(target));
                    let mut seen = system.iter().map(Mount::at).chain([&**at, &*self.site.root]);
                    if !seen.any(|folder| spelled.starts_with(folder)) {
                        mounts.push(Mount::read_only(real, spelled));
                    }
                }
            }
            mounts.push(Mount::read_only(real, at.join(name)));
        }
        mounts.extend(
            profile.files.iter().map(|(name, content)| Mount::file(content.clone(), at.join(name))),
        );
        let lent = profile.lent.iter().filter_map(|(from, at)| Some((self.real(from)?, at)));
        mounts.extend(lent.map(|(real, at)| Mount::read_only(real, at)));
        mounts
    }

    /// The person's own folder of this name.
    pub fn own_folder(&self, name: &Path) -> Option<PathBuf> {
        self.real(&self.own.join(name)).filter(|real| real.is_dir())
    }

    /// Where a link leads, unless that holds the project or Pinion's state.
    fn real(&self, path: &Path) -> Option<PathBuf> {
        let private = [&self.site.root, &self.site.state];
        path.canonicalize().ok().filter(|real| !private.iter().any(|path| path.starts_with(real)))
    }

    /// A login that is renewed on one side stops working on the other, so both are kept alike.
    pub fn keeping_login<T>(mut self, run: impl FnOnce() -> T) -> T {
        let (running, ended) = channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                loop {
                    let last = ended.recv_timeout(Duration::from_secs(1))
                        != Err(RecvTimeoutError::Timeout);
                    self.logins.iter_mut().for_each(Login::reconcile);
                    if last {
                        return;
                    }
                }
            });
            let result = run();
            drop(running);
            result
        })
    }
}

fn is_shown(profile: &Profile, name: &str) -> bool {
    profile.shown.contains(&name) || SHARED_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

fn lexical(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut whole, part| {
        match part {
            std::path::Component::ParentDir => drop(whole.pop()),
            part => whole.push(part),
        }
        whole
    })
}
