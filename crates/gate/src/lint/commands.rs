//! Risky kinds of listed command. The reading is rough, since a mistake costs only a warning.

use super::Rule;

const PIPE_TO_SHELL: Rule = (
    "pipe-to-shell",
    "this runs text that nobody has read as a program",
    "keep the script in the project, read it, and list the command that runs it",
);
const SUDO: Rule = (
    "sudo",
    "this asks for another user's rights, which no job can get",
    "do that step yourself beforehand",
);
const GLOBAL_INSTALL: Rule = (
    "global-install",
    "this installs outside the project, so it fails or is thrown away with the job",
    "install into the project, or install it yourself and list its folder in files.outside",
);
const BARE_INTERPRETER: Rule = (
    "bare-interpreter",
    "this is an interpreter with no program; it matches only without further arguments",
    "list whole commands, like \"python3 -m pytest -q\", or set shell.unlisted = \"contain\"",
);

const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "ksh", "fish"];
const INTERPRETERS: [&str; 9] =
    ["python", "pypy", "node", "deno", "perl", "ruby", "php", "lua", "pwsh"];
const RAISERS: [&str; 4] = ["sudo", "doas", "su", "pkexec"];
const WRAPPERS: [&str; 9] =
    ["env", "exec", "command", "time", "nohup", "nice", "then", "do", "else"];

#[derive(Default)]
struct Simple {
    words: Vec<String>,
    piped_into: bool,
}

pub fn judge(line: &str) -> Vec<Rule> {
    let mut rules = Vec::new();
    scan(line, 0, &mut rules);
    rules.sort_unstable();
    rules.dedup();
    rules
}

fn scan(line: &str, depth: u8, rules: &mut Vec<Rule>) {
    let downloads_inline = ["$(curl", "$(wget", "<(curl", "<(wget", "`curl", "`wget"]
        .iter()
        .any(|opening| line.contains(opening));
    for simple in split(line) {
        let words: Vec<&str> = simple.words.iter().map(String::as_str).collect();
        let start = words.iter().position(|word| {
            let lead = [&WRAPPERS[..], &RAISERS].concat().contains(&program(word));
            !(lead || word.contains('=') || word.starts_with('-'))
        });
        let (lead, command) = words.split_at(start.unwrap_or(words.len()));
        rules.extend(lead.iter().any(|word| RAISERS.contains(&program(word))).then_some(SUDO));
        let [name, arguments @ ..] = command else { continue };
        let name = program(name);
        let is_shell = SHELLS.contains(&name);
        let interprets = is_shell || INTERPRETERS.contains(&name);
        if interprets
            && simple.piped_into
            && (lacks_program(arguments) || arguments.contains(&"-s"))
            || downloads_inline && (interprets || matches!(name, "eval" | "source" | ""))
        {
            rules.push(PIPE_TO_SHELL);
        } else if interprets && lacks_program(arguments) {
            rules.push(BARE_INTERPRETER);
        }
        rules.extend(installs_globally(name, arguments).then_some(GLOBAL_INSTALL));
        if let [flag, script, ..] = arguments
            && is_shell
            && flag.starts_with('-')
            && flag.ends_with('c')
            && depth < 3
        {
            scan(script, depth + 1, rules);
        }
    }
}

/// Without its folder and version: `/usr/bin/python3.12` is `python`, and `.` is empty.
fn program(word: &str) -> &str {
    let name = word.rsplit('/').next().unwrap_or(word);
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

fn lacks_program(arguments: &[&str]) -> bool {
    let does_its_own_work = |flag: &str| {
        flag.starts_with("--")
            || flag.starts_with("-m") && flag != "-m"
            || matches!(flag, "-V" | "-v" | "-h")
    };
    arguments.iter().all(|&word| word == "*" || word.starts_with('-') && !does_its_own_work(word))
}

fn installs_globally(name: &str, arguments: &[&str]) -> bool {
    let has = |words: &[&str]| arguments.iter().any(|argument| words.contains(argument));
    match name {
        "npm" | "pnpm" | "bun" | "yarn" => {
            has(&["install", "i", "add", "update"])
                && has(&["-g", "--global", "global", "--location=global"])
        }
        "pip" | "python" | "uv" => {
            has(&["install"]) && has(&["--user", "--system", "--break-system-packages", "tool"])
        }
        "cargo" | "go" | "gem" | "pipx" => {
            arguments.first() == Some(&"install") && !has(&["--root"])
        }
        "apt" | "apt-get" | "dnf" | "yum" | "zypper" | "brew" | "snap" | "apk" | "pacman" => {
            has(&["install", "add", "-S"])
        }
        _ => false,
    }
}

fn split(line: &str) -> Vec<Simple> {
    let (mut all, mut simple, mut word) = (Vec::new(), Simple::default(), String::new());
    let mut quote = None;
    let mut chars = line.chars().chain(['\n']).peekable();
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (None | Some('"'), '\\') => word.extend(chars.next().filter(|&next| next != '\n')),
            (None, '\'' | '"') => quote = Some(c),
            (None, '&') if word.ends_with('>') => word.push(c),
            (None, ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '`') => {
                simple.words.extend(Some(std::mem::take(&mut word)).filter(|w| !w.is_empty()));
                if !matches!(c, ' ' | '\t') && !simple.words.is_empty() {
                    let piped_into = c == '|' && chars.peek() != Some(&'|');
                    all.push(std::mem::replace(&mut simple, Simple { words: vec![], piped_into }));
                }
            }
            _ => word.push(c),
        }
    }
    all
}
