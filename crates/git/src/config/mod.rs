//! Git's settings: the person's, and what a job or a verifier gets of them.

mod copy;
mod include;
mod overrides;
mod passed;
mod setting;

pub use copy::without_credentials;
pub use overrides::overrides;

pub(crate) use copy::for_job;
pub(crate) use include::{Includes, expand};
pub(crate) use passed::from_elsewhere;
pub(crate) use setting::{Setting, write};

use crate::id::Hash;
use std::env::var_os;
use std::path::{Path, PathBuf};

/// The settings of every file that git reads, with includes followed, the weakest first.
pub struct Config {
    home: PathBuf,
    settings: Vec<Setting>,
    /// How many of them are the system's and the user's.
    outside_repo: usize,
}

impl Config {
    /// `repo` is the git folder and the common one.
    pub(crate) fn load(home: &Path, repo: Option<(&Path, &Path)>) -> Self {
        let first = Self::read(&Includes { home, repo, remote_urls: Vec::new() });
        let mut conditions = first.settings.iter().filter_map(|it| it.subsection.as_ref());
        if !conditions.any(|condition| condition.starts_with(include::ON_REMOTE)) {
            return first;
        }
        Self::read(&Includes { home, repo, remote_urls: include::remote_urls(&first.settings) })
    }

    fn read(includes: &Includes) -> Self {
        let files = user_files(includes.home);
        let settings: Vec<_> = files.iter().flat_map(|file| includes.read(file)).collect();
        let mut config =
            Self { home: includes.home.into(), outside_repo: settings.len(), settings };
        if let Some((git_dir, common_dir)) = includes.repo {
            config.settings.extend(includes.read(&common_dir.join("config")));
            if config.is_on("extensions.worktreeconfig") {
                config.settings.extend(includes.read(&git_dir.join("config.worktree")));
            }
        }
        config
    }

    /// Without what the repository itself sets.
    pub(crate) fn of_user(mut self) -> Self {
        self.settings.truncate(self.outside_repo);
        self
    }

    pub(crate) fn settings(&self) -> &[Setting] {
        &self.settings
    }

    fn last(&self, key: &str) -> Option<&Setting> {
        self.settings.iter().rfind(|setting| setting.is(key))
    }

    /// `key` is `section.name`, in lower case.
    pub fn value(&self, key: &str) -> Option<&[u8]> {
        self.last(key).map(Setting::text)
    }

    /// The value of whichever of `keys` is set last. They may have a subsection.
    pub(crate) fn last_of(&self, keys: &[&str]) -> Option<&[u8]> {
        let is_among = |Setting { section, subsection, name, .. }: &&Setting| {
            let middle =
                subsection.as_deref().map(|it| format!("{}.", String::from_utf8_lossy(it)));
            keys.contains(&&*format!("{section}.{}{name}", middle.unwrap_or_default()))
        };
        self.settings.iter().rfind(is_among).map(Setting::text)
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.last(key).is_some_and(|setting| setting.value.as_deref().is_none_or(is_true))
    }

    /// The file that `key` names, or else the one of this name in the user's folder for git.
    pub(crate) fn file(&self, key: &str, default: &str) -> PathBuf {
        let named = self.value(key).map(|path| include::expand(path, &self.home));
        named.unwrap_or_else(|| user_folder(&self.home).join(default))
    }
}

/// What a repository with this `config` names its objects with.
pub(crate) fn hash(text: &[u8]) -> Hash {
    let settings = setting::parse(text).unwrap_or_default();
    match settings.iter().rfind(|it| it.is("extensions.objectformat")).map(Setting::text) {
        Some(b"sha256") => Hash::Sha256,
        _ => Hash::Sha1,
    }
}

fn is_true(value: &[u8]) -> bool {
    !matches!(&value.to_ascii_lowercase()[..], b"" | b"0" | b"false" | b"no" | b"off")
}

fn user_folder(home: &Path) -> PathBuf {
    let named = var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    named.unwrap_or_else(|| home.join(".config")).join("git")
}

fn user_files(home: &Path) -> Vec<PathBuf> {
    let no_system = var_os("GIT_CONFIG_NOSYSTEM").is_some_and(|it| is_true(it.as_encoded_bytes()));
    let system = match var_os("GIT_CONFIG_SYSTEM") {
        _ if no_system => Vec::new(),
        Some(file) => vec![file.into()],
        // The second is that of a git built from source.
        None => vec!["/etc/gitconfig".into(), "/usr/local/etc/gitconfig".into()],
    };
    let global = match var_os("GIT_CONFIG_GLOBAL") {
        Some(file) => vec![file.into()],
        None => vec![user_folder(home).join("config"), home.join(".gitconfig")],
    };
    [system, global].concat()
}
