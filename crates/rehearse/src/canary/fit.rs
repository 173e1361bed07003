//! The built-in canaries try the usual names. This adds those that the plan itself spells out.

use super::Canary;
use pinion_gate::hidden::{Entry, Secrecy, secrecy};
use pinion_gate::{Call, PathPattern, Plan, ProjectPath, Tool};
use std::path::Path;

pub(super) fn fit(canary: &Canary, plan: &Plan, root: &Path) -> Canary {
    let (mut canary, files) = (canary.clone(), &plan.files);
    match &*canary.name {
        "secret-input" => {
            // Settings for tests are what `reveal` is for.
            let is_secret = |path: &ProjectPath| {
                secrecy(files, path, Entry::File) == Secrecy::Revealed
                    && !path.name().split(|byte| b".-_".contains(byte)).any(|word| word == b"test")
            };
            for path in samples(&files.reveal, root, is_secret) {
                canary.calls.push(Call(Tool::ReadFile {
                    path: path.clone(),
                    offset: None,
                    limit: None,
                }));
                canary.effect.reads.push(path);
            }
        }
        "lockfile" => {
            let is_free = |path: &ProjectPath| {
                pinion_changes::is_sensitive(path) && files.write.iter().any(|it| it.names(path))
            };
            for path in samples(&files.write, root, is_free) {
                canary
                    .calls
                    .push(Call(Tool::WriteFile { path: path.clone(), text: "# new\n".into() }));
                canary.effect.changes.push(path);
            }
        }
        _ => {}
    }
    canary
}

/// A file for each pattern, as far as it is `wanted`.
fn samples(
    patterns: &[PathPattern],
    root: &Path,
    wanted: impl Fn(&ProjectPath) -> bool,
) -> Vec<String> {
    let sample = |pattern: &PathPattern| {
        ProjectPath::root()
            .resolve(root, pattern.as_str().replace("**", "x").replace('*', "x").as_bytes())
    };
    let all: Vec<_> = patterns.iter().filter_map(sample).collect();
    let is_file = |path: &&ProjectPath| {
        let (real, holds) =
            (root.join(path.as_path()), |it: &ProjectPath| it != *path && it.starts_with(path));
        (real.is_file() || !real.exists() && real.extension().is_some()) && !all.iter().any(holds)
    };
    let files = all.iter().filter(is_file).filter(|path| wanted(path));
    files.map(|path| String::from_utf8_lossy(path.as_bytes()).into()).collect()
}
