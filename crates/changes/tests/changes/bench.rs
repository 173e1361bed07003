//! A project, a job on it, and a way to compare trees that shares no code with the crate.

use pinion_changes::{Changes, Error, Selection, Undo};
use pinion_gate::secrets::Detector;
use pinion_gate::{Gate, Plan, ProjectPath};
use pinion_view::Saving;
use pinion_view::{Host, Layout, Workspace};
use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

pub const ANYTHING: &str = "[files]\nwrite = [\".\"]\ndelete = true";

pub struct Bench {
    pub base: PathBuf,
    pub project: PathBuf,
    pub state: PathBuf,
    pub job_dir: PathBuf,
    pub gate: Gate,
    owned: bool,
}

impl Bench {
    /// Runs `setup` in a new project, and starts a job on it.
    pub fn new(plan: &str, setup: &str) -> Self {
        let base = tempfile::tempdir().unwrap().keep().canonicalize().unwrap();
        let mut bench = Self::at(base, plan);
        bench.owned = true;
        for folder in [&bench.project, &bench.job_dir, &bench.base.join("home")] {
            fs::create_dir_all(folder).unwrap();
        }
        bench.person(setup);
        bench.start();
        bench
    }

    pub fn start(&self) {
        let host = Host {
            home: &self.base.join("home"),
            state: &self.state,
            mounts: false,
            saving: Saving::InPlace,
        };
        Workspace::create(&self.gate, &self.job_dir, host, Layout::Copy).unwrap();
    }

    /// The bench that another process made.
    pub fn at(base: PathBuf, plan: &str) -> Self {
        let (project, state) = (base.join("project"), base.join("state"));
        let gate = Gate::new(Plan::parse(&format!("version = 1\n{plan}\n")).unwrap(), &project);
        Self { job_dir: state.join("job"), base, project, state, gate, owned: false }
    }

    pub fn workspace(&self) -> Workspace {
        Workspace::open(&self.gate, &self.job_dir).unwrap()
    }

    pub fn person(&self, script: &str) -> &Self {
        sh(&self.project, script);
        self
    }

    pub fn job(&self, script: &str) -> &Self {
        sh(&self.workspace().content_root(), script);
        self
    }

    pub fn changes(&self) -> Changes {
        Changes::compute(&self.gate, &self.workspace(), &Detector::default()).unwrap()
    }

    /// Each change as `path kind class`, then `held` and `conflict` where they apply.
    pub fn summary(&self) -> Vec<String> {
        let line = |change: &pinion_changes::Change| {
            let held = if change.held { " held" } else { "" };
            let conflict = if change.conflict { " conflict" } else { "" };
            format!(
                "{} {} {}{held}{conflict}",
                change.path,
                change.kind.as_str(),
                change.class.as_str()
            )
        };
        self.changes().all().map(line).collect()
    }

    pub fn apply(&self, accept: &[&str], skip: &[&str]) -> Result<(), Error> {
        let selection = selection(accept, skip);
        Changes::compute_with(&self.gate, &self.workspace(), &Detector::default(), &selection)?
            .apply(&selection, &self.state, &mut |_| Ok(()))
    }

    pub fn undo(&self, accept: &[&str], skip: &[&str]) -> Result<(), Error> {
        let undo = Undo::prepare(&self.project, &self.job_dir)?;
        undo.run(&selection(accept, skip), &self.state, &mut |_| Ok(()))
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.project.join(path)).unwrap()
    }

    pub fn exists(&self, path: &str) -> bool {
        self.project.join(path).symlink_metadata().is_ok()
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        if self.owned {
            let _ = pinion_view::remove_tree(&self.base);
        }
    }
}

pub fn selection(accept: &[&str], skip: &[&str]) -> Selection {
    let mut selection = Selection::default();
    accept.iter().for_each(|path| selection.accept(ProjectPath::new(*path).unwrap()));
    skip.iter().for_each(|path| selection.skip(ProjectPath::new(*path).unwrap()));
    selection
}

#[track_caller]
pub fn sh(folder: &Path, script: &str) {
    let mut bash = Command::new("bash");
    bash.args(["-ec", &format!("umask 022\n{script}")]).current_dir(folder).env_clear();
    let output = bash.env("PATH", "/usr/local/bin:/usr/bin:/bin").output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
}

pub type Snapshot = BTreeMap<PathBuf, String>;

/// Every entry's type, mode and content.
pub fn snapshot(root: &Path) -> Snapshot {
    walk(root, false)
}

/// Also the owner of each entry, and the time of each file and link.
pub fn full_snapshot(root: &Path) -> Snapshot {
    walk(root, true)
}

/// A full snapshot without the times that undo renews: of files that `landed` has otherwise.
pub fn as_undone(mut full: Snapshot, landed: &Snapshot) -> Snapshot {
    let content = |entry: &str| {
        let (mode, content) = entry.lines().next()?.split_once(' ')?;
        mode.starts_with("10").then(|| content.to_owned())
    };
    for (path, entry) in &mut full {
        let sides = content(entry).zip(landed.get(path).and_then(|it| content(it)));
        if sides.is_some_and(|(old, new)| old != new) {
            entry.truncate(entry.rfind('\n').unwrap());
        }
    }
    full
}

fn walk(root: &Path, full: bool) -> Snapshot {
    fn visit(root: &Path, path: &Path, full: bool, found: &mut Snapshot) {
        let meta = path.symlink_metadata().unwrap();
        let locked = !meta.is_symlink() && meta.mode() & 0o400 == 0
            || meta.is_dir() && meta.mode() & 0o100 == 0;
        let chmod =
            |mode| locked.then(|| fs::set_permissions(path, Permissions::from_mode(mode)).unwrap());
        chmod(0o700);
        let mut text = format!("{:o} ", meta.mode());
        if meta.is_dir() {
            for entry in fs::read_dir(path).unwrap() {
                visit(root, &entry.unwrap().path(), full, found);
            }
        } else if meta.is_symlink() {
            text += &format!("{:?}", path.read_link().unwrap());
        } else if meta.is_file() {
            text += &fs::read(path).unwrap().escape_ascii().to_string();
        }
        chmod(meta.mode());
        if full {
            let time = (!meta.is_dir()).then(|| (meta.mtime(), meta.mtime_nsec()));
            text += &format!("\n{}:{}\n{time:?}", meta.uid(), meta.gid());
        }
        found.insert(path.strip_prefix(root).unwrap().into(), text);
    }
    let mut found = Snapshot::new();
    visit(root, root, full, &mut found);
    found.remove(Path::new(""));
    found
}
