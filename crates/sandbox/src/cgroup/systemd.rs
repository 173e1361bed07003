//! Asks systemd for a delegated scope.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// Never from `PATH`, which a project could have a hand in.
const BUSCTL: [&str; 2] = ["/usr/bin/busctl", "/run/current-system/sw/bin/busctl"];
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) fn is_running() -> bool {
    Path::new("/run/systemd/system").is_dir()
}

/// Moves this process out of the cgroup `from`. `own` says where it is.
pub(super) fn enter_new_scope(from: &Path, own: fn() -> Option<PathBuf>) -> bool {
    let Some(busctl) = BUSCTL.into_iter().find(|it| Path::new(it).exists()) else { return false };
    // A system service's limits and its stop have to go on covering its jobs.
    let in_a_service = from.extension().is_none_or(|kind| kind != "scope")
        && !from.iter().any(|part| part == "user.slice");
    if !is_running() || in_a_service {
        return false;
    }
    let (user, pid) = (rustix::process::geteuid(), std::process::id().to_string());
    let unit = format!("pinion-{pid}.scope");
    let asked = Command::new(busctl)
        .env_clear()
        .env("XDG_RUNTIME_DIR", format!("/run/user/{}", user.as_raw()))
        .current_dir("/")
        .args([if user.is_root() { "--system" } else { "--user" }, "--timeout=10", "call"])
        .args(["org.freedesktop.systemd1", "/org/freedesktop/systemd1"])
        .args(["org.freedesktop.systemd1.Manager", "StartTransientUnit", "ssa(sv)a(sa(sv))"])
        .args([&unit, "fail", "4", "PIDs", "au", "1", &pid, "Delegate", "b", "true"])
        // By default systemd stops the whole scope when one command runs out of memory.
        .args(["OOMPolicy", "s", "continue", "CollectMode", "s", "inactive-or-failed", "0"])
        .stdin(Stdio::null())
        .output();
    let started = Instant::now();
    while asked.as_ref().is_ok_and(|it| it.status.success()) && started.elapsed() < PATIENCE {
        if own().is_some_and(|now| now.ends_with(&unit)) {
            return true;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    false
}
