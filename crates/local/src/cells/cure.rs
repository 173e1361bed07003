//! From a step that failed, and the host's settings, to the likely cause and its cure.

use pinion_error::Error;
use pinion_store::Level;
use rustix::io::Errno;
use std::path::{Path, PathBuf};

/// Why a level cannot be built, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Cure {
    pub cause: &'static str,
    /// A sentence, and then lines to paste, each indented.
    pub fix: String,
}

/// The error for a cell that could not be built.
pub(crate) fn cannot_build(level: Level, error: &Error) -> Error {
    let failed =
        Error::new(format!("the sandbox cannot be built, so nothing ran: {}", error.cause()));
    let Some(Cure { cause, fix }) = Cure::of(level, error) else {
        return failed.with_help("`pinion doctor` tries each mechanism and prints the cure");
    };
    let weaker = match level {
        Level::Namespaces => {
            "\nOr choose `--sandbox landlock` (PINION_SANDBOX=landlock), which is weaker but needs no namespaces; `pinion doctor` tries both."
        }
        Level::Landlock => "",
    };
    failed.with_help(format!("most likely {cause}. {fix}{weaker}"))
}

impl Cure {
    pub(crate) fn of_other_listener() -> Self {
        Self {
            cause: "an outer sandbox holds the only seccomp listener",
            fix: "Run Pinion outside that sandbox. WSL 2 holds it for its mirrored networking: there, put this under `[wsl2]` in Windows' .wslconfig, and run `wsl --shutdown`:\n    networkingMode=NAT".into(),
        }
    }

    pub(crate) fn of(level: Level, error: &Error) -> Option<Self> {
        Host::read().cure(
            level,
            error.step().unwrap_or_default(),
            error.os_code().map(Errno::from_raw_os_error),
        )
    }
}

/// The settings that can stand in a sandbox's way.
#[derive(Debug, Default)]
pub(crate) struct Host {
    apparmor_restricts: bool,
    debian_switch_off: bool,
    none_allowed: bool,
    container: bool,
    pod: bool,
    podman: bool,
    gvisor: bool,
    /// An AppArmor profile is enforced on this process.
    confined: bool,
    old_kernel: bool,
    filtered: bool,
    binary: PathBuf,
}

const DOCKER_FLAGS: &str = "Start the container with these flags, which loosen its own walls:\n    \
    --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined";

const POD_SETTINGS: &str = "Give the Pod these settings, which loosen its own walls:
    spec:
      hostUsers: false
      containers:
        - securityContext:
            procMount: Unmasked
            seccompProfile: {type: Unconfined}
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            runAsUser: 1000";

/// The first with `mount_setattr`.
const OLDEST_KERNEL: [u32; 2] = [5, 12];

impl Host {
    pub fn read() -> Self {
        let text = |path: &str| std::fs::read_to_string(path).unwrap_or_default();
        let is = |name: &str, value| text(&format!("/proc/sys/{name}")).trim() == value;
        let release = text("/proc/sys/kernel/osrelease");
        let numbers = release.split(['.', '-']).map_while(|part| part.trim().parse::<u32>().ok());
        Self {
            podman: Path::new("/run/.containerenv").exists(),
            // It reports a made-up kernel, always with this date.
            gvisor: text("/proc/version").contains("Sun Jan 10 15:06:54 PST 2016"),
            confined: text("/proc/self/attr/apparmor/current").trim().ends_with("(enforce)"),
            old_kernel: !release.is_empty() && numbers.lt(OLDEST_KERNEL),
            apparmor_restricts: is("kernel/apparmor_restrict_unprivileged_userns", "1"),
            debian_switch_off: is("kernel/unprivileged_userns_clone", "0"),
            none_allowed: is("user/max_user_namespaces", "0"),
            container: ["/.dockerenv", "/run/.containerenv", "/run/secrets/kubernetes.io"]
                .iter()
                .any(|path| Path::new(path).exists()),
            // A supervisor has none of the Pod's variables.
            pod: text("/etc/hosts").starts_with("# Kubernetes-managed"),
            filtered: text("/proc/self/status").contains("\nSeccomp:\t2"),
            binary: std::env::current_exe().unwrap_or_default(),
        }
    }

