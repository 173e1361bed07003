//! What the landlock level cannot do, and therefore refuses or works around.

use pinion_error::Context;
use pinion_error::Error;
use pinion_gate::plan::{Stage, UnlistedHost};
use pinion_gate::{Grant, Plan};
use pinion_store::Level;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Refuses `what` unless the level has namespaces.
pub fn require_namespaces(level: Level, what: &str) -> Result<(), Error> {
    match level {
        Level::Namespaces => Ok(()),
        Level::Landlock => Err(Error::new(format!("{what} needs namespaces, and this job runs at the landlock level")).with_help("start a job with `--sandbox namespaces`; `pinion doctor` prints what this host needs for that")),
    }
}

pub fn check_plan(level: Level, plan: &Plan) -> Result<(), Error> {
    let network = &plan.network;
    for (key, is_used) in [
        ("network.hosts", !network.hosts.is_empty()),
        ("network.unlisted = \"ask\"", network.unlisted == UnlistedHost::Ask),
        ("network.registry", !network.registry.is_empty()),
        ("network.credential", !network.credential.is_empty()),
        ("network.reach", !network.reach.is_empty()),
        ("network.publish", !network.publish.is_empty()),
    ] {
        if plan.stage == Stage::Execute && is_used {
            require_namespaces(level, key)?;
        }
    }
    Ok(())
}

pub(crate) fn check_grant(level: Level, grant: &Grant) -> Result<(), Error> {
    if grant.hosts.is_empty() && grant.secrets.is_empty() {
        return Ok(());
    }
    require_namespaces(level, "a grant of hosts or secrets")
}

/// A linked worktree's `.git` file names a folder that only a mount could show, so in a copy it
/// must name that folder's copy. `copies` are the trees and where they are, the project first.
pub(super) fn repoint_worktree(copies: &[(&Path, PathBuf)]) -> Result<(), Error> {
    let [(root, copy), outer @ ..] = copies else { return Ok(()) };
    // The person's file, as the job may have rewritten its own.
    let text = if outer.is_empty() { None } else { fs::read(root.join(".git")).ok() };
    let named = text.as_ref().and_then(|text| text.strip_prefix(b"gitdir:"));
    let named = named.map(|name| root.join(OsStr::from_bytes(name.trim_ascii())));
    let Some(named) = named.and_then(|folder| folder.canonicalize().ok()) else { return Ok(()) };
    let moved = outer
        .iter()
        .find_map(|(at, copy)| Some(copy.join(named.strip_prefix(at.canonicalize().ok()?).ok()?)));
    let file = copy.join(".git");
    let Some(moved) = moved.filter(|_| file.symlink_metadata().is_ok_and(|it| it.is_file())) else {
        return Ok(());
    };
    let line = [b"gitdir: ", moved.as_os_str().as_bytes(), b"\n"].concat();
    let written = fs::remove_file(&file).and_then(|()| File::create_new(&file)?.write_all(&line));
    written.context("point the worktree's copy at its git folder")
}

/// The filter kills a program whose system calls it cannot judge, which shells report so.
const BAD_SYSTEM_CALL: i32 = 128 + rustix::process::Signal::SYS.as_raw();

pub(crate) fn explain_exit(level: Level, answer: &pinion_store::Answer) -> Option<Vec<String>> {
    let note = match level {
        _ if answer.exit_code != Some(BAD_SYSTEM_CALL) => return None,
        _ if !cfg!(target_arch = "x86_64") => {
            "A 32-bit program cannot run in a job on this processor: it is ended with SIGSYS."
        }
        Level::Landlock => {
            "A 32-bit program cannot run at the landlock level: it is ended with SIGSYS. It runs with `--sandbox namespaces`."
        }
        Level::Namespaces => return None,
    };
    Some(vec![note.into()])
}
