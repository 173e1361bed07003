//! A scratch world for tests of the binary: a project, a decoy home and a state folder.
#![allow(dead_code, reason = "each test file uses its own part")]

pub mod client;

use serde_json::Value;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

pub struct World {
    pub base: PathBuf,
    pub project: PathBuf,
    pub home: PathBuf,
    pub state: PathBuf,
}

/// What a finished command left.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// `PINION_TEST_BINARY` lets the same tests run on a copy, or on a release build.
pub fn binary() -> PathBuf {
    std::env::var_os("PINION_TEST_BINARY").map_or(env!("CARGO_BIN_EXE_pinion").into(), Into::into)
}

impl World {
    pub fn new() -> Self {
        Self::with_project("project")
    }

    pub fn with_project(name: impl AsRef<Path>) -> Self {
        let base = tempfile::tempdir().unwrap().keep().canonicalize().unwrap();
        let home = base.join("home");
        let project = home.join(name);
        fs::create_dir_all(&project).unwrap();
        Self { state: base.join("state"), base, project, home }
    }

    /// Writes a file of the project, with its folders.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.project.join(path)).unwrap()
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.project.join(path).symlink_metadata().is_ok()
    }

    /// Writes and pins a plan. `body` follows the version line.
    pub fn plan(&self, body: &str) -> &Self {
        self.write("pinion.toml", format!("version = 1\n{body}\n"));
        self.pinion(&["pin", "--yes"]).ok();
        self
    }

    /// A program in the project's folder, with nothing of this machine's environment.
    pub fn bare(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.project).env_clear().stdin(Stdio::null());
        command.env("PATH", "/usr/local/bin:/usr/bin:/bin").env("LANG", "C.UTF-8");
        command.env("HOME", &self.home).env("PINION_STATE_DIR", &self.state);
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.bare(binary());
        command.args(args);
        command
    }

    pub fn pinion(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    /// A shell line with no sandbox: set-up, and the control for a guard.
    pub fn sh(&self, line: &str) -> Ran {
        Ran::of(self.bare("bash").args(["-c", line]))
    }

    /// Makes the project a repository with one commit.
    pub fn git_init(&self) -> &Self {
        let identity = "[user]\nname = Test\nemail = test@example.com\n";
        fs::write(self.home.join(".gitconfig"), identity).unwrap();
        self.sh("git init -qb main && git add -A && git commit -q --allow-empty -m start").ok();
        self
    }

    /// Sends calls to a job, and returns the answers.
    pub fn calls(&self, job: &str, calls: &[Value]) -> Vec<Value> {
        let input: String = calls.iter().map(|call| format!("{call}\n")).collect();
        Ran::fed(&mut self.command(&["calls", "--job", job]), input.as_bytes()).ok().lines()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        // Tests and overlays leave folders that their owner cannot enter.
        let _ = Command::new("chmod").arg("-Rf").arg("u+rwX").arg(&self.base).status();
        let _ = fs::remove_dir_all(&self.base);
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    pub fn fed(command: &mut Command, input: &[u8]) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output().unwrap().into()
        })
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout: {}\nstderr: {}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// Asserts that one of the two streams holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in {self:#?}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    pub fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let code = output.status.code().unwrap_or(-1);
        Self { code, stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

/// A `run_shell` call.
pub fn shell(command: &str) -> Value {
    call("run_shell", serde_json::json!({ "command": command }))
}

pub fn call(tool: &str, args: Value) -> Value {
    serde_json::json!({ "tool": tool, "args": args })
}

/// Waits for something that another process does.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    for _ in 0..3000 {
        if holds() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    panic!("never happened: {what}");
}
