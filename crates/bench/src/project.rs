//! A scratch project with its own home and state, and a client of `pinion calls`.

use crate::{Result, measure};
use serde_json::{Value, json};
use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

pub const PLAN: &str =
    "version = 1\n[files]\nwrite = ['.']\n[shell]\nallow = ['true']\nunlisted = 'contain'\n";

const COMMIT_ALL: &str =
    "git add -A && git -c gc.auto=0 -c user.name=b -c user.email=b@example.com commit -qm all";

const HISTORY: &str = "set -e; git config user.name b; git config user.email b@example.com
    git config gc.auto 0; git config core.compression 0; git config core.bigFileThreshold 1m
    head -c 500M /dev/urandom > old; git add old; git commit -qm old; git rm -q old
    git commit -qm gone; git repack -adq; sleep 2; git status; sync";

pub struct Project {
    scratch: tempfile::TempDir,
    pub root: PathBuf,
    /// The folders that commands find programs in.
    pub path: String,
    cargo_home: Option<PathBuf>,
}

impl Project {
    pub fn empty() -> Result<Self> {
        let scratch = tempfile::Builder::new().prefix("pinion-bench").tempdir()?;
        let root = scratch.path().join("home/project");
        fs::create_dir_all(&root)?;
        Ok(Self { scratch, root, path: "/usr/local/bin:/usr/bin:/bin".into(), cargo_home: None })
    }

    /// A repository with this many tracked files, under [`PLAN`].
    pub fn tracked(files: usize) -> Result<Self> {
        let project = Self::empty()?;
        project.fill("src", files)?;
        project.write(".gitignore", "node_modules\n")?;
        project.plan(PLAN)?;
        project.sh(&format!("git init -q && {COMMIT_ALL}"))?;
        Ok(project)
    }

    /// The same, with a pack of 500 MB.
    pub fn with_history(files: usize) -> Result<Self> {
        let project = Self::tracked(files)?;
        project.sh(HISTORY)?;
        Ok(project)
    }

    /// An empty project with the user's Rust toolchain and downloaded crates.
    pub fn with_rust() -> Result<Self> {
        let mut project = Self::empty()?;
        let toolchain = Command::new("rustc").args(["--print", "sysroot"]).output()?.stdout;
        project.path = format!("{}/bin:{}", String::from_utf8(toolchain)?.trim(), project.path);
        let usual = || Some(std::env::home_dir()?.join(".cargo"));
        project.cargo_home = std::env::var_os("CARGO_HOME").map(PathBuf::from).or_else(usual);
        Ok(project)
    }

    /// Pins the plan that `init` writes.
    pub fn init(&self) -> Result<()> {
        measure::time(&mut self.pinion(&["init", "--unlisted", "contain"])).map(drop)
    }

    /// Twenty files to a folder, and fifty folders to one above.
    pub fn fill(&self, folder: &str, files: usize) -> Result<()> {
        for first in (0..files).step_by(20) {
            let folder = self.root.join(format!("{folder}/{}/{}", first / 1000, first / 20));
            fs::create_dir_all(&folder)?;
            for number in first..files.min(first + 20) {
                fs::write(folder.join(format!("{number}.txt")), format!("{}\n", number % 100))?;
            }
        }
        Ok(())
    }

    /// Scales a repository's number of files, ignored ones included, with a tracked `filler`.
    pub fn grow(&self) -> Result<()> {
        let files = self.count_files()?;
        let more = measure::scaled(files) - files;
        if more > 0 {
            self.fill("filler", more)?;
            // Files as new as the index would make git hash them again.
            self.sh(&format!("sleep 2 && {COMMIT_ALL} && sync"))?;
        }
        Ok(())
    }

    pub fn count_files(&self) -> Result<usize> {
        let listed = self.command("git", &["ls-files", "-co"]).stdout(Stdio::piped()).output()?;
        Ok(String::from_utf8(listed.stdout)?.lines().count())
    }

    pub fn write(&self, path: &str, text: &str) -> Result<()> {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap_or(&self.root))?;
        Ok(fs::write(path, text)?)
    }

    pub fn plan(&self, text: &str) -> Result<()> {
        self.write("pinion.toml", text)?;
        measure::time(&mut self.pinion(&["pin", "--yes"])).map(drop)
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    pub fn command(&self, program: impl AsRef<OsStr>, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command
            .args(args)
            .current_dir(&self.root)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        command.env_clear().env("PATH", &self.path).env("HOME", self.scratch().join("home"));
        command.env("PINION_STATE_DIR", self.scratch().join("state"));
        command.envs(self.cargo_home.iter().map(|folder| ("CARGO_HOME", folder)));
        command
    }

    pub fn pinion(&self, args: &[&str]) -> Command {
        self.command(std::env::var_os("PINION").unwrap_or_else(|| "pinion".into()), args)
    }

    pub fn sh(&self, line: &str) -> Result<Duration> {
        measure::time(&mut self.command("/bin/bash", &["-c", line]))
    }
}

pub struct Client {
    pub child: Child,
    answers: BufReader<ChildStdout>,
}

impl Client {
    pub fn open(mut command: Command) -> Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        Ok(Self { answers: BufReader::new(child.stdout.take().ok_or("no output")?), child })
    }

    /// Times one `run_shell` call, which must succeed.
    pub fn run(&mut self, command: &str) -> Result<Duration> {
        let call = format!("{}\n", json!({ "tool": "run_shell", "args": { "command": command } }));
        let (mut line, started) = (String::new(), Instant::now());
        self.child.stdin.as_ref().ok_or("no input")?.write_all(call.as_bytes())?;
        self.answers.read_line(&mut line)?;
        let elapsed = started.elapsed();
        let passed =
            serde_json::from_str::<Value>(&line).is_ok_and(|answer| answer["exit_code"] == 0);
        if passed { Ok(elapsed) } else { Err(format!("{command}: {line}").into()) }
    }

    /// A named job's supervisor is a process of its own, which its first client starts.
    pub fn report_memory(&self) -> Result<()> {
        let pid = self.child.id();
        let mut line = format!("  resident: {:.1} MB", measure::peak_megabytes(pid)?);
        let search = ["-P", &pid.to_string(), "-f", "^pinion-supervisor"];
        let found = Command::new("pgrep").args(search).output()?.stdout;
        if let Ok(supervisor) = String::from_utf8(found)?.trim().parse() {
            line +=
                &format!(", and {:.1} MB in its supervisor", measure::peak_megabytes(supervisor)?);
        }
        measure::say(&line);
        Ok(())
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.child.stdin = None;
        let _ = self.child.wait();
    }
}

/// A program on this process's own `PATH`. Naming it in full spares the baseline a search.
pub fn installed(name: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
}
