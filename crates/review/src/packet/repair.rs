//! A candidate's repair, as a whole file or as a unified diff of the flawed one.

use super::{Packet, PatchCheck};
use pinion_error::Error;

const WHOLE: &str = "give the repaired file itself, or a diff of that one file";

/// Paths and their texts.
type Files<'a> = Vec<(&'a str, String)>;

impl Packet {
    /// How repairs are tried, and the packet's files with `repair` in place of the flawed module.
    pub fn repaired(&self, repair: &str) -> Result<(&PatchCheck, Files<'_>), Error> {
        let check = self.rubric.patch.as_ref().ok_or_else(|| {
            Error::new("this packet cannot try a repair")
                .with_help("leave --patch out, or add [patch] to its rubric")
        })?;
        let mut files = Vec::new();
        for (path, text) in self.files() {
            files.push((
                path,
                if path == check.module { apply(text, repair)? } else { text.into() },
            ));
        }
        Ok((check, files))
    }
}

/// Hunks are placed by their lines. Their counts are ignored, as people and models miscount.
fn apply(flawed: &str, repair: &str) -> Result<String, Error> {
    let patch: Vec<_> = repair.trim_end_matches('\n').lines().collect();
    let starts_file = |at: usize| matches!(patch.get(at..at + 2), Some([old, new]) if old.starts_with("--- ") && new.starts_with("+++ "));
    let Some(first) = patch.iter().position(|line| line.starts_with("@@")) else {
        return Ok(unfenced(repair).into());
    };
    if (first..patch.len()).any(starts_file) {
        return Err(Error::new("the patch changes several files").with_help(WHOLE));
    }
    let lines: Vec<_> = flawed.lines().collect();
    let (mut rest, mut result) = (lines.as_slice(), Vec::new());
    // A mailed patch ends in a signature, and one from a chat in a fence.
    let body = patch
        .split_at(first)
        .1
        .split(|line| matches!(*line, "-- " | "```"))
        .next()
        .unwrap_or_default();
    let headers = body.iter().filter(|line| line.starts_with("@@"));
    for (header, hunk) in headers.zip(body.split(|line| line.starts_with("@@")).skip(1)) {
        let side = |own: char| -> Vec<&str> {
            hunk.iter()
                .filter_map(|line| line.strip_prefix([' ', own]).or(line.is_empty().then_some("")))
                .collect()
        };
        let (old, done) = (side('-'), lines.len() - rest.len());
        let stated =
            header.split(['-', ',', ' ']).find_map(|word| word.parse::<usize>().ok()).unwrap_or(0);
        let stated = stated.saturating_sub(usize::from(!old.is_empty()));
        let places = (0..=rest.len()).filter(|&at| rest.split_at(at).1.starts_with(&old));
        let is_sound =
            hunk.iter().all(|line| line.is_empty() || line.starts_with([' ', '+', '-', '\\']));
        let at = places.min_by_key(|at| (done + at).abs_diff(stated)).filter(|_| is_sound);
        let at = at.ok_or_else(|| {
            Error::new(format!("the patch does not fit at {header}")).with_help(WHOLE)
        })?;
        result.extend(rest.iter().take(at).copied().chain(side('+')));
        rest = rest.split_at(at + old.len()).1;
    }
    Ok(result.iter().chain(rest).flat_map(|line| [*line, "\n"]).collect())
}

/// A file that was copied from a chat comes in a Markdown fence.
fn unfenced(text: &str) -> &str {
    let opened = text.trim().strip_prefix("```").and_then(|rest| rest.split_once('\n'));
    opened.and_then(|(_, code)| code.strip_suffix("```")).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::apply;

    #[test]
    fn a_diff_is_placed_by_its_lines_and_then_by_its_number() {
        let patch = "--- a/m\n+++ b/m\n@@ -3,9 +3,9 @@\n-x\n+y\n\n@@ -5,0 +6 @@\n+end\n";
        assert_eq!(apply("x\n\nx\n\nz\n", patch).ok().as_deref(), Some("x\n\ny\n\nz\nend\n"));
        assert_eq!(apply("x\n", "whole\n").ok().as_deref(), Some("whole\n"));
        assert!(apply("other\n", patch).is_err());
        assert!(apply("x\n\nx\n\nz\n", &patch.repeat(2)).is_err());
    }

    #[test]
    fn only_a_fence_around_the_whole_file_is_dropped() {
        assert_eq!(apply("x\n", "\n```python\nwhole\n```\n").ok().as_deref(), Some("whole\n"));
        let quoted = "usage = '''\n```\nrun\n```\n'''\n";
        assert_eq!(apply("x\n", quoted).ok().as_deref(), Some(quoted));
    }
}
