//! Reading and writing the literal subset of the shell's language.

mod parse;

pub use parse::{Filter, Join, Redirect, Step, parse};

/// Spells an argument list as a line that a shell reads back as the same list.
pub fn join<S: AsRef<str>>(words: &[S]) -> String {
    let spelled = words.iter().enumerate().map(|(index, word)| match word.as_ref() {
        // Bare, a first word like this would be an assignment or a keyword.
        word if index == 0 && (word.contains('=') || parse::is_keyword(word)) => single_quote(word),
        word => quote(word),
    });
    spelled.collect::<Vec<_>>().join(" ")
}

/// Spells one word so that a shell expands nothing in it.
pub fn quote(word: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c);
    if !word.is_empty() && word.chars().all(plain) { word.into() } else { single_quote(word) }
}

fn single_quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}
