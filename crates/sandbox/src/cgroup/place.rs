//! Finds the cgroup below which this process makes those of its jobs.

use super::systemd;
use rustix::fs::{Access, access, getxattr};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

const ROOT: &str = "/sys/fs/cgroup";
const CONTROLLERS: [&str; 3] = ["memory", "pids", "cpu"];
/// A cgroup that limits its children cannot hold processes itself, so they move here.
const LEAF: &str = "pinion-supervisor";

pub(super) struct Place {
    pub dir: PathBuf,
    /// Those that its children get.
    controllers: Vec<&'static str>,
}

impl Place {
    pub fn has(&self, controller: &str) -> bool {
        self.controllers.contains(&controller)
    }

    fn at(dir: &Path) -> Option<Self> {
        let enable =
            |name: &&str| fs::write(dir.join("cgroup.subtree_control"), format!("+{name}"));
        let controllers: Vec<_> = CONTROLLERS.into_iter().filter(|it| enable(it).is_ok()).collect();
        (!controllers.is_empty()).then(|| Self { dir: dir.into(), controllers })
    }
}

pub(super) fn find() -> Option<&'static Place> {
    static FOUND: OnceLock<Option<Place>> = OnceLock::new();
    FOUND.get_or_init(|| delegated().or_else(by_systemd)).as_ref()
}

fn by_systemd() -> Option<Place> {
    // Every unit has a limit on its tasks. Any other was asked for, and must go on covering jobs.
    let from = own().filter(|it| !has_limits(it, &["memory.max", "memory.high", "cpu.max"]))?;
    // A user's systemd does not mark the scopes that it delegates.
    systemd::enter_new_scope(&from, own).then(own)?.and_then(|scope| below(&scope))
}

fn own() -> Option<PathBuf> {
    let listed = fs::read_to_string("/proc/self/cgroup").ok()?;
    let path = listed.lines().find_map(|line| line.strip_prefix("0::/"))?;
    // A path with `..` lies outside this cgroup namespace.
    let dir: PathBuf = Path::new(ROOT).join(path).components().collect();
    (!path.starts_with("..") && dir.join("cgroup.controllers").exists()).then_some(dir)
}

/// Below this process's own cgroup, or beside it if that takes a job out from under no limit.
fn delegated() -> Option<Place> {
    let own = own()?;
    let is_limited = || has_limits(&own, &["memory.max", "memory.high", "pids.max", "cpu.max"]);
    let beside = own.parent().filter(|it| is_delegated(it) && !is_unit(&own) && !is_limited());
    beside.and_then(Place::at).or_else(|| is_delegated(&own).then(|| below(&own))?)
}

fn below(own: &Path) -> Option<Place> {
    let offered = fs::read_to_string(own.join("cgroup.controllers")).ok()?;
    offered.split_whitespace().find(|it| CONTROLLERS.contains(it))?;
    // Only the kernel's own root has no type, and it may hold processes.
    if own.join("cgroup.type").exists() {
        move_processes(own, &own.join(LEAF))?;
    }
    Place::at(own)
}

fn move_processes(from: &Path, to: &Path) -> Option<()> {
    fs::create_dir_all(to).ok()?;
    for pid in fs::read_to_string(from.join("cgroup.procs")).ok()?.lines() {
        // It may have ended. If it stays, no controller can be enabled.
        let _ = fs::write(to.join("cgroup.procs"), pid);
    }
    Some(())
}

/// Being able to write is not enough in systemd's tree, of which it has to be the only writer.
fn is_delegated(dir: &Path) -> bool {
    let is_marked = |name| getxattr(dir, name, &mut [0; 1][..]).is_ok();
    let is_a_managers =
        dir.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"user@"));
    let is_free = match is_unit(dir) {
        true => !is_a_managers && ["user.delegate", "trusted.delegate"].into_iter().any(is_marked),
        false => dir != Path::new(ROOT) || !systemd::is_running(),
    };
    is_free && access(dir.join("cgroup.subtree_control"), Access::WRITE_OK).is_ok()
}

fn is_unit(dir: &Path) -> bool {
    dir.extension().is_some_and(|kind| kind == "slice" || kind == "scope" || kind == "service")
}

fn has_limits(dir: &Path, files: &[&str]) -> bool {
    let is_set = |file| fs::read_to_string(dir.join(file)).is_ok_and(|it| !it.starts_with("max"));
    files.iter().any(is_set)
}
