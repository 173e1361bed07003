//! A scratch world on a host that refuses something.

use crate::world::{Ran, World, binary, eventually};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

pub struct Host {
    pub world: World,
    /// The mode of `probe.c` that every Pinion command runs under.
    refusal: &'static str,
    pub level: Option<&'static str>,
}

impl std::ops::Deref for Host {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Host {
    /// The project has the probe, as `./probe`.
    pub fn new(refusal: &'static str) -> Self {
        let mut world = World::new();
        if refusal == "on-overlay" {
            for folder in ["lower", "upper", "work", "merged"] {
                fs::create_dir(world.base.join(folder)).unwrap();
            }
            world.state = world.base.join("merged/state");
        }
        fs::write(world.base.join("probe.c"), include_str!("probe.c")).unwrap();
        world.sh("cc -o probe ../../probe.c").ok();
        Self { world, refusal, level: None }
    }

    pub fn landlock() -> Self {
        Self { level: Some("landlock"), ..Self::new("no-namespaces") }
    }

    /// `body` follows a line that lets any command run.
    pub fn plan(&self, body: &str) -> &Self {
        self.write("pinion.toml", format!("version = 1\nshell.unlisted = 'contain'\n{body}\n"));
        self.pinion(&["pin", "--yes"]).ok();
        self
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.bare(self.project.join("probe"));
        command.arg(self.refusal).arg(binary()).args(args).env("OVERLAY", &self.base);
        command.envs(self.level.map(|level| ("PINION_SANDBOX", level)));
        command
    }

    pub fn pinion(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    /// A shell line in the job `j`. It must at least start.
    #[track_caller]
    pub fn run(&self, line: &str) -> Ran {
        let ran = self.pinion(&["run", "--job", "j", "--", line]);
        assert!(!matches!(ran.code, 124 | 125 | 127), "{line}: {ran:#?}");
        ran
    }

    pub fn calls(&self, calls: &[Value]) -> Vec<Value> {
        let input: String = calls.iter().map(|call| format!("{call}\n")).collect();
        Ran::fed(&mut self.command(&["calls", "--job", "j"]), input.as_bytes()).ok().lines()
    }

    /// What the log of `j` says was enforced.
    pub fn enforced(&self) -> Value {
        let log = self.pinion(&["log", "--job", "j", "--json"]).ok().lines();
        log.into_iter().find(|entry| entry["event"] == "sandbox").unwrap()
    }

    pub fn at_home(&self, path: &str, content: &str) -> PathBuf {
        let path = self.home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// `line` has no `effect` in the job, and has it without a sandbox.
    #[track_caller]
    pub fn stops(&self, line: &str, mut effect: impl FnMut() -> bool) -> Ran {
        let ran = self.run(line);
        assert!(ran.code != 0 && !effect(), "{line} got through: {ran:#?}");
        self.sh(line).ok();
        eventually(line, effect);
        ran
    }

    /// `line` prints `secret` only without a sandbox.
    #[track_caller]
    pub fn hides(&self, line: &str, secret: &str) {
        let ran = self.run(line);
        assert!(!ran.stdout.contains(secret), "{line} got through");
        assert!(self.sh(line).stdout.contains(secret), "{line} shows nothing anyway");
    }
}

/// A process of the test's own, ended on drop.
pub struct Started(pub Child);

impl Drop for Started {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// How many processes have their current folder below `folder`.
pub fn processes_in(folder: &Path) -> usize {
    let all = fs::read_dir("/proc").unwrap().flatten();
    all.filter(|it| it.path().join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(folder)))
        .count()
}
