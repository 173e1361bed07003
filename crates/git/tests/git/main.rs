//! Everything here is checked against real git.
#![allow(clippy::unwrap_used, reason = "tests")]

mod settings;
mod snapshots;
mod steps;

use pinion_gate::ProjectPath;
use pinion_git::{Folders, Repo, Snapshot, Wanted, keep_objects};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// Arguments for `git init`.
fn formats() -> Vec<&'static str> {
    let all = ["", "--ref-format=reftable", "--ref-format=reftable --object-format=sha256"];
    // Reftables came with git 2.45.
    let known = |init: &&str| {
        let scene = Scene::empty();
        scene.run(&scene.person, &format!("git init {init}")).status.success()
    };
    all.into_iter().filter(known).collect()
}

/// The person's checkout, and a copy that stands for a job's view.
struct Scene {
    _scratch: tempfile::TempDir,
    home: PathBuf,
    person: PathBuf,
    job: PathBuf,
    kept: PathBuf,
}

impl Scene {
    fn empty() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let home = scratch.path().canonicalize().unwrap();
        let [person, job, kept] = ["person", "job", "kept"].map(|name| home.join(name));
        fs::create_dir(&person).unwrap();
        fs::write(home.join(".gitconfig"), "[user]\nname = T\nemail = t@example.com\n").unwrap();
        Self { _scratch: scratch, home, person, job, kept }
    }

    fn new(init: &str) -> Self {
        let scene = Self::empty();
        scene.person(&format!(
            "git init -qb main {init}; mkdir d; seq 99 > a; echo b > b; echo c > d/c
             git add .; git commit -qm one"
        ));
        scene
    }

    fn run(&self, folder: &Path, script: &str) -> Output {
        let mut command = Command::new("bash");
        command.args(["-ec", script]).current_dir(folder).env_clear().env("HOME", &self.home);
        command.env("PATH", "/usr/local/bin:/usr/bin:/bin").output().unwrap()
    }

    #[track_caller]
    fn sh(&self, folder: &Path, script: &str) -> String {
        let output = self.run(folder, script);
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn person(&self, script: &str) -> String {
        self.sh(&self.person, script)
    }

    #[track_caller]
    fn job(&self, script: &str) -> String {
        self.sh(&self.job, script)
    }

    fn repo(&self) -> Repo {
        Repo::at(&self.person, ProjectPath::root(), ProjectPath::root()).unwrap()
    }

    fn snapshot(&self, hidden: &[ProjectPath]) -> Snapshot {
        let (root, home, repos) = (&*self.person, &*self.home, &[self.repo()]);
        let wanted = Wanted { root, home, repos, hidden, kept: Some(&self.kept), mounts: false };
        Snapshot::take(&repos[0].common_dir, &wanted).unwrap()
    }

    fn start(&self, hidden: &[&str]) -> Snapshot {
        let paths: Vec<_> = hidden.iter().map(|path| ProjectPath::new(*path).unwrap()).collect();
        let snapshot = self.snapshot(&paths);
        self.person("rm -rf ../job; cp -a . ../job");
        self.job(&format!("rm -rf .git {}", hidden.join(" ")));
        snapshot.write(&self.job.join(".git")).unwrap();
        assert!(keep_objects(&self.kept, &snapshot.shown));
        snapshot
    }

    fn job_folders(&self) -> Folders {
        let dot_git = Path::new(".git");
        Folders::in_view(fs::File::open(&self.job).unwrap(), dot_git, dot_git).unwrap()
    }
}