    /// `None` if the failure is not the host's doing.
    pub fn cure(&self, level: Level, step: &str, errno: Option<Errno>) -> Option<Cure> {
        let (cause, fix) = match level {
            _ if self.gvisor => (
                "this is gVisor, which lacks the mechanisms of both levels",
                "Use a runtime with a Linux kernel, such as runc, crun or Kata.".into(),
            ),
            Level::Namespaces if self.old_kernel => (
                "the kernel is too old",
                "Boot Linux 5.12 or later. Pinion is tested from 6.1 on.".into(),
            ),
            Level::Namespaces => self.for_namespaces(step, errno?)?,
            Level::Landlock => self.for_landlock(step, errno)?,
        };
        Some(Cure { cause, fix })
    }

    fn for_namespaces(&self, step: &str, errno: Errno) -> Option<(&'static str, String)> {
        let first = step == "create a user namespace";
        // A later mount is of the plan's or the job's own paths.
        let early = (!step.contains('/') && step.contains("namespace"))
            || ["loopback", "mounts private", "sandbox's root", "change the root"]
                .iter()
                .any(|words| step.ends_with(words))
            || step == "mount /proc";
        let refused = early && matches!(errno, Errno::PERM | Errno::ACCESS | Errno::NOSYS);
        Some(match errno {
            Errno::NOSPC if first && self.none_allowed => {
                ("user namespaces are switched off", sysctl(&["user.max_user_namespaces=16384"]))
            }
            Errno::NOSPC if step.starts_with("create") => (
                "the host allows no more namespaces",
                sysctl(&["user", "pid", "mnt", "net", "ipc"].map(|kind| format!("user.max_{kind}_namespaces=16384"))),
            ),
            Errno::INVAL if first => (
                "the kernel was built without user namespaces",
                "Boot a kernel that has CONFIG_USER_NS and CONFIG_PID_NS.".into(),
            ),
            Errno::NODEV if step.starts_with("mount ") => (
                "the kernel has not loaded its overlay file system",
                "Load it:\n    sudo modprobe overlay".into(),
            ),
            _ if !refused => return None,
            _ if self.pod => ("the Pod refuses namespaces or mounts", POD_SETTINGS.into()),
            _ if first && self.debian_switch_off => (
                "user namespaces are switched off for ordinary users",
                sysctl(&["kernel.unprivileged_userns_clone=1"]),
            ),
            // AppArmor lets the namespace be made, and then refuses all use of it.
            _ if first && self.filtered && !self.container => (
                "a seccomp filter around Pinion refuses namespaces",
                format!("Run Pinion outside that sandbox, or outside a unit with RestrictNamespaces. If it is Docker: {DOCKER_FLAGS}"),
            ),
            _ if self.podman => (
                "podman masks parts of /proc",
                "Start the container with this flag:\n    --security-opt unmask=ALL".into(),
            ),
            _ if self.container || step == "mount /proc" => {
                ("the container refuses namespaces or mounts", DOCKER_FLAGS.into())
            }
            _ if self.confined => (
                "the AppArmor profile that Pinion runs under denies namespaces",
                format!("Add `userns,` to the profile that /proc/self/attr/current names. Or: {}", apparmor_profile(&self.binary)),
            ),
            _ if self.apparmor_restricts => (
                "AppArmor lets only programs with a profile use namespaces",
                apparmor_profile(&self.binary),
            ),
            _ => (
                "a security policy or a chroot refuses namespaces",
                "Run Pinion outside any chroot, and look for a denial:\n    sudo journalctl -k -g 'apparmor|avc'".into(),
            ),
        })
    }

