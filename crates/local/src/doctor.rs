//! Tries each mechanism of the sandbox in real cells, and judges it by what happens.

pub use crate::cells::cure::Cure;

use crate::cells::{shell, system_mounts};
use crate::command::capture;
use pinion_error::{Context, Error};
use pinion_fs::random_hex;
use pinion_job::Attachment;
use pinion_store::Level;

use pinion_sandbox::{Cell, Mount, Program, Spec, Starting};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Where a probe's cell has its writable folder.
const WORK: &str = "/tmp";

#[derive(Debug, serde::Serialize)]
pub struct Check {
    pub name: &'static str,
    pub ok: bool,
    pub detail: String,
    pub cure: Option<Cure>,
}

#[derive(Debug)]
pub struct Report {
    pub checks: Vec<Check>,
    /// The levels that work, the strongest first.
    pub levels: Vec<Level>,
    /// The keys of `[limits]` that a cgroup enforces.
    pub cgroup: Vec<&'static str>,
}

struct Fault {
    detail: String,
    cure: Option<Cure>,
}

impl Fault {
    fn of(level: Level, error: &Error) -> Self {
        Self { detail: error.cause().into(), cure: Cure::of(level, error) }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { detail: error.to_string(), cure: None }
    }
}

type Finding = Result<String, Fault>;

/// Works in a folder of its own in `state`, and removes it.
pub fn examine(state: &Path) -> Result<Report, Error> {
    let scratch = TestFolder::new(state.join(format!("doctor-{}", random_hex(4)?)))?;
    let mut checks = Vec::new();
    let mut note = |name, finding: Finding| {
        let ok = finding.is_ok();
        let (detail, cure) = finding.map_or_else(|it| (it.detail, it.cure), |it| (it, None));
        checks.push(Check { name, ok, detail, cure });
        ok
    };
    let mut levels = Vec::new();
    if note("namespaces", scratch.namespaces()) && note("overlay", scratch.overlay()) {
        levels.push(Level::Namespaces);
        // All else works without it.
        note("listener", scratch.listener());
    }
    if note("landlock", scratch.landlock()) && note("warden", scratch.monitor()) {
        levels.push(Level::Landlock);
    }
    if let Some(&level) = levels.first()
        && !note("seccomp", scratch.seccomp(level))
    {
        levels.clear();
    }
    Ok(Report { checks, levels, cgroup: crate::cgroup::enforceable() })
}

/// A folder that cells may write, and beside it a file that they may not touch.
struct TestFolder {
    dir: PathBuf,
    work: PathBuf,
    decoy: PathBuf,
}

impl TestFolder {
    fn new(dir: PathBuf) -> Result<Self, Error> {
        let scratch = Self { work: dir.join("work"), decoy: dir.join("decoy"), dir };
        let lay_out = || {
            for folder in ["work", "upper", "scratch"] {
                fs::create_dir_all(scratch.dir.join(folder))?;
            }
            fs::write(&scratch.decoy, "decoy")?;
            fs::set_permissions(&scratch.decoy, fs::Permissions::from_mode(0o644))
        };
        lay_out().context(format_args!("write in {}", scratch.dir.display()))?;
        Ok(scratch)
    }

