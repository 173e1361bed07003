//! The plan line that would let a failed command find what it looked for.
//!
//! For the person only: a hint tells what exists on the host, and the job chose the text.

use crate::files::tidy;
use crate::policy::{is_shown, may_show, spell};
use crate::{Project, env_paths, prefix};
use pinion_gate::Plan;
use pinion_gate::hidden::{self, Entry, Secrecy};
use pinion_gate::plan::quoted;
use pinion_gate::text::escape_line;
use std::path::PathBuf;

/// At most three lines, safe to print. None repeats one of the answer's `notes`.
pub fn hint(
    project: &Project,
    plan: &Plan,
    stderr_tail: &str,
    exit_code: i32,
    notes: &[String],
) -> Vec<String> {
    let mut hints = Vec::new();
    for line in stderr_tail.lines().rev().take(if exit_code == 0 { 0 } else { 40 }) {
        for piece in pieces(line) {
            let found = hidden_file(project, plan, line, piece)
                .or_else(|| outside(project, plan, notes, line, piece));
            let new = found.map(|hint| escape_line(&hint)).filter(|hint| !hints.contains(hint));
            hints.extend(new);
        }
    }
    hints.truncate(3);
    hints
}

fn hidden_file(project: &Project, plan: &Plan, line: &str, text: &str) -> Option<String> {
    let path = project.cwd.resolve(&project.root, text.as_bytes())?;
    let real = project.root.join(path.as_path());
    let hidden = match hidden::secrecy(&plan.files, &path, Entry::File) {
        Secrecy::Hidden => real.is_file() && !hidden::is_redacted(&plan.files, &path),
        Secrecy::ByContent => hidden::holds_credentials(super::read(&real).as_bytes()),
        // It is hidden only if git ignores it, which the job's not finding it suggests.
        Secrecy::Open if line.to_lowercase().contains("no such file") => {
            hidden::suspicion(path.name()) != hidden::Suspicion::None
                && hidden::sets_credential(path.name(), super::read(&real).as_bytes())
        }
        Secrecy::Open | Secrecy::Revealed => false,
    };
    hidden.then(|| match plan.files.hide.iter().find(|pattern| pattern.covers(&path)) {
        Some(pattern) => format!("{path} is hidden by {} in files.hide", quoted(pattern.as_str())),
        None => {
            format!(
                "{path} is hidden from the job; to show it, add \"{path}\" to files.reveal, or to \
             files.redact for a copy without its secrets"
            )
        }
    })
}

fn outside(
    project: &Project,
    plan: &Plan,
    notes: &[String],
    line: &str,
    text: &str,
) -> Option<String> {
    let path = match path_of(project, text) {
        Some(path) => path,
        None if line.contains("not found") && !text.contains('/') => {
            env_paths("PATH").iter().map(|folder| folder.join(text)).find(|path| path.is_file())?
        }
        None => return None,
    };
    let kept = |path: &&PathBuf| may_show(project, path) && !is_shown(project, plan, path);
    let real = path.canonicalize().ok()?;
    let path = [&path, &real].into_iter().find(kept)?;
    let mut folders = path.ancestors().filter_map(|up| Some(quoted(&spell(project, up)?)));
    if folders.any(|folder| notes.iter().any(|note| note.contains(&folder))) {
        return None;
    }
    let whole = prefix::whole(project, path).into_iter().filter(|part| part.exists());
    let whole: Vec<_> = whole.filter_map(|part| Some(quoted(&spell(project, &part)?))).collect();
    let (path, whole) = (path.display(), whole.join(", "));
    Some(format!("{path} is kept from the job; to show it, add {whole} to files.outside"))
}

/// What may be a name in a line of output.
fn pieces(line: &str) -> impl Iterator<Item = &str> {
    let marks = ['\'', '"', '`', '‘', '’', ':', '(', ')', ','];
    let pieces = line.split(marks).map(str::trim).filter(|piece| !piece.is_empty());
    pieces.flat_map(|piece| [piece].into_iter().chain(piece.split(' '))).take(64)
}

fn path_of(project: &Project, text: &str) -> Option<PathBuf> {
    let here = project.root.join(project.cwd.as_path());
    (text.starts_with('/') || text.starts_with("../")).then(|| tidy(&here.join(text)))
}

/// The paths in a line of output, by their spelling alone.
pub(crate) fn paths_in(project: &Project, line: &str) -> Vec<PathBuf> {
    let words = pieces(line).filter(|piece| !piece.contains(' '));
    words.filter_map(|piece| path_of(project, piece)).collect()
}
