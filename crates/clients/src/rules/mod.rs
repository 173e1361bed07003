//! A client's deny rules for commands. Under `wrap` it sees only tickets, so Pinion keeps them.
//!
//! As in the client, they go by a command's text. They stop a mistake, not a script that hides one.

pub mod words;

use pinion_error::Error;
use pinion_gate::ProjectPath;
use pinion_gate::hidden::Entry;
use pinion_git::ignore::{self, RuleFile, Scope};
use regex::Regex;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use words::{Command, program_name};

/// Programs whose arguments are files. Those of `PATTERN_FIRST` begin with a pattern or a script.
const READERS: [&str; 20] = [
    "base64", "cat", "cmp", "cp", "cut", "diff", "head", "hexdump", "less", "more", "nl", "od",
    "sort", "source", "strings", "tac", "tail", "uniq", "wc", "xxd",
];
const PATTERN_FIRST: [&str; 5] = ["awk", "grep", "jq", "rg", "sed"];
const WRITERS: [&str; 6] = ["mv", "rm", "tee", "touch", "truncate", "unlink"];

/// The first rule that matches a command decides.
#[derive(Default)]
pub struct Rules(Vec<Rule>);

pub struct Rule {
    /// The rule as it is written, and its file.
    pub source: String,
    pub test: Test,
    /// Otherwise it is an exception to the rules after it.
    pub denies: bool,
}

pub enum Test {
    /// On a command's words, joined by spaces.
    Words(Regex),
    /// On the JSON of a tool's arguments, in which NUL stands around each.
    Json(Regex),
    /// On the files that a command reads or writes, or on only those that it writes.
    Uses(Arc<RuleFile>),
    Writes(Arc<RuleFile>),
}

impl Test {
    /// `*` stands for any text. A final ` *` or `:*` also matches the command alone.
    pub fn wildcard(pattern: &str) -> Option<Self> {
        let pattern = pattern.split_whitespace().collect::<Vec<_>>().join(" ");
        let prefix = pattern.strip_suffix(":*").or_else(|| pattern.strip_suffix(" *"));
        let parts: Vec<_> = prefix.unwrap_or(&pattern).split('*').map(regex::escape).collect();
        let rest = if prefix.is_some() { "( .*)?" } else { "" };
        Regex::new(&format!("(?s)^{}{rest}$", parts.join(".*"))).ok().map(Self::Words)
    }

    /// The command starts with one of the first choices, then one of the second, and so on.
    pub fn prefix(choices: &[Vec<String>]) -> Option<Self> {
        let any = |words: &Vec<String>| {
            format!(
                "(?:{})",
                words.iter().map(|word| regex::escape(word)).collect::<Vec<_>>().join("|")
            )
        };
        let words: Vec<_> = choices.iter().map(any).collect();
        Regex::new(&format!("^{}( |$)", words.join(" "))).ok().map(Self::Words)
    }

    /// `pattern` is an absolute path in the syntax of `.gitignore`.
    pub fn paths(pattern: &str) -> Arc<RuleFile> {
        RuleFile::new(ProjectPath::root(), ProjectPath::root(), Scope::Folder, pattern.into())
    }

    fn matches_text(&self, text: &str) -> bool {
        match self {
            Self::Words(pattern) => pattern.is_match(text),
            Self::Json(pattern) => {
                pattern.is_match(&format!("{{\0\"command\":{}\0}}", serde_json::json!(text)))
            }
            Self::Uses(_) | Self::Writes(_) => false,
        }
    }

    fn matches_file(&self, path: &ProjectPath, writing: bool) -> bool {
        match self {
            Self::Uses(file) => ignore::excludes(std::slice::from_ref(file), path, Entry::Folder),
            Self::Writes(file) if writing => {
                ignore::excludes(std::slice::from_ref(file), path, Entry::Folder)
            }
            _ => false,
        }
    }
}

impl Rules {
    pub fn push(&mut self, rule: Rule) {
        self.0.push(rule);
    }

