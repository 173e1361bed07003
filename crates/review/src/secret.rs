//! Secrets that are written out in an agent's settings.

use crate::ir::{File, Kind, Node};
use crate::words::{ends_in, has_word};

/// Whether a variable, a header or a flag of this name holds a secret.
pub(crate) fn is_secret_name(name: &str) -> bool {
    ends_in(name, "token secret password passwd apikey pat authorization credentials")
        || ends_in(name, "key") && has_word(name, "api access secret private auth service app")
}

/// The part of a setting's string that is a secret, rather than a reference or a placeholder.
pub(crate) fn written_in(value: Node<'_>) -> Option<&str> {
    let text = if value.is(Kind::Str) { value.text() } else { return None };
    let label = match value.parent() {
        entry if entry.is(Kind::Pair) => entry.text(),
        list => list.kids().take_while(|word| *word != value).last().map_or("", Node::text),
    };
    let whole =
        text.rsplit(' ').next().filter(|_| is_secret_name(label) && text.split(' ').count() <= 2);
    let assigned = text.split(['&', '?', ' ']).filter_map(|part| part.split_once('='));
    let assigned = assigned
        .filter(|(name, _)| is_secret_name(name))
        .map(|(_, secret)| secret.trim_matches(['"', '\'']));
    let bearer =
        text.split_once("Bearer ").and_then(|(_, rest)| rest.split([' ', '"', '\'']).next());
    let login = text
        .split_once("://")
        .and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@')?.0.split_once(':'));
    let mut candidates =
        whole.into_iter().chain(assigned).chain(bearer).chain(login.map(|(_, password)| password));
    candidates.find(|candidate| looks_real(candidate))
}

fn looks_real(text: &str) -> bool {
    let stands_in = "your* example* placeholder changeme replace* insert here dummy fake sample todo redacted xxx* test";
    text.len() >= 12
        && text.contains(|c: char| c.is_ascii_digit())
        && text.contains(|c: char| c.is_ascii_alphabetic())
        && !text.contains(['$', '{', '<', '*', '[', '%'])
        && !text.starts_with(['/', '.', '~'])
        && !text.contains("://")
        && !text
            .split(['_', '-'])
            .any(|part| part.chars().all(char::is_alphabetic) && has_word(part, stands_in))
}

/// Overwrites each secret in the text that findings quote.
pub(crate) fn mask(file: &mut File) {
    let found = file.unlinked().root().all().filter_map(|value| {
        let (secret, span) = (written_in(value)?, value.span());
        // With an escape in it, the secret is not in the source as it is.
        Some(
            value
                .source()
                .find(secret)
                .map_or(span.clone(), |at| span.start + at..span.start + at + secret.len()),
        )
    });
    for span in found.collect::<Vec<_>>() {
        if let Some(written) = file.source.get(span.clone()) {
            let stars: String =
                written.bytes().map(|byte| if byte == b'\n' { '\n' } else { '*' }).collect();
            file.source.replace_range(span, &stars);
        }
    }
}
