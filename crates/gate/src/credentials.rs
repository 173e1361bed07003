//! Whether a settings or key file holds a credential. A miss shows a secret to the job, and a
//! needless hit takes away a file that its tools need.

use crate::secrets::Detector;

/// How the name of a secret setting ends.
const NAMES: &str = "token password passwd passphrase _pass _pwd secret _auth authident _key \
    apikey secretkey accesskey privatekey signingkey";
/// Keys that open nothing.
const HARMLESS: &str = "public_key pub_key publishable_key cache_key project_key sort_key";

/// Whether the start of a file holds a private key, password or token.
pub fn holds_credentials(content: &[u8]) -> bool {
    // Without its NULs, UTF-16 reads as the ASCII in it.
    let bytes: Vec<u8> = content.iter().copied().filter(|&byte| byte != 0).collect();
    let text = String::from_utf8_lossy(&bytes).to_ascii_lowercase();
    let text = text.trim_start_matches(['\u{feff}', '\u{fffd}']);
    is_der_private_key(content)
        || is_bare_key(text.trim())
        || Detector::default().found_in(&bytes)
        || text.lines().any(|line| opens_private_key(line) || url_secret(line) || sets_secret(line))
}

/// A sequence that starts with version 0 or 1. Certificates and public keys start otherwise.
fn is_der_private_key(content: &[u8]) -> bool {
    let ([0x30, 0x82, _, _, body @ ..] | [0x30, 0x81, _, body @ ..] | [0x30, _, body @ ..]) =
        content
    else {
        return false;
    };
    matches!(body, [2, 1, 0 | 1, ..])
}

/// The whole file is one run of hexadecimal or base64.
fn is_bare_key(text: &str) -> bool {
    let digits = text.trim_end_matches('=');
    digits.len() >= 24 && digits.bytes().all(|b| b.is_ascii_alphanumeric() || b"+/-_".contains(&b))
}

fn opens_private_key(line: &str) -> bool {
    let mut labels =
        line.split("---").filter(|part| part.trim_start_matches(['-', ' ']).starts_with("begin"));
    labels.any(|label| label.contains("private key") || label.contains("static key"))
}

fn url_secret(line: &str) -> bool {
    line.split("://").skip(1).any(|rest| {
        let authority = rest.split(['/', ' ']).next().unwrap_or_default();
        match authority.rsplit_once('@').map(|(user, _)| user.split_once(':').ok_or(user)) {
            Some(Ok((_, password))) => is_literal(password, 1),
            // A token may stand in the name's place.
            Some(Err(user)) => is_literal(user, 16),
            None => false,
        }
    })
}

fn sets_secret(line: &str) -> bool {
    // Yarn parts a name from its quoted value with only a space.
    let parts = |&(at, mark): &(usize, &str)| mark != " " || line[at..].starts_with(" \"");
    line.match_indices(['=', ':', '>', ' ']).filter(parts).any(|(at, _)| {
        let name = line[..at].trim_end().trim_end_matches(['"', '\'']);
        let ends = |endings: &str| endings.split(' ').any(|ending| name.ends_with(ending));
        (ends(NAMES) && !ends(HARMLESS) || name.ends_with("\"auth"))
            && is_literal(value(&line[at + 1..]), 6)
    })
}

/// The value that `rest` starts with, without its quotes or what follows it.
fn value(rest: &str) -> &str {
    let start = rest.trim_start();
    let mut pieces = match start.strip_prefix(['"', '\'']) {
        Some(quoted) => return quoted.split(&start[..1]).next().unwrap_or_default(),
        None if start.starts_with("# ") || start.starts_with("null") => return "",
        None => start.split("</"),
    };
    pieces.next().unwrap_or_default().trim_end()
}

/// A value that comes from a variable, a command or a file is no secret in itself.
fn is_literal(value: &str, shortest: usize) -> bool {
    let elsewhere = ["$", "{", "`", "~/", "./", "../", "false"];
    // The second half of `${NAME:?why}` or `${NAME:-}`.
    let expansion = value.starts_with('?') && value.contains('}') || value.starts_with("-}");
    let placeholder = value.starts_with('<') && !value.starts_with("<![cdata[");
    value.len() >= shortest
        && !(expansion || placeholder || elsewhere.iter().any(|start| value.starts_with(start)))
}