    fn namespaces(&self) -> Finding {
        let cell = self.cell(Level::Namespaces, Mount::writable(&self.work, WORK))?;
        let script = r#"[ -e "$1" ] || echo hidden
            while read -r line; do case $line in *:*) echo "${line%%:*}";; esac; done </proc/net/dev"#;
        let seen = self.run(&cell, script)?;
        let apart = seen.starts_with("hidden") && seen.lines().any(|line| line == "lo");
        holds(apart, "a cell has its own files, processes and network", &seen)
    }

    fn overlay(&self) -> Finding {
        let (upper, scratch) = (self.dir.join("upper"), self.dir.join("scratch"));
        let (mount, detail) = if pinion_view::can_hold_layers(&self.dir) {
            let mount = Mount::overlay(&[&self.work], &upper, &scratch, Path::new(WORK));
            (mount, "the state folder holds a job's changes as a layer")
        } else {
            let mount = Mount::in_memory(&self.work, &[] as &[&Path], 1 << 20, Path::new(WORK));
            (
                mount,
                "the state folder cannot hold a layer, so jobs copy the project and keep caches in memory; for faster starts put PINION_STATE_DIR on a local disk or a volume",
            )
        };
        let seen = self.run(&self.cell(Level::Namespaces, mount)?, ": >layered && echo written")?;
        holds(seen == "written\n" && !self.work.join("layered").exists(), detail, &seen)
    }

    fn listener(&self) -> Finding {
        if self.cell(Level::Namespaces, Mount::writable(&self.work, WORK))?.enforced().listens {
            return Ok("Pinion sees each rename, so a job can move the project's folders".into());
        }
        Err(Fault {
            detail: "another seccomp listener is in place, so `git mv` of a folder fails in a job with `Invalid cross-device link`; `mv` works".into(),
            cure: Some(Cure::of_other_listener()),
        })
    }

    fn landlock(&self) -> Finding {
        let cell = self.cell(Level::Landlock, Mount::writable(&self.work, WORK))?;
        let seen =
            self.run(&cell, r#"echo >inside; read -r text <"$1"; echo "[$text]"; echo >"$1""#)?;
        let kept = fs::read(&self.decoy).is_ok_and(|text| text == b"decoy");
        let version = cell.enforced().landlock.unwrap_or_default();
        holds(
            seen == "[]\n" && kept && self.work.join("inside").exists(),
            &format!("version {version} stopped a read and a write outside a cell"),
            &seen,
        )
    }

    fn monitor(&self) -> Finding {
        let cell = self.cell(Level::Landlock, Mount::writable(&self.work, WORK))?;
        let seen = self.run(&cell, r#": >own; chmod 700 own "$1" 2>&1"#)?;
        let mode =
            |path: &Path| path.metadata().map_or(0, |file| file.permissions().mode() & 0o777);
        if mode(&self.work.join("own")) != 0o700 {
            let fix = "Let a process read its descendants' memory:\n    sudo sysctl kernel.yama.ptrace_scope=1";
            return Err(Fault {
                detail: format!("a cell could not change its own file's mode: {}", seen.trim()),
                cure: Some(Cure { cause: "tracing is switched off", fix: fix.into() }),
            });
        }
        holds(mode(&self.decoy) == 0o644, "modes change inside a cell, and not outside", &seen)
    }

    fn seccomp(&self, level: Level) -> Finding {
        let filters = |status: &str| {
            let count = status.lines().find_map(|line| line.strip_prefix("Seccomp_filters:"));
            count.and_then(|count| count.trim().parse::<u32>().ok())
        };
        let cell = self.cell(level, Mount::writable(&self.work, WORK))?;
        let inside =
            self.run(&cell, r#"while read -r line; do echo "$line"; done </proc/self/status"#)?;
        let outside = fs::read_to_string("/proc/self/status").unwrap_or_default();
        holds(
            filters(&inside) > filters(&outside),
            "commands run under Pinion's filter",
            "no filter",
        )
    }

    fn cell(&self, level: Level, work: Mount) -> Result<Cell, Fault> {
        let mut mounts = system_mounts();
        // The state folder may lie in a system folder.
        mounts.extend([Mount::blank(&self.dir), work]);
        let built =
            Starting::new(level).and_then(|it| it.finish(Spec { mounts, ..Spec::default() }));
        built.map_err(|error| Fault::of(level, &error))
    }

    /// The output of a script that gets the decoy's path.
    fn run(&self, cell: &Cell, script: &str) -> Result<String, Error> {
        let args = [shell(), "-c", script, "doctor"].map(Into::into);
        let program = Program {
            args: args.into_iter().chain([self.decoy.clone().into()]).collect(),
            env: vec![("PATH".into(), "/usr/bin:/bin:/run/current-system/sw/bin".into())],
            cwd: WORK.into(),
        };
        let nothing = Attachment::default();
        let (_, answer) = capture(cell, &program, Duration::from_secs(30), 8192, nothing)?;
        Ok(answer.stdout.unwrap_or_default())
    }
}

impl Drop for TestFolder {
    fn drop(&mut self) {
        let _ = pinion_fs::remove_tree(&self.dir);
    }
}

fn holds(held: bool, claim: &str, seen: &str) -> Finding {
    if held {
        return Ok(claim.into());
    }
    Err(Error::new(format!("it is not true that {claim}; the probe printed {seen:?}")).into())
}
