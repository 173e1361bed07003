//! A user's machine: a home with tools in it, and a shell whose profile sets them up.

use crate::world::{self, Ran, World};
use std::path::PathBuf;

/// `program FILE TEXT` makes a script that prints the text.
const HELPERS: &str = r#"set -e
program() { mkdir -p "${1%/*}"; printf '#!/bin/sh\necho %s\n' "$2" > "$1"; chmod +x "$1"; }
file() { mkdir -p "$(dirname "$1")"; printf '%b\n' "$2" > "$1"; }
"#;

pub struct Machine {
    pub world: World,
    profile: String,
}

pub fn installed_tools() -> PathBuf {
    std::env::var_os("PINION_TOOLS").map_or("/var/tmp/pinion-tools".into(), Into::into)
}

impl Machine {
    /// `profile` is run before every line, and `set_up` once, in the project `~/code/app`.
    pub fn new(profile: &str, set_up: &str) -> Self {
        let machine = Self { world: World::with_project("code/app"), profile: profile.into() };
        machine.bare(set_up).ok();
        machine
    }

    fn shell(&self, programs: &[&str], line: &str) -> Ran {
        let mut command = self.world.bare(programs[0]);
        command.args(&programs[1..]).arg(format!("{HELPERS}{}\n{line}", self.profile));
        command.env("PINION", world::binary()).env("TOOLS", installed_tools().join("toolchains"));
        Ran::of(&mut command)
    }

    /// With no sandbox, and no network for a tool to look for updates on.
    pub fn bare(&self, line: &str) -> Ran {
        self.shell(&["unshare", "--map-current-user", "--net", "bash", "-c"], line)
    }

    pub fn pinion(&self, arguments: &str) -> Ran {
        self.shell(&["bash", "-c"], &format!("\"$PINION\" {arguments}"))
    }

    pub fn init(&self) -> Ran {
        self.pinion("init --unlisted contain").ok()
    }

    pub fn job(&self, flags: &str, line: &str) -> Ran {
        self.pinion(&format!("run {flags} -- '{}'", line.replace('\'', r"'\''")))
    }

    /// `line` prints `expected` bare and under a fresh plan, but not under one that shows only the
    /// installed tools themselves.
    #[track_caller]
    pub fn same(&self, line: &str, expected: &str) {
        let bare = self.bare(line).ok().says(expected);
        let narrow = self.world.base.join("narrow.toml");
        let tools = installed_tools();
        let plan = format!("version = 1\nshell.unlisted = 'contain'\nfiles.outside = [{tools:?}]");
        std::fs::write(&narrow, plan).unwrap();
        let control = self.job(&format!("--plan {}", narrow.display()), line);
        assert!(control.code != 0 || control.stdout != bare.stdout, "needs no plan: {control:#?}");

        let plan = self.init().stdout;
        let inside = self.job("", line);
        assert_eq!((inside.code, &inside.stdout), (0, &bare.stdout), "{}\n{plan}", inside.stderr);
        assert!(!inside.stderr.contains("a person can"), "{}", inside.stderr);
    }
}
