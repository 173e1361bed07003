//! Interpreters started with a program given inline, on standard input, or as a module.

use super::Facts;
use super::process::names_interpreter;
use crate::ir::{File, Kind, Node};
use crate::language::Language;
use crate::lower::lower;
use crate::words::{has_word, one_of};

pub(crate) struct Helper<'a> {
    pub call: Node<'a>,
    pub python: bool,
    /// The interpreter's own flags, ending with the one that gives the program.
    pub flags: Vec<String>,
    /// The program's text, or the module's name.
    pub program: String,
}

/// A word's text, with a placeholder for whatever is filled in at run time.
fn text_of(word: Node) -> String {
    let values = word.values();
    let value =
        values.iter().find(|v| matches!(v.kind(), Kind::Str | Kind::Template | Kind::Capture));
    match value {
        Some(value) if value.is(Kind::Str) => value.text().to_owned(),
        Some(value) if value.is(Kind::Capture) => value
            .find(Kind::Pair)
            .find(|p| p.text() == "<<")
            .map_or("_", |p| p.kid(0).text())
            .to_owned(),
        Some(value) => {
            value.kids().map(|part| if part.is(Kind::Str) { part.text() } else { "_" }).collect()
        }
        None => "_".to_owned(),
    }
}

fn helper<'a>(
    call: Node<'a>,
    program: &str,
    words: Vec<String>,
    input: Option<Node<'a>>,
) -> Option<Helper<'a>> {
    let python = has_word(program, "python py executable");
    if !python && !has_word(program, "node exec") {
        return None;
    }
    let ends = if python { "-c -m -" } else { "-e -p --eval --print -" };
    let (mut flags, mut words) = (Vec::new(), words.into_iter());
    for word in words.by_ref() {
        if !word.starts_with('-') {
            return None;
        }
        let last = one_of(&word, ends);
        flags.push(word);
        if last {
            break;
        }
    }
    let inline = flags.last().is_some_and(|flag| flag != "-" && one_of(flag, ends));
    let program = if inline { words.next()? } else { text_of(input?) };
    Some(Helper { call, python, flags, program })
}

impl<'a> Facts<'a> {
    pub fn helpers(&self) -> Vec<Helper<'a>> {
        let from_words = |call, words: Vec<Node<'a>>, input| {
            let at = words.iter().take(4).position(|w| {
                names_interpreter(*w) || w.is(Kind::Name) && has_word(w.text(), "python py node")
            })?;
            let (program, rest) = words.get(at..)?.split_first()?;
            let name = format!("{} {}", program.source(), text_of(*program));
            helper(call, &name, rest.iter().map(|word| text_of(*word)).collect(), input)
        };
        if self.is_shell() {
            let command = |call: &Node<'a>| {
                let first =
                    if call.kid(0).is(Kind::Template) { call.kid(0).kid(0) } else { call.kid(0) };
                let rest = call.args().take(if one_of(call.name(), "echo printf command") {
                    0
                } else {
                    12
                });
                from_words(
                    *call,
                    [first].into_iter().chain(rest).collect(),
                    call.pair("<<").or(call.pair("<<<")),
                )
            };
            return self.calls.iter().filter_map(command).collect();
        }
        let started = self.runs.iter().filter_map(|run| match run.words() {
            Some(words) => from_words(run.call, words, run.setting("input").given()),
            None => {
                let line = text_of(run.command);
                let line = line
                    .strip_prefix("cd ")
                    .and_then(|rest| rest.split_once("&& "))
                    .map_or(&*line, |(_, rest)| rest);
                let mut words =
                    line.splitn(3, ' ').map(|word| word.trim_matches(['"', '\'']).to_owned());
                helper(run.call, &words.next()?, words.collect(), None)
            }
        });
        started.collect()
    }
}

impl Helper<'_> {
    pub fn is_module(&self) -> bool {
        self.flags.last().is_some_and(|flag| flag == "-m")
    }

    pub fn lowered(&self) -> Option<File> {
        let language = if self.python { Language::Python } else { Language::JavaScript };
        let text = self.program.replace("\\n", "\n").replace("\\\"", "\"");
        lower("", language, text).ok()
    }
}
