//! The simple commands that a line spells out, wherever they stand in it.
//!
//! Unlike the gate's parser this takes any text, and guesses. It serves only to refuse more.

use std::iter::Peekable;
use std::str::Chars;

const MAX_DEPTH: usize = 16;
const KEYWORDS: [&str; 10] = ["!", "{", "}", "if", "then", "elif", "else", "while", "until", "do"];
/// Programs that run their arguments, each with its options that take a value.
const WRAPPERS: [(&str, &[&str]); 11] = [
    ("builtin", &[]),
    ("command", &[]),
    ("env", &["-u", "-C"]),
    ("exec", &["-a"]),
    ("nice", &["-n"]),
    ("nohup", &[]),
    ("stdbuf", &["-i", "-o", "-e"]),
    ("sudo", &["-u", "-g"]),
    ("time", &[]),
    ("timeout", &["-s", "-k"]),
    ("xargs", &["-n", "-I", "-P", "-L", "-d"]),
];

#[derive(Debug, Default)]
pub struct Command {
    /// After unquoting. Variables stay as they are written, and a substitution is `$()`.
    pub words: Vec<String>,
    /// The targets of `<` and of `>`.
    pub reads: Vec<String>,
    pub writes: Vec<String>,
}

impl Command {
    /// The words, and then what is left of them after each wrapper.
    pub fn layers(&self) -> impl Iterator<Item = &[String]> {
        let first = Some(after_assignments(&self.words));
        std::iter::successors(first, |words| wrapped(words)).take(MAX_DEPTH)
    }

    pub fn unwrapped(&self) -> &[String] {
        self.layers().last().unwrap_or_default()
    }
}

pub fn program_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

fn after_assignments(words: &[String]) -> &[String] {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let leads = |word: &&String| {
        KEYWORDS.contains(&word.as_str())
            || word.split_once('=').is_some_and(|(name, _)| is_name(name))
    };
    &words[words.iter().take_while(leads).count()..]
}

fn wrapped(words: &[String]) -> Option<&[String]> {
    let (first, mut rest) = words.split_first()?;
    let (name, with_value) = WRAPPERS.iter().find(|(name, _)| *name == program_name(first))?;
    while let Some(option) = rest.first().filter(|word| word.starts_with('-')) {
        if *name == "command" && option.eq_ignore_ascii_case("-v") {
            return None;
        }
        rest = rest.get(1 + usize::from(with_value.contains(&option.as_str()))..)?;
    }
    Some(after_assignments(rest.get(usize::from(*name == "timeout")..)?))
}

pub fn commands(line: &str) -> Vec<Command> {
    let mut found = Vec::new();
    Reader { text: line.chars().peekable(), found: &mut found }.list(None, 0);
    found
}

struct Reader<'a> {
    text: Peekable<Chars<'a>>,
    found: &'a mut Vec<Command>,
}

