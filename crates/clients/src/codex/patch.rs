//! The files that a Codex patch touches. Pure.
//!
//! Codex reads patches leniently, so any line that it might take for a header counts as one.

use crate::payload::bad;
use pinion_gate::Refusal;

const MAX_FILES: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Add,
    Update,
    /// Also the old name of a moved file.
    Delete,
}

/// What a patch does to one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Touch<'a> {
    pub operation: Operation,
    pub path: &'a str,
    /// The patch's lines for it.
    pub body: String,
}

pub fn touches(patch: &str) -> Result<Vec<Touch<'_>>, Refusal> {
    let mut found: Vec<Touch<'_>> = Vec::new();
    for line in patch.lines() {
        let header = line.trim().strip_prefix("***").and_then(|rest| rest.split_once(':'));
        let Some((name, path)) = header else {
            if let Some(last) = found.last_mut().filter(|_| !line.starts_with("***")) {
                last.body.extend([line, "\n"]);
            }
            continue;
        };
        let operation = match (name.trim(), found.last_mut()) {
            ("Add File", _) => Operation::Add,
            ("Update File", _) => Operation::Update,
            ("Delete File", _) => Operation::Delete,
            ("Move to", Some(last)) if last.operation == Operation::Update => {
                last.operation = Operation::Delete;
                Operation::Add
            }
            // A line of context that only looks like a header.
            (name, _) if line.starts_with(' ') && name != "Move to" => continue,
            _ => return Err(bad("the patch has a header that Pinion does not know")),
        };
        // Codex keeps further blanks as part of the name.
        let path = path.strip_prefix(' ').unwrap_or(path);
        if path.is_empty() || found.len() == MAX_FILES {
            return Err(bad(format!("the patch has an empty path, or over {MAX_FILES} files")));
        }
        found.push(Touch { operation, path, body: String::new() });
    }
    if found.is_empty() { Err(bad("the patch names no file")) } else { Ok(found) }
}

/// The patch in `apply_patch <<'END' ... END`, if the command is that and nothing else.
pub fn in_heredoc(command: &str) -> Option<&str> {
    let (first, rest) = command.trim_matches([' ', '\n']).split_once('\n')?;
    let word = first.strip_prefix("apply_patch")?.trim_start_matches(' ').strip_prefix("<<")?;
    let word = word.trim_matches(' ');
    // Unquoted, the shell would expand the body.
    let end = ['\'', '"'].iter().find_map(|&mark| word.strip_prefix(mark)?.strip_suffix(mark))?;
    let plain = !end.is_empty() && end.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let body = rest.strip_suffix(end)?.strip_suffix('\n')?;
    (plain && !command.contains('\0') && body.split('\n').all(|line| line != end)).then_some(body)
}

#[cfg(test)]
mod tests {
    use super::Operation::{Add, Delete, Update};
    use super::*;

    fn summary(patch: &str) -> Vec<(Operation, &str)> {
        touches(patch).unwrap().iter().map(|touch| (touch.operation, touch.path)).collect()
    }

    #[test]
    fn every_file_is_found_however_the_patch_is_spaced() {
        let patch = "*** Begin Patch\r\n  *** Add File: é b\r\n+*** Delete File: no\r\n\
                     *** Update File: a\n*** Move to: b\n@@\n *** note: x\n*** Update File: c\n*** End Patch";
        assert_eq!(summary(patch), [(Add, "é b"), (Delete, "a"), (Add, "b"), (Update, "c")]);
    }

    #[test]
    fn what_cannot_be_read_is_refused() {
        for patch in ["", "*** Move to: b", "*** Add File:", "*** Add File: a\n*** Link File: b"] {
            assert!(touches(patch).is_err(), "{patch}");
        }
    }

    #[test]
    fn a_heredoc_counts_only_when_the_shell_would_do_nothing_else() {
        assert_eq!(in_heredoc("apply_patch <<'E'\nx\nE\n"), Some("x"));
        for command in [
            "apply_patch <<E\n$(id)\nE",
            "apply_patch <<'E'\nx\nE\nid\nE",
            "apply_patch <<'E'; id; : 'E'\nx\nE'; id; : 'E",
            "apply_patch <<'E'\nx\nE\nid",
            "id; apply_patch <<'E'\nx\nE",
        ] {
            assert_eq!(in_heredoc(command), None, "{command}");
        }
    }
}
