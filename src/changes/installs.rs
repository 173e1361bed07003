//! What to do when a manifest has landed, and the packages that the job installed for it have not.

use pinion_changes::{Change, Class};
use pinion_gate::ProjectPath;
use std::collections::BTreeSet;
use std::path::Path;

struct Ecosystem {
    installed: &'static [&'static str],
    /// Each manifest or lockfile with the command that goes with it. The first that exists decides.
    files: &'static [(&'static str, &'static str)],
}

const ECOSYSTEMS: [Ecosystem; 4] = [
    Ecosystem {
        installed: &["node_modules"],
        files: &[
            ("pnpm-lock.yaml", "pnpm install"),
            ("yarn.lock", "yarn install"),
            ("bun.lock", "bun install"),
            ("package-lock.json", "npm install"),
            ("package.json", "npm install"),
        ],
    },
    Ecosystem {
        installed: &[".venv", "venv"],
        files: &[
            ("uv.lock", "uv sync"),
            ("poetry.lock", "poetry install"),
            ("Pipfile", "pipenv install"),
            ("requirements.txt", "pip install -r requirements.txt"),
            ("pyproject.toml", "pip install -e ."),
        ],
    },
    Ecosystem {
        installed: &["vendor"],
        files: &[("composer.lock", "composer install"), ("composer.json", "composer install")],
    },
    Ecosystem {
        installed: &["vendor", "vendor/bundle"],
        files: &[("Gemfile.lock", "bundle install"), ("Gemfile", "bundle install")],
    },
];

/// One sentence for each installed folder that was dropped beside a manifest that landed.
pub fn advice(root: &Path, landed: &[&Change], dropped: &[&Change]) -> Vec<String> {
    let scratch = dropped.iter().filter(|change| change.class == Class::Scratch);
    let scratch: BTreeSet<_> = scratch.map(|change| &change.path).collect();
    // A virtual environment that holds its own .gitignore is dropped part by part.
    let is_dropped = |place: &ProjectPath| {
        scratch.contains(place) || place.join(b"lib").is_some_and(|lib| scratch.contains(&lib))
    };
    let mut told = BTreeSet::new();
    let mut sentence = |manifest: &ProjectPath, Ecosystem { installed, files }: &Ecosystem| {
        files.iter().find(|(name, _)| name.as_bytes() == manifest.name())?;
        // A workspace installs its members' packages at its top.
        let mut folders = std::iter::successors(manifest.parent(), ProjectPath::parent);
        let (folder, installed) = folders.find_map(|folder| {
            let mut places = installed.iter().filter_map(|name| folder.join(name.as_bytes()));
            places.find(is_dropped).map(|place| (folder.clone(), place))
        })?;
        let (_, command) =
            files.iter().find(|(name, _)| root.join(folder.as_path()).join(name).exists())?;
        let place = if folder.is_root() { String::new() } else { format!(" in {folder}") };
        told.insert(installed.clone()).then(|| {
            format!(
                "{manifest} landed, but the job's {installed} did not. Run `{command}`{place}, or \
                 undo and apply with `--accept {installed}`."
            )
        })
    };
    let pairs =
        landed.iter().flat_map(|change| ECOSYSTEMS.iter().map(move |it| (&change.path, it)));
    pairs.filter_map(|(manifest, ecosystem)| sentence(manifest, ecosystem)).collect()
}