    fn for_landlock(&self, step: &str, errno: Option<Errno>) -> Option<(&'static str, String)> {
        Some(match (step, errno) {
            ("apply Landlock", None) => (
                "Landlock is missing or too old",
                "Boot Linux 6.2 or later, with `landlock` in the list of its `lsm=` parameter. A container needs Docker 23 or later.".into(),
            ),
            ("install the seccomp filter", Some(Errno::BUSY)) => {
                let Cure { cause, fix } = Cure::of_other_listener();
                (cause, fix)
            }
            _ => return None,
        })
    }
}

fn sysctl(settings: &[impl AsRef<str>]) -> String {
    let settings: Vec<_> = settings.iter().map(AsRef::as_ref).collect();
    format!(
        "Allow them, now and after a restart:\n    printf '%s\\n' {} | sudo tee /etc/sysctl.d/60-pinion.conf\n    sudo sysctl --system",
        settings.join(" ")
    )
}

fn apparmor_profile(binary: &Path) -> String {
    // In a profile the path is a pattern, so whatever could be special is spelled in octal.
    let spell = |&byte: &u8| match byte {
        b'/' | b'.' | b'-' | b'_' | b' ' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    let path: String = binary.as_os_str().as_encoded_bytes().iter().map(spell).collect();
    format!(
        "Give this binary a profile:\n    \
         printf '%s\\n' 'abi <abi/4.0>,' 'profile pinion \"{path}\" flags=(unconfined) {{' '  userns,' '}}' | sudo tee /etc/apparmor.d/pinion\n    \
         sudo apparmor_parser -r /etc/apparmor.d/pinion"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fix(host: &Host, step: &str, errno: Errno) -> String {
        host.cure(Level::Namespaces, step, Some(errno)).map(|cure| cure.fix).unwrap_or_default()
    }

    #[test]
    fn ubuntu_gets_a_profile_for_this_binary() {
        let binary = "/opt/my tools/it's*/pinion".into();
        let host = Host { apparmor_restricts: true, binary, ..Host::default() };
        for step in [
            "map the user into the namespace",
            "create mount, network and IPC namespaces",
            "bring up the loopback",
        ] {
            let fix = fix(&host, step, Errno::PERM);
            assert!(
                fix.contains(r#""/opt/my tools/it\047s\052/pinion" flags=(unconfined)"#),
                "{fix}"
            );
        }
    }

    #[test]
    fn a_container_gets_flags_even_on_an_ubuntu_host() {
        let host =
            Host { apparmor_restricts: true, container: true, filtered: true, ..Host::default() };
        for step in ["create a user namespace", "make the mounts private", "mount /proc"] {
            assert_eq!(fix(&host, step, Errno::PERM), DOCKER_FLAGS);
        }
    }

    #[test]
    fn each_kind_of_host_gets_its_own_cure() {
        let usual = Host::default;
        for (host, step, cure) in [
            (Host { podman: true, container: true, ..usual() }, "mount /proc", "unmask=ALL"),
            (Host { gvisor: true, old_kernel: true, ..usual() }, "mount /proc", "runc"),
            (Host { old_kernel: true, ..usual() }, "mount /usr", "Linux 5.12"),
            (Host { confined: true, ..usual() }, "create a user namespace", "`userns,`"),
        ] {
            assert!(fix(&host, step, Errno::ACCESS).contains(cure), "{host:?}");
        }
    }

    #[test]
    fn switches_get_their_sysctl() {
        let host = Host { debian_switch_off: true, none_allowed: true, ..Host::default() };
        let step = "create a user namespace";
        assert!(fix(&host, step, Errno::PERM).contains("kernel.unprivileged_userns_clone=1"));
        assert!(fix(&host, step, Errno::NOSPC).contains("user.max_user_namespaces=16384"));
    }

    #[test]
    fn a_path_of_the_plan_is_not_blamed_on_the_host() {
        let host = Host { apparmor_restricts: true, ..Host::default() };
        assert_eq!(fix(&host, "mount /home/user/.cargo", Errno::ACCESS), "");
        assert_eq!(fix(&host, "mount /srv/namespaces", Errno::ACCESS), "");
    }
}
