//! Judges a change to a manifest, or to a tool's settings, by the settings that differ.

use super::formats::Format;
use super::{BUILD_SCRIPT, Effect, UNREAD};
use pinion_gate::glob;
use std::collections::BTreeSet;

const MAX_BYTES: usize = 256 << 10;
const PROGRAM: &str = "a tool's setting that names a program or a registry";

/// One kind of file. Patterns are parted by spaces, have `*`, and match `key=value` in lower case.
/// One without `=` or a final `*` stands for that key and all below it.
pub(super) struct Settings {
    /// Patterns for the file's name, or with `/` for its folder's name too.
    pub files: &'static str,
    pub format: Format,
    /// What an install runs.
    pub scripts: &'static str,
    pub programs: &'static str,
    /// Held even when they are taken out.
    pub guards: &'static str,
    pub remarks: &'static str,
    /// If given, any other key is held, unless its value is a switch or a number.
    pub harmless: Option<&'static str>,
    /// The file names a download, whose version may change.
    pub ignores_versions: bool,
}

impl Settings {
    pub fn judge(&self, old_text: &str, new_text: &str) -> Option<Effect> {
        let old = self.read(old_text).unwrap_or_default();
        let Some(new) = self.read(new_text) else {
            let may_matter = self.may_matter(new_text) && old_text != new_text;
            return may_matter.then_some(Effect::Held(UNREAD));
        };
        let added: Vec<_> = new.difference(&old).collect();
        let adds = |patterns| added.iter().any(|setting| matches(patterns, setting));
        let is_unknown = |setting: &&String| {
            self.harmless.is_some_and(|harmless| {
                !matches(harmless, setting)
                    && !matches(self.remarks, setting)
                    && !is_switch(setting)
            })
        };
        let scripts = self.scripts_run(&new);
        if added.iter().any(|setting| scripts.contains(setting)) {
            Some(Effect::Held("a script that runs at an install or a commit"))
        } else if adds(self.programs) || added.iter().any(is_unknown) {
            Some(Effect::Held(PROGRAM))
        } else if old.symmetric_difference(&new).any(|setting| matches(self.guards, setting)) {
            Some(Effect::Held("changes what a package manager trusts"))
        } else {
            adds(self.remarks).then_some(Effect::Remark(BUILD_SCRIPT))
        }
    }

    fn read(&self, text: &str) -> Option<BTreeSet<String>> {
        let settings = (text.len() <= MAX_BYTES).then(|| self.format.settings(text))??.into_iter();
        Some(settings.map(|it| if self.ignores_versions { versionless(&it) } else { it }).collect())
    }

    /// A broken manifest among the tests' fixtures is harmless if it cannot spell a key that counts.
    fn may_matter(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        let patterns = [self.scripts, self.programs, self.guards].map(str::split_whitespace);
        let spells = |pattern: &str| pattern.split(['.', '*', '=']).all(|it| text.contains(it));
        self.harmless.is_some()
            || text.contains(['\\', '&'])
            || patterns.into_iter().flatten().any(spells)
    }

    /// The install scripts, and the manifest's other scripts that those call by name.
    fn scripts_run<'a>(&self, settings: &'a BTreeSet<String>) -> BTreeSet<&'a String> {
        let mut run: Vec<_> = settings.iter().filter(|it| matches(self.scripts, it)).collect();
        let (mut called, mut next) = (BTreeSet::new(), 0);
        while let Some(script) = run.get(next) {
            let command = script.split_once('=').unwrap_or_default().1;
            let words = command.split(|c: char| c.is_whitespace() || "&|;()'\"@".contains(c));
            for word in words.filter(|word| !word.is_empty() && called.insert(*word)) {
                // As in `run-s build:*`.
                let name = word.split_once('*').map_or(format!("{word}="), |it| it.0.into());
                for lead in ["", "pre", "post"].iter().filter(|_| !name.is_empty()) {
                    let start = format!("scripts.{lead}{name}");
                    let from_there = settings.range(start.clone()..);
                    run.extend(from_there.take_while(|it| it.starts_with(&start)));
                }
            }
            next += 1;
        }
        run.into_iter().collect()
    }
}

fn matches(patterns: &str, setting: &str) -> bool {
    let setting = setting.to_lowercase();
    let fits = |pattern: &str| glob(pattern.as_bytes(), setting.as_bytes());
    patterns.split_whitespace().any(|pattern| {
        match pattern.contains('=') || pattern.ends_with('*') {
            true => fits(pattern),
            false => fits(&format!("{pattern}=*")) || fits(&format!("{pattern}.*")),
        }
    })
}

/// Such a value names neither a program nor a host.
fn is_switch(setting: &str) -> bool {
    let value = setting.split_once('=').unwrap_or_default().1;
    ["true", "false"].contains(&value) || value.parse::<u16>().is_ok()
}

/// An address without the digits and dots that follow its host.
fn versionless(setting: &str) -> String {
    let Some((start, rest)) = setting.split_once("//") else { return setting.into() };
    let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
    let is_version = |c: char| c.is_ascii_digit() || c == '.';
    format!("{start}//{host}/{}", path.replace("..", "^").replace(is_version, ""))
}