    /// The rule that forbids `line`, which runs in the absolute folder `cwd`.
    pub fn forbidding(&self, line: &str, cwd: &Path, home: &Path) -> Option<&str> {
        if self.0.is_empty() {
            return None;
        }
        let denying = |matches: &dyn Fn(&Test) -> bool| {
            let first = self.0.iter().find(|rule| matches(&rule.test));
            first.filter(|rule| rule.denies).map(|rule| rule.source.as_str())
        };
        let mut cwd = cwd.to_owned();
        let whole = denying(&|test| test.matches_text(line.trim()));
        whole.or_else(|| {
            words::commands(line).iter().find_map(|command| {
                let place = |word: &str| match word.strip_prefix("~/") {
                    Some(below) => home.join(below),
                    None => cwd.join(word),
                };
                let by_file = files(command).into_iter().find_map(|(word, writing)| {
                    let path = from_top(&place(word))?;
                    denying(&|test| test.matches_file(&path, writing))
                });
                if let [program, folder] = command.unwrapped()
                    && program == "cd"
                {
                    cwd = place(folder);
                }
                by_file.or_else(|| {
                    spellings(command).find_map(|text| denying(&|test| test.matches_text(&text)))
                })
            })
        })
    }
}

/// The warning for rules that nothing keeps under `wrap`.
pub fn not_kept(rules: &str, file: &Path, help: &str) -> Error {
    Error::new(format!("{rules} in {} cannot be kept here", file.display())).with_help(help)
}

pub const ASK_HELP: &str =
    "with unlisted = \"ask\", a command that the plan does not list waits for you";
pub const PLAN_HELP: &str = "the plan decides: see files.hide, files.write and shell.unlisted";

/// With and without each wrapper, and with the program by its bare name too.
fn spellings(command: &Command) -> impl Iterator<Item = String> {
    command.layers().filter_map(<[String]>::split_first).flat_map(|(program, rest)| {
        let rest: String = rest.iter().map(|word| format!(" {word}")).collect();
        [format!("{program}{rest}"), format!("{}{rest}", program_name(program))]
    })
}

/// The files that a command names, and whether it writes each.
fn files(command: &Command) -> Vec<(&str, bool)> {
    let redirects = command.reads.iter().map(|file| (file.as_str(), false));
    let mut files: Vec<_> =
        redirects.chain(command.writes.iter().map(|file| (&**file, true))).collect();
    let Some((program, rest)) = command.unwrapped().split_first() else { return files };
    let program = program_name(program);
    let in_place = program == "sed"
        && rest.iter().any(|word| word.starts_with("-i") || word.starts_with("--in-place"));
    let operands: Vec<_> = rest.iter().filter(|word| !word.starts_with('-')).collect();
    if [&READERS[..], &PATTERN_FIRST, &WRITERS].iter().any(|known| known.contains(&program)) {
        let named = operands.iter().enumerate().skip(usize::from(PATTERN_FIRST.contains(&program)));
        files.extend(named.map(|(index, word)| {
            let is_copy = program == "cp" && index + 1 == operands.len();
            (word.as_str(), in_place || is_copy || WRITERS.contains(&program))
        }));
    }
    files
}

fn from_top(path: &Path) -> Option<ProjectPath> {
    let top = PathBuf::from("/");
    ProjectPath::root().resolve(&top, path.as_os_str().as_encoded_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn forbids(test: Test, line: &str) -> bool {
        let rules = Rules(vec![Rule { source: String::new(), test, denies: true }]);
        rules.forbidding(line, Path::new("/p"), Path::new("/home")).is_some()
    }

    #[test]
    fn a_wildcard_keeps_to_whole_words() {
        for (pattern, line, forbidden) in [
            ("git push:*", "git push", true),
            ("git push *", "make && /usr/bin/git  push -f", true),
            ("git push *", "git pushy", false),
            ("git push *", "echo git push", false),
            ("git push", "git push -f", false),
            ("ls*", "lsof", true),
            ("sudo *", "sudo true", true),
            ("curl * | sh", "curl example.com | sh", true),
        ] {
            assert_eq!(
                forbids(Test::wildcard(pattern).unwrap(), line),
                forbidden,
                "{pattern} {line}"
            );
        }
    }

    #[test]
    fn a_rule_for_a_file_covers_the_commands_that_name_it() {
        for (line, uses, writes) in [
            ("cat a/f.txt", true, false),
            ("cd a; wc -l <../f.txt", true, false),
            ("echo x >> f.txt", true, true),
            ("sed -i s/a/b/ /p/f.txt", true, true),
            ("cp f.txt g", true, false),
            ("cp g f.txt", true, true),
            ("grep f.txt list; echo f.txt; cat ~/f.txt", false, false),
        ] {
            let paths = || Test::paths("/p/**/f.txt");
            let found = (forbids(Test::Uses(paths()), line), forbids(Test::Writes(paths()), line));
            assert_eq!(found, (uses, writes), "{line}");
        }
    }
}
