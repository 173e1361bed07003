#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]
//! The view, with upper layers built by hand and real git as the oracle.

mod changes;
mod hiding;

use pinion_gate::{Gate, Plan, ProjectPath};
use pinion_view::Saving;
use pinion_view::{Host, Layout, Workspace};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

struct Scene {
    dir: tempfile::TempDir,
    root: PathBuf,
    job: PathBuf,
}

impl Scene {
    fn new(files: &[(&str, &str)]) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let (root, job) = (dir.path().join("my, prój:ect"), dir.path().join("job"));
        fs::create_dir(&root).unwrap();
        fs::create_dir(&job).unwrap();
        files.iter().for_each(|(path, text)| write(&root, path, text));
        Self { dir, root, job }
    }

    fn gate(&self) -> Gate {
        Gate::new(Plan::parse("version = 1\n[files]\nreveal = ['.env.test']").unwrap(), &self.root)
    }

    fn start(&self, layout: Layout) -> Workspace {
        tick();
        let (home, state) = (&self.dir.path().join("home"), self.dir.path());
        Workspace::create(
            &self.gate(),
            &self.job,
            Host { home, state, mounts: false, saving: Saving::InPlace },
            layout,
        )
        .unwrap()
    }

    fn git(&self, folder: &Path, words: &str) -> String {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        git.env("HOME", self.dir.path().join("home")).current_dir(folder);
        git.args(["-c", "user.name=t", "-c", "user.email=t@example.com"]);
        let output = git.args(words.split(' ')).output().unwrap();
        assert!(output.status.success(), "{words}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}

fn write(root: &Path, path: &str, text: &str) {
    fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
    fs::write(root.join(path), text).unwrap();
}

fn path(text: &str) -> ProjectPath {
    ProjectPath::new(text).unwrap()
}

/// Lets the clock that stamps files move on.
fn tick() {
    std::thread::sleep(std::time::Duration::from_millis(25));
}
