//! One setting's value, with a stand-in for whatever in it may be secret. Only what looks like a
//! plain setting is kept.

use super::names::{NameKind, among, is_secret_word, is_wordlike, kind_of, words};
use crate::text::stand_in;

const MAX_PLAIN_BYTES: usize = 300;
/// Programs refuse a secret that is shorter than one of these.
const USUAL_LENGTHS: [usize; 3] = [64, 32, 0];

/// `key` may have the names of its sections before it, parted by dots. `None` keeps the value.
pub(super) fn replacement(key: &str, value: &str, credentials: &[String]) -> Option<String> {
    let name = key.rsplit('.').next().unwrap_or_default();
    if credentials.iter().any(|variable| variable == name) {
        return Some(stand_in(name));
    }
    let own = stand_in(&name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
    if let Some((scheme, rest)) = value.split_once("://")
        && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+:.-".contains(c))
        && is_plain("", scheme)
        && (kind_of(key) != NameKind::Secret
            || words(key).iter().any(|it| among("dsn webhook", it)))
    {
        return Some(format!("{scheme}://{}", address(rest, &own))).filter(|new| new != value);
    }
    let length = USUAL_LENGTHS.into_iter().find(|&length| value.len() >= length).unwrap_or(0);
    (!is_plain(key, value)).then(|| format!("{own:-<length$}"))
}

/// An address keeps its shape, so that the program can still parse it.
fn address(rest: &str, stand_in: &str) -> String {
    let keep = |key: &str, value| if is_plain(key, value) { value } else { stand_in };
    let (login, rest) =
        match rest.rsplit_once('@').map(|(login, rest)| (login.split_once(':'), login, rest)) {
            Some((Some((user, password)), _, rest)) => {
                (format!("{}:{}@", keep("", user), keep("password", password)), rest)
            }
            Some((None, user, rest)) if user.chars().all(char::is_alphabetic) => {
                (format!("{}@", keep("", user)), rest)
            }
            Some((None, _, rest)) => (format!("{stand_in}@"), rest),
            None => (String::new(), rest),
        };
    let marks = ['/', '?', '&', ';', '#', ',', ' ', '\n'];
    let (host, tail) = rest.split_at(rest.find(marks).unwrap_or(rest.len()));
    let pieces = tail.split_inclusive(marks).map(|piece| {
        let (text, mark) = piece.split_at(piece.trim_end_matches(marks).len());
        match text.split_once('=') {
            Some((key, value)) if is_plain("", key) => format!("{key}={}{mark}", keep(key, value)),
            _ => format!("{}{mark}", keep("", text)),
        }
    });
    format!("{login}{host}{}", pieces.collect::<String>())
}

/// Whether the value is a setting that may be shown.
fn is_plain(key: &str, value: &str) -> bool {
    let is_switch = among("true false yes no on off null none 0 1", &value.to_ascii_lowercase());
    let is_count = value.len() <= 6 && value.bytes().all(|byte| byte.is_ascii_digit());
    let is_host = || words(key).last().is_some_and(|last| among("host hostname", last));
    match kind_of(key) {
        _ if value.is_empty() || is_switch || is_reference(value) => true,
        NameKind::Secret => false,
        NameKind::PerhapsSecret => is_count,
        _ if is_host() && value.chars().all(|c| c.is_alphanumeric() || ".-_".contains(c)) => true,
        NameKind::Plain => looks_plain(value),
    }
}

fn is_reference(value: &str) -> bool {
    let name = value.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    let name = name.or(value.strip_prefix('$').filter(|name| name.contains('_')));
    name.is_some_and(|name| {
        name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
    })
}

fn looks_plain(value: &str) -> bool {
    let runs = || value.split(|c: char| !c.is_alphanumeric());
    let is_code = |run: &&str| run.contains(char::is_numeric) && run.contains(char::is_alphabetic);
    // As in `Server=db;Password=x`, `Bearer x` or `me:x@tcp(db)`.
    let has_login = value.contains(['=', ':', ' '])
        && words(value).iter().any(|word| is_secret_word(word) || among("bearer basic", word))
        || value.contains(':') && value.contains('@');
    value.len() <= MAX_PLAIN_BYTES
        && !has_login
        && !value.replace("${", "").contains(['!', '#', '$', '%', '^', '&', '`', '\\', '\n'])
        && runs().all(is_wordlike)
        && runs().filter(is_code).count() <= 2
}
