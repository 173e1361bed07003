//! Whether a settings file of any name holds a written-out credential. Far more files are asked
//! than by the built-in list, so this wants better evidence.

use super::Detector;
use super::names::{among, is_wordlike};

/// How names end, in lower case and without `_` or `-`.
const PASSWORDS: &str = "password passwd passphrase secret secretkey secretkeybase apikey \
    accesskey privatekey accountkey masterkey encryptionkey signingkey authtoken accesstoken \
    refreshtoken apitoken";
/// These also name other things, so their value has to look the part.
const TOKENS: &str = "token pass pwd auth authorization credential credentials";
const KEYS: &str = "key keydata salt secrets";
const HARMLESS: &str = "publickey pubkey publishablekey cachekey projectkey sortkey primarykey \
    partitionkey hashkey objectkey sitekey pagetoken nexttoken publickeytoken";
/// Defaults and type names, which open nothing that matters.
const STOCK: &str = "postgres postgresql string boolean number required optional default secret \
    undefined development testing test root admin guest user pass mysql redis rabbitmq example \
    redacted masked hidden include same-origin";
const PLACEHOLDER_PARTS: &str = "changeme change-me change_me placeholder your_ your- xxxx **** \
    process.env os.environ env( env[ -stand-in";
const CODE: &str = "py js cjs mjs ts php rb exs ex lua go java kt swift cs dart h r pl groovy";

/// `name` is the file's.
pub fn sets_credential(name: &[u8], content: &[u8]) -> bool {
    let is_utf16 = content.starts_with(b"\xff\xfe") || content.starts_with(b"\xfe\xff");
    if content.contains(&0) && !is_utf16 {
        return false;
    }
    let text = String::from_utf8_lossy(content).replace('\0', "");
    let text = text.trim_start_matches(['\u{feff}', '\u{fffd}']);
    let name = String::from_utf8_lossy(name).to_ascii_lowercase();
    let is_code = name.rsplit_once('.').is_some_and(|(_, ending)| among(CODE, ending));
    let is_named = ["token", "secret", "pass", "key"].iter().any(|word| name.contains(word));
    let is_bare =
        || text.trim().len() >= 8 && !text.trim().contains([' ', '\n', '{', '[', '<', '(', ':']);
    Detector::default().found_in(text.as_bytes())
        || is_named && !is_code && is_bare() && !text.contains('=')
        || name.contains("tfstate") && text.contains("\"sensitive\": true")
        || text.split("://").skip(1).any(has_password)
        || assignments(text, is_code).any(|(key, value)| is_credential(key, value))
}

fn has_password(address: &str) -> bool {
    let authority = address.split(['/', ' ', '"', '\'', '\n']).next().unwrap_or_default();
    match authority.rsplit_once('@').map(|(login, _)| login.split_once(':').ok_or(login)) {
        Some(Ok((user, password))) => password != user && is_written_out(password, 4),
        Some(Err(user)) => is_written_out(user, 16) && is_random(user),
        None => false,
    }
}

/// Each name with the value that follows it, in the usual languages of settings.
fn assignments(text: &str, is_code: bool) -> impl Iterator<Item = (&str, &str)> {
    let in_name = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    let mut rest = text;
    let names = std::iter::from_fn(move || {
        let from = &rest[rest.find(in_name)?..];
        let name;
        (name, rest) = from.split_at(from.find(|c| !in_name(c)).unwrap_or(from.len()));
        Some((name, &rest[..rest.floor_char_boundary(MAX_VALUE_BYTES)]))
    });
    names.filter_map(move |(name, after)| Some((name, value_after(name, after, is_code)?)))
}

const MAX_VALUE_BYTES: usize = 256;

fn value_after<'a>(name: &str, after: &'a str, is_code: bool) -> Option<&'a str> {
    let unquoted = after.trim_start_matches(['"', '\'', ']', '\\']);
    let spaced = unquoted.trim_start_matches([' ', '\t']);
    // `define('NAME', 'x')`, and `<add key="Name" value="x"/>`.
    let is_define = is_code && unquoted != after && !name.contains(char::is_lowercase);
    let marks = ["=>", ":=", "=", ":", ">", "value="].into_iter().chain(is_define.then_some(","));
    let mut values = marks.filter_map(|mark| spaced.strip_prefix(mark));
    // A name and its value on two lines, as Kubernetes has them.
    let listed = || spaced.trim_start().strip_prefix("value:");
    let value = values.next().or_else(listed)?.trim_start_matches([' ', '\t', '\\']);
    match value.strip_prefix(['"', '\'']) {
        Some(quoted) => quoted.split(&value[..1]).next(),
        None if is_code => None,
        None => value.split([' ', '\t', '\r', '\n', '"', '\'', ';', ',', '<']).next(),
    }
}

fn is_credential(key: &str, value: &str) -> bool {
    if value.len() < 6 {
        return false;
    }
    let key = key.replace(['_', '-'], "").to_ascii_lowercase();
    let ends = |endings: &str| endings.split(' ').any(|ending| key.ends_with(ending));
    let is_sentence = value.contains(' ') && !value.contains(|c: char| c.is_ascii_digit());
    let is_token = || value.contains(|c: char| c.is_ascii_digit() || c == '-') || is_random(value);
    let fits = ends(PASSWORDS) && !is_sentence
        || ends(TOKENS) && value.len() >= 8 && !is_sentence && is_token()
        || ends(KEYS) && key != "key" && value.len() >= 16 && is_random(value);
    fits && !ends(HARMLESS) && is_written_out(value, 6)
}

fn is_random(value: &str) -> bool {
    !value.contains(' ') && !value.split(|c: char| !c.is_alphanumeric()).all(is_wordlike)
}

fn is_written_out(value: &str, shortest: usize) -> bool {
    let lower = value.to_ascii_lowercase();
    let elsewhere =
        ["${", "$(", "{", "<", "[", "%", "#{", "`", "~", "./", "../", "^", "enc[", "op://", "http"];
    let is_variable =
        value.trim_start_matches('$').bytes().all(|b| b.is_ascii_uppercase() || b == b'_')
            && value.contains(['$', '_']);
    let is_path = value.starts_with('/') && value.matches('/').count() > 1 && !is_random(value);
    let is_version =
        value.matches('.').count() == 2 && value.starts_with(|c: char| c.is_ascii_digit());
    // A label such as `Password` or `confirmPassword`.
    let is_label = lower.ends_with("password") && value.bytes().all(|b| b.is_ascii_alphabetic());
    value.len() >= shortest
        && !(is_variable || is_path || is_version || is_label || among(STOCK, &lower))
        && !elsewhere.iter().any(|start| lower.starts_with(start))
        && !PLACEHOLDER_PARTS.split(' ').any(|part| lower.contains(part))
}
