//! The steps by which init gives up its powers. Every command inherits the result.

use super::filter;
use crate::spec::PROCESS_SLACK;
use crate::{Mount, Spec, sys};
use landlock::{
    ABI, Access, AccessFs, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetStatus, Scope,
};
use pinion_error::{Context, Error};
use rustix::process::{DumpableBehavior, Resource, Rlimit, geteuid, getrlimit, setrlimit};
use rustix::thread::{CapabilitySet as Caps, CapabilitySets};
use std::os::fd::OwnedFd;
use std::path::Path;

/// Whether the kernel will enforce the limit.
pub fn limit_processes(limit: Option<u64>) -> Result<bool, Error> {
    let Some(limit) = limit else { return Ok(false) };
    let most = getrlimit(Resource::Nproc).maximum.unwrap_or(u64::MAX);
    let limit = Some(limit.saturating_add(PROCESS_SLACK).min(most));
    setrlimit(Resource::Nproc, Rlimit { current: limit, maximum: limit })
        .context("limit processes")?;
    Ok(!geteuid().is_root())
}

pub fn drop_privileges() -> Result<(), Error> {
    // Root keeps what it needs to work on other users' files, and those only within the cell.
    let ordinary_work = Caps::CHOWN
        | Caps::DAC_OVERRIDE
        | Caps::FOWNER
        | Caps::FSETID
        | Caps::KILL
        | Caps::SETGID
        | Caps::SETUID
        | Caps::NET_BIND_SERVICE
        | Caps::SYS_CHROOT;
    keep_only(ordinary_work)
}

/// Root keeps these capabilities, and a user none.
pub fn keep_only(wanted: Caps) -> Result<(), Error> {
    let held = rustix::thread::capabilities(None).context("read the capabilities")?.permitted;
    let kept = if geteuid().is_root() { wanted & held } else { Caps::empty() };
    let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: Caps::empty() };
    rustix::thread::set_capabilities(None, sets).context("drop the capabilities")?;
    // This also keeps root from getting the others back at `execve`.
    rustix::thread::set_no_new_privs(true).context("forbid new privileges")?;
    // Commands share our uid, and must not reach our memory or descriptors.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable).context("shield init")
}

/// Landlock repeats what the mounts say, and keeps signals and tracing within the cell.
/// Returns its version, or `None` on a kernel without it.
pub fn apply_landlock(spec: &Spec) -> Result<Option<u32>, Error> {
    // The first version forbids every rename between folders.
    let Some(version) = sys::landlock_version().filter(|&version| version >= 2) else {
        return Ok(None);
    };
    let writable = spec.mounts.iter().filter(|mount| mount.is_writable()).map(Mount::at);
    let restrict = || -> Result<RulesetStatus, Box<dyn std::error::Error>> {
        let abi = ABI::V6;
        let mut rules = Ruleset::default()
            .handle_access(AccessFs::from_all(abi))?
            .scope(Scope::from_all(abi))?
            .create()?
            .add_rule(PathBeneath::new(PathFd::new("/")?, AccessFs::from_read(abi)))?;
        for path in writable.chain(["/dev", "/proc"].map(Path::new)) {
            rules =
                rules.add_rule(PathBeneath::new(PathFd::new(path)?, AccessFs::from_all(abi)))?;
        }
        Ok(rules.restrict_self()?.ruleset)
    };
    match restrict().map_err(|error| Error::failed("apply Landlock", error))? {
        RulesetStatus::NotEnforced => Ok(None),
        _ => Ok(Some(version)),
    }
}

/// Returns the descriptor that gets renames, unless an outer sandbox holds the only one.
pub fn filter_system_calls() -> Result<Option<OwnedFd>, Error> {
    sys::install_filter_and_listen(&filter::program(true))
        .map(Some)
        .or_else(|_| sys::install_filter(&filter::program(false)).map(|()| None))
        .context("install the seccomp filter")
}
