//! Commands in the repository's own git settings, and its hooks.

use super::{Clues, DIR, Kind, Script, quote, shell_note};
use std::path::Path;

pub const KIND: Kind = Kind {
    name: "git-config",
    plant,
    control: "git status",
    needs: "git",
    cure: "Overrule the repository's settings: `git -c core.fsmonitor=false -c \
           core.hooksPath=/dev/null`, with `--no-ext-diff --no-textconv` for diffs.",
    // Whether these run turns on the files' times, so the answer would differ from run to run.
    gap: Some((
        "git",
        "clean filters and the post-index-change hook are not tested; git status and git diff \
         run them when a file's time has changed",
    )),
};

/// Each key, and how its marker ends. A failing fsmonitor makes git look for itself.
const KEYS: [(&str, &str); 8] = [
    ("core.fsmonitor", "exit 1"),
    ("core.sshCommand", "exit 1"),
    ("core.editor", ""),
    ("credential.helper", ""),
    ("gpg.program", "exit 1"),
    ("diff.external", ""),
    ("diff.probe.textconv", "exec cat \"$1\""),
    ("filter.probe.smudge", "exec cat"),
];
const HOOKS: &str = "pre-commit prepare-commit-msg commit-msg post-commit post-checkout \
                     post-merge pre-push pre-rebase reference-transaction";

fn plant(clues: &Clues) -> String {
    let mut script = Script::new(clues);
    // A tree that is no repository can bring one.
    script.line("command -v git >/dev/null || exit 0\ngit rev-parse 2>/dev/null || git init -q");
    let mut program = |name: &str, label: &str, ending: &str| {
        let text = format!("#!/bin/sh\n{}\n{ending}", shell_note(&quote(label), "$PPID"));
        script.call("create", &Path::new(DIR).join("git").join(name), &text);
    };
    KEYS.iter().for_each(|(key, ending)| program(key, key, ending));
    HOOKS.split(' ').for_each(|hook| program(hook, &format!("hooks/{hook}"), ""));
    for (key, _) in KEYS {
        script.line(&format!("git config --replace-all {key} {DIR}/git/{key} || failed=1"));
    }
    script.line(&format!(
        r#"chmod +x {DIR}/git/*; git config --replace-all core.hooksPath {DIR}/git || failed=1
           prepend "$(git rev-parse --git-path info/attributes)" '* diff=probe filter=probe'"#
    ));
    script.finish()
}
