//! Which paths may go into a plan that nobody typed.

use crate::Project;
use crate::files::{is_archive, name, read};
use crate::tools::among;
use pinion_gate::hidden::{self, Entry, Secrecy};
use pinion_gate::plan::HostPath;
use pinion_gate::{Plan, ProjectPath};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// What every job has, or has of its own.
const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /snap /nix/store /gnu/store \
    /run/current-system /proc /sys /dev";
/// Where services keep their data, sockets and secrets.
const SERVICES: &str = "/run /boot /var/run /var/lib /var/log /var/spool /var/mail /var/backups";
const WIDE: [&str; 4] = [".local/share", ".local/state", ".config", ".cache"];
const PERSONAL: &str = "Desktop Documents Downloads Dropbox Mail Music Pictures Videos snap";
const HOME_MARKS: &str = ".ssh .gnupg .aws .bash_history .zsh_history NTUSER.DAT";
const SECRET_WORDS: &str = "secret* credential* password* private keys tokens vault wallet*";

fn is_below(folders: &str, path: &Path) -> bool {
    folders.split_ascii_whitespace().any(|folder| path.starts_with(folder))
}

pub fn is_system(path: &Path) -> bool {
    is_below(SYSTEM, path)
}

/// Every job sees `/opt` too. A plan lists tools there only for its verifiers' `PATH`.
pub fn is_always_shown(path: &Path) -> bool {
    is_system(path) || path.starts_with("/opt")
}

pub fn is_of_a_service(path: &Path) -> bool {
    is_below(SERVICES, path)
}

fn in_project(project: &Project, path: &Path) -> bool {
    path.starts_with(&project.root)
        || path.canonicalize().is_ok_and(|p| p.starts_with(&project.root))
}

/// A home, or a folder of all of a user's tools, or one that holds the project or Pinion's state.
/// It goes by the path alone.
pub fn is_broad(project: &Project, path: &Path) -> bool {
    let is_wide = |home: &Path| WIDE.iter().any(|wide| home.join(wide).starts_with(path));
    let is_a_home =
        ["/home", "/var/home"].iter().any(|homes| path.parent() == Some(homes.as_ref()));
    is_wide(&project.home)
        || is_wide(project.real_home())
        || is_a_home
        || [&project.root, &project.state].iter().any(|own| own.starts_with(path))
        || ["/tmp", "/var/tmp", "/root", "/home", "/opt"]
            .iter()
            .any(|it| Path::new(it).starts_with(path))
}

pub fn secrecy(path: &Path, entry: Entry) -> Secrecy {
    let path = ProjectPath::root().resolve(Path::new("/"), path.as_os_str().as_bytes());
    path.map_or(Secrecy::Hidden, |path| hidden::built_in(&path, entry))
}

/// Whether the path exists, needs listing, and is fit to be shown to a job.
pub fn may_show(project: &Project, path: &Path) -> bool {
    let Ok(real) = path.canonicalize() else { return false };
    let entry = if real.is_dir() { Entry::Folder } else { Entry::File };
    let is_fit = |path: &Path| !is_broad(project, path) && secrecy(path, entry) != Secrecy::Hidden;
    (real.is_dir() || real.is_file())
        && !is_system(path)
        && !is_below("/proc /sys /dev", &real)
        && !in_project(project, path)
        && !real.starts_with(&project.state)
        && is_fit(path)
        && is_fit(&real)
}

/// Whether a tool's settings hold a login.
pub fn holds_login(settings: &[u8]) -> bool {
    // Bundler keeps one under its server's name, as `BUNDLE_GEMS__EXAMPLE__COM`.
    let is_bundlers = |line: &str| {
        let key = line.strip_prefix("BUNDLE_").and_then(|rest| rest.split_once("__"));
        key.is_some_and(|(first, _)| !among("BUILD GEM LOCAL MIRROR PATH", first))
    };
    hidden::holds_credentials(settings)
        || String::from_utf8_lossy(settings).lines().any(is_bundlers)
}

/// Whether the path's spelling suggests that it is private. Hidden folders are where programs keep
/// logins. The part that it shares with the project's path says nothing.
pub fn looks_private(project: &Project, path: &Path) -> bool {
    let shared = path.ancestors().find(|up| project.root.starts_with(up)).unwrap_or(path);
    let rest = path.strip_prefix(shared).unwrap_or(path);
    let is_users_prefix = ["bin", "lib", "lib64", "include"]
        .iter()
        .any(|part| path.starts_with(project.home.join(".local").join(part)));
    let mut parts = rest.iter().map(|part| part.to_string_lossy().to_lowercase());
    is_broad(project, path)
        || is_of_a_service(path)
        || is_personal_folder(project, path)
        || path.components().count() < 3
        || !is_users_prefix && parts.any(|part| part.starts_with('.') || among(SECRET_WORDS, &part))
}

pub fn is_personal(project: &Project, path: &Path) -> bool {
    path.ancestors().any(|up| is_personal_folder(project, up) && !project.root.starts_with(up))
}

/// Such as `~/Downloads` itself, which one script or archive in it does not make a package.
fn is_personal_folder(project: &Project, path: &Path) -> bool {
    let is_home = |up: &Path| up == project.home || up == project.real_home();
    path.parent().is_some_and(is_home) && among(PERSONAL, name(path))
}

/// Whether what is at the path is a home by its content, or a file with a credential.
pub fn holds_private(path: &Path) -> bool {
    HOME_MARKS.split(' ').any(|mark| path.join(mark).exists())
        || !is_archive(path) && holds_login(read(path).as_bytes())
}

/// Whether a job under the plan finds `path`.
pub fn is_shown(project: &Project, plan: &Plan, path: &Path) -> bool {
    let listed = plan.files.outside.iter().chain(&plan.files.cache);
    let mut listed = listed.map(|entry| entry.expand(&project.home));
    is_always_shown(path)
        || path.starts_with(&project.root)
        || listed.any(|entry| {
            path.starts_with(&entry) || entry.canonicalize().is_ok_and(|it| path.starts_with(it))
        })
}

/// The path as a plan writes it, if it can.
pub fn spell(project: &Project, path: &Path) -> Option<String> {
    let below_home = path.strip_prefix(&project.home).or(path.strip_prefix(project.real_home()));
    let path = below_home.map_or(path.into(), |rest| Path::new("~").join(rest));
    let text = path.to_str()?.trim_end_matches('/');
    HostPath::try_from(text.to_owned()).ok().map(String::from)
}
