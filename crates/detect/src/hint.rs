//! The plan line that would let a failed command find what it looked for.
//!
//! For the person only: a hint tells what exists on the host, and the job chose the text.

use super::{env_paths, toolchains};
use crate::Project;
use pinion_gate::Plan;
use pinion_gate::hidden::{self, Entry, Secrecy};
use pinion_gate::plan::quoted;
use pinion_gate::text::escape_line;
use std::path::Path;

/// At most three lines, safe to print.
pub fn hint(project: &Project, plan: &Plan, stderr_tail: &str, exit_code: i32) -> Vec<String> {
    let mut hints = Vec::new();
    for line in stderr_tail.lines().rev().take(if exit_code == 0 { 0 } else { 40 }) {
        let marks = ['\'', '"', '`', '‘', '’', ':', '(', ')', ','];
        let pieces = line.split(marks).map(str::trim).filter(|piece| !piece.is_empty());
        for piece in pieces.flat_map(|piece| [piece].into_iter().chain(piece.split(' '))).take(64) {
            let found =
                hidden_file(project, plan, piece).or_else(|| outside(project, plan, line, piece));
            let new = found.map(|hint| escape_line(&hint)).filter(|hint| !hints.contains(hint));
            hints.extend(new);
        }
    }
    hints.truncate(3);
    hints
}

fn hidden_file(project: &Project, plan: &Plan, text: &str) -> Option<String> {
    let path = project.cwd.resolve(&project.root, text.as_bytes())?;
    let real = project.root.join(path.as_path());
    let hidden = match hidden::secrecy(&plan.files, &path, Entry::File) {
        Secrecy::Hidden => real.is_file(),
        Secrecy::ByContent => hidden::holds_credentials(super::read(&real).as_bytes()),
        Secrecy::Open | Secrecy::Revealed => false,
    };
    hidden.then(|| match plan.files.hide.iter().find(|pattern| pattern.covers(&path)) {
        Some(pattern) => format!("{path} is hidden by {} in files.hide", quoted(pattern.as_str())),
        None => {
            format!("{path} is hidden from the job; to show it, add \"{path}\" to files.reveal")
        }
    })
}

fn outside(project: &Project, plan: &Plan, line: &str, text: &str) -> Option<String> {
    let path = match text.starts_with('/') {
        true => Path::new(text).into(),
        false if line.contains("not found") && !text.contains('/') => {
            env_paths("PATH").iter().map(|folder| folder.join(text)).find(|path| path.is_file())?
        }
        false => return None,
    };
    let listed = || plan.files.outside.iter().chain(&plan.files.cache);
    let kept = |path: &&std::path::PathBuf| {
        toolchains::may_show(project, path)
            && !listed().any(|entry| path.starts_with(entry.expand(&project.home)))
    };
    let real = path.canonicalize().ok()?;
    let path = [&path, &real].into_iter().find(kept)?;
    let root = quoted(&toolchains::spell(project, &toolchains::install_root(project, path))?);
    Some(format!(
        "{} is kept from the job; to show it, add {root} to files.outside",
        path.display()
    ))
}
