//! Which values of a revealed file are secrets.

/// Parts of a name that mark its value as a secret.
const SECRET_NAMES: [&str; 12] = [
    "secret",
    "token",
    "pass",
    "pwd",
    "key",
    "auth",
    "credential",
    "private",
    "salt",
    "dsn",
    "cookie",
    "signature",
];
/// Last words of a name whose value is a setting, whatever else the name says.
const SETTING_NAMES: [&str; 24] = [
    "host",
    "hostname",
    "port",
    "env",
    "environment",
    "level",
    "region",
    "name",
    "user",
    "username",
    "dir",
    "path",
    "file",
    "mode",
    "module",
    "tz",
    "timezone",
    "lang",
    "locale",
    "version",
    "ttl",
    "timeout",
    "algorithm",
    "model",
];
/// Words that are all over ordinary code and output.
const COMMON: [&str; 20] = [
    "localhost",
    "development",
    "production",
    "testing",
    "staging",
    "password",
    "secret",
    "postgres",
    "postgresql",
    "example",
    "default",
    "changeme",
    "enabled",
    "disabled",
    "required",
    "optional",
    "undefined",
    "database",
    "console",
    "bearer",
];

/// The secrets in a `.env` file, or in another file of `name = value` or `name: value` lines.
/// Settings such as `true`, `3000` or `localhost` are left out: masking them would break work.
pub fn env_values(content: &[u8]) -> Vec<Vec<u8>> {
    let text = String::from_utf8_lossy(content);
    let mut rest = text.trim_start_matches('\u{feff}');
    let mut values = Vec::new();
    while !rest.is_empty() {
        let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
        let start = std::mem::replace(&mut rest, after);
        let bare = line.trim();
        // A line with no name: a token file, or a list of URLs.
        let nameless = bare.trim_end_matches('=');
        let url = bare.split_once("://").is_some_and(|(scheme, _)| is_word(scheme));
        if bare.starts_with('#') || bare.starts_with("-----") {
            continue;
        }
        let cut = line.find('=').or_else(|| line.find(':'));
        let Some(cut) = cut.filter(|_| !url && nameless.contains(['=', ':'])) else {
            if url || (bare.len() >= 16 && !bare.contains(' ')) {
                collect("", bare, &mut values);
            }
            continue;
        };
        let cut = line[..cut].find(": ").unwrap_or(cut);
        let name = line[..cut].trim().trim_matches('"').to_ascii_lowercase();
        let written = start[cut + 1..].trim_start_matches([' ', '\t']);
        if let Some((inside, after)) = quoted(written) {
            rest = after.split_once('\n').map_or("", |(_, next)| next);
            let inside = inside.replace("\r\n", "\n");
            collect(&name, &inside, &mut values);
            let unescaped = inside.replace("\\n", "\n").replace("\\\"", "\"").replace("\\\\", "\\");
            collect(&name, &unescaped, &mut values);
        } else {
            let value = line[cut + 1..].split(" #").next().unwrap_or_default();
            collect(&name, value.trim(), &mut values);
        }
    }
    values.sort();
    values.dedup();
    values
}

/// What stands between the quotes, which may be several lines, and what follows them.
pub(super) fn quoted(text: &str) -> Option<(&str, &str)> {
    let quote = text.chars().next().filter(|c| matches!(c, '"' | '\'' | '`'))?;
    let mut escaped = false;
    let end = text[1..].find(|c| {
        let closes = c == quote && !escaped;
        escaped = quote == '"' && c == '\\' && !escaped;
        closes
    })?;
    Some((&text[1..=end], &text[end + 2..]))
}

fn is_word(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || c == '+')
}

fn collect(name: &str, value: &str, values: &mut Vec<Vec<u8>>) {
    if let Some((_, rest)) = value.split_once("://").filter(|(scheme, _)| is_word(scheme)) {
        let userinfo = rest.rsplit_once('@').map(|(userinfo, _)| userinfo);
        if let Some(userinfo) = userinfo {
            let password = userinfo.split_once(':').map_or(userinfo, |(_, password)| password);
            values.push(value.into());
            values.extend(is_secret("password", password).then(|| password.into()));
        } else if rest.split(['/', '?', '&', '=']).skip(1).any(looks_random) {
            values.push(value.into());
        }
    } else if is_secret(name, value) {
        values.push(value.into());
    }
}

fn looks_random(text: &str) -> bool {
    text.len() >= 16
        && text.contains(|c: char| c.is_ascii_digit())
        && text.contains(|c: char| c.is_ascii_alphabetic())
}

fn is_secret(name: &str, value: &str) -> bool {
    let last_word = name.rsplit(['_', '-', '.', ' ']).next().unwrap_or_default();
    let reference = value.starts_with("${") && value.ends_with('}');
    if value.len() < 6
        || reference
        || SETTING_NAMES.contains(&last_word)
        || COMMON.iter().any(|word| value.eq_ignore_ascii_case(word))
    {
        return false;
    }
    if SECRET_NAMES.iter().any(|part| name.contains(part)) {
        return true;
    }
    let number = value.chars().all(|c| c.is_ascii_digit() || ".:,-".contains(c));
    let path = ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start));
    let word = value.len() < 16 && value.chars().all(char::is_alphabetic);
    let local = value.starts_with("localhost:");
    looks_random(value) && !path || !(value.len() < 8 || number || path || word || local)
}