impl Reader<'_> {
    /// Reads commands up to `end`.
    fn list(&mut self, end: Option<char>, depth: usize) {
        let (mut command, mut heredocs) = (Command::default(), Vec::new());
        while let Some(&c) = self.text.peek() {
            if Some(c) == end {
                self.text.next();
                break;
            }
            match c {
                ' ' | '\t' | '\r' => drop(self.text.next()),
                '#' => while self.text.next_if(|&c| c != '\n').is_some() {},
                '<' | '>' => self.redirect(&mut command, &mut heredocs, end, depth),
                ';' | '&' | '|' | '\n' | '(' | ')' => {
                    self.text.next();
                    self.finish(std::mem::take(&mut command), depth);
                    match c {
                        '\n' => heredocs.drain(..).for_each(|last| self.skip_heredoc(&last)),
                        '(' if depth < MAX_DEPTH => self.list(Some(')'), depth + 1),
                        _ => {}
                    }
                }
                _ => {
                    let word = self.word(end, depth);
                    let is_descriptor = matches!(self.text.peek(), Some('<' | '>'))
                        && word.bytes().all(|byte| byte.is_ascii_digit());
                    command.words.extend((!is_descriptor && !word.is_empty()).then_some(word));
                }
            }
        }
        self.finish(command, depth);
    }

    fn redirect(
        &mut self,
        to: &mut Command,
        heredocs: &mut Vec<String>,
        end: Option<char>,
        depth: usize,
    ) {
        let sign: String =
            std::iter::from_fn(|| self.text.next_if(|c| "<>&|-".contains(*c))).collect();
        while self.text.next_if(|c| " \t".contains(*c)).is_some() {}
        let target = self.word(end, depth);
        match sign.as_str() {
            _ if target.is_empty() => {}
            "<<" | "<<-" => heredocs.push(target),
            "<" => to.reads.push(target),
            ">" | ">>" | ">|" | "<>" => to.writes.push(target),
            _ => {}
        }
    }

    fn skip_heredoc(&mut self, last: &str) {
        while self.text.peek().is_some() {
            let line: String = self.text.by_ref().take_while(|&c| c != '\n').collect();
            if line.trim() == last {
                return;
            }
        }
    }

    fn word(&mut self, end: Option<char>, depth: usize) -> String {
        let (mut word, mut quoted) = (String::new(), false);
        let ends = |c: char| " \t\r\n;&|()<>".contains(c) || Some(c) == end;
        while let Some(c) = self.text.next_if(|&c| quoted || !ends(c)) {
            match c {
                '"' => quoted = !quoted,
                '\'' if !quoted => word.extend(self.text.by_ref().take_while(|&c| c != '\'')),
                '\\' => word.extend(self.text.next().filter(|&c| c != '\n')),
                '`' | '$'
                    if depth < MAX_DEPTH && (c == '`' || self.text.next_if_eq(&'(').is_some()) =>
                {
                    self.list(Some(if c == '`' { '`' } else { ')' }), depth + 1);
                    word += "$()";
                }
                _ => word.push(c),
            }
        }
        word
    }

    /// Also reads the line that the command gives to a shell.
    fn finish(&mut self, command: Command, depth: usize) {
        let inner = match command.unwrapped() {
            [first, rest @ ..] if first == "eval" => Some(rest.join(" ")),
            [first, rest @ ..] if ["sh", "bash", "dash", "zsh"].contains(&program_name(first)) => {
                let is_flag = |word: &String| {
                    word.starts_with('-') && !word.starts_with("--") && word.contains('c')
                };
                rest.iter().skip_while(|word| !is_flag(word)).nth(1).cloned()
            }
            _ => None,
        };
        if !(command.words.is_empty() && command.reads.is_empty() && command.writes.is_empty()) {
            self.found.push(command);
        }
        if let Some(inner) = inner.filter(|_| depth < MAX_DEPTH) {
            Reader { text: inner.chars().peekable(), found: self.found }.list(None, depth + 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs_rm(line: &str) -> bool {
        commands(line).iter().any(|command| command.unwrapped() == ["rm", "a b"])
    }

    #[test]
    fn a_command_is_found_wherever_a_shell_would_run_it() {
        for line in [
            "rm 'a b'",
            "true&&r\\m  a\\ b 2>&1|cat",
            "A=1 timeout -s 9 5 nice -n 1 env B=2 \"rm\" \"a b\" >out",
            "if x; then rm 'a b'; fi",
            "echo \"$(cd x; (rm 'a b'))\"",
            "echo `rm 'a b'`",
            "cat <(rm 'a b')",
            "bash -lc \"rm 'a b'\"",
            "cat <<E\nit's\nE\nrm \\\n 'a b' # why",
        ] {
            assert!(runs_rm(line), "{line}");
        }
        for line in [
            "echo \"; rm 'a b'\"",
            "echo '$(rm a\\ b)'",
            "# rm 'a b'",
            "command -v rm 'a b'",
            "git commit -m \"$(cat <<'E'\nrm 'a b'\nE\n)\"",
        ] {
            assert!(!runs_rm(line), "{line}");
        }
    }

    #[test]
    fn any_text_is_read_to_its_end() {
        for part in ["(", "$(", "`", "\"$(", "<", "<<", "\\", "eval ", "env ", ")", "'"] {
            assert!(commands(&part.repeat(20_000)).len() <= 40_000, "{part}");
        }
    }
}
