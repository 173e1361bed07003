//! Test, lint and install commands for each kind of project.

use super::{Needs, children, env_paths, mirrors, read};
use crate::Project;
use pinion_gate::hidden::is_dependency_folder;
use pinion_gate::plan::RegistryKind;
use std::collections::BTreeSet;
use std::path::Path;

pub fn add(project: &Project, needs: &mut Needs) {
    let has = |name: &str| project.root.join(name).exists();
    if has("Cargo.toml") {
        let actions = ["check", "build", "test", "clippy", "fmt", "fmt --check"];
        needs.allow.extend(actions.map(|action| format!("cargo {action}")));
        needs.installs.push((RegistryKind::Cargo, "cargo fetch".into(), mirrors::cargo(project)));
    }
    if has("go.mod") {
        needs.allow.extend(["go build ./...", "go test ./...", "go vet ./..."].map(String::from));
    }
    if has("package.json") {
        node(project, needs);
    }
    python(project, needs);
    let makefile = ["GNUmakefile", "makefile", "Makefile"].into_iter().find(|name| has(name));
    if let Some(rules) = makefile.map(|name| read(&project.root.join(name))) {
        needs.allow.push("make".into());
        let targets: Vec<_> =
            rules.lines().filter_map(|line| Some(line.split_once(':')?.0)).collect();
        let known = ["test", "check", "lint"].into_iter().filter(|name| targets.contains(name));
        needs.allow.extend(known.map(|name| format!("make {name}")));
    }
    if has(".git") {
        needs.allow.extend(["git status", "git diff"].map(String::from));
    }
}

fn node(project: &Project, needs: &mut Needs) {
    let locks = [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn")];
    let tool =
        locks.iter().find(|(lock, _)| project.root.join(lock).exists()).map_or("npm", |l| l.1);
    let manifest: serde_json::Value =
        serde_json::from_str(&read(&project.root.join("package.json"))).unwrap_or_default();
    for script in ["test", "lint", "typecheck", "build"] {
        if manifest["scripts"][script].is_string() {
            let run = if script == "test" { "" } else { "run " };
            needs.allow.push(format!("{tool} {run}{script}"));
        }
    }
    let hosts = mirrors::npm(project, needs);
    needs.installs.push((RegistryKind::Npm, format!("{tool} install"), hosts));
}

fn python(project: &Project, needs: &mut Needs) {
    let root = &project.root;
    let has = |name: &str| root.join(name).exists();
    let holds_python = |folder: &Path| {
        children(folder).any(|entry| entry.file_name().to_string_lossy().ends_with(".py"))
    };
    if !(has("pyproject.toml")
        || has("requirements.txt")
        || [".", "tests"].iter().any(|f| holds_python(&root.join(f))))
    {
        return;
    }
    let venv = [".venv", "venv", "env"].into_iter().find(|name| has(&format!("{name}/pyvenv.cfg")));
    let python = venv.map_or("python3".into(), |venv| format!("{venv}/bin/python"));
    let spellings = |program: &str, arguments: &str| {
        let own = venv.map(|venv| format!("{venv}/bin/{program}")).filter(|path| has(path));
        let on_path = env_paths("PATH").iter().any(|folder| folder.join(program).is_file());
        let programs = own.into_iter().chain(on_path.then(|| program.to_owned()));
        programs.map(|program| format!("{program} {arguments}")).collect::<Vec<_>>()
    };
    needs.allow.extend(spellings("pytest", "-q"));
    needs.allow.push(format!("{python} -m pytest -q"));
    // Whether that Python has pytest cannot be told without running it, and it always has this.
    let loose_tests = has("tests") && !has("tests/__init__.py");
    let discover = if loose_tests { " discover -s tests" } else { "" };
    needs.allow.push(format!("{python} -m unittest{discover}"));
    let settings = read(&root.join("pyproject.toml"));
    for (tool, arguments, file) in [("ruff", "check .", "ruff.toml"), ("mypy", ".", "mypy.ini")] {
        if has(file) || settings.contains(&format!("[tool.{tool}")) {
            needs.allow.extend(spellings(tool, arguments));
        }
    }
    let install = if has("uv.lock") {
        "uv sync".into()
    } else if has("requirements.txt") {
        format!("{python} -m pip install -r requirements.txt")
    } else if has("pyproject.toml") || has("setup.py") {
        format!("{python} -m pip install -e .")
    } else {
        return;
    };
    let hosts = mirrors::pip(project, needs);
    needs.installs.push((RegistryKind::Pypi, install, hosts));
}

/// The top folders, and source files beside them. Manifests and dotfiles are left to be held.
pub fn sources(root: &Path) -> BTreeSet<String> {
    let pattern = |entry: std::fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let plain = name.chars().all(|c| c.is_alphanumeric() || "._- ".contains(c));
        if !plain || name.starts_with(['.', ' ']) {
            return None;
        }
        if entry.file_type().ok()?.is_dir() {
            let built = is_dependency_folder(name.as_bytes())
                || ["build", "dist", "vendor"].contains(&name.as_str())
                || entry.path().join("pyvenv.cfg").exists();
            return (!built).then_some(name);
        }
        let (_, ending) = name.rsplit_once('.')?;
        ["py", "go", "js", "ts", "c", "h", "cpp", "rb"]
            .contains(&ending)
            .then(|| format!("*.{ending}"))
    };
    let mut found: BTreeSet<_> = children(root).filter_map(pattern).collect();
    if !(1..=24).contains(&found.len()) {
        return [".".into()].into();
    }
    // A project's first test is no surprise.
    if !["test", "spec", "__tests__", "*.go"].iter().any(|name| found.contains(*name)) {
        found.insert("tests".into());
    }
    found
}
