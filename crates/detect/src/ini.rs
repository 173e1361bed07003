//! INI files, in npm's dialect and in Python's.

/// The keys and values of an `.npmrc`, where `#` and `;` start a comment anywhere outside quotes.
pub fn entries(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';'])).filter_map(|line| {
        let (key, value) = line.split_once('=')?;
        let value = match value.trim_start().strip_prefix(['"', '\'']) {
            Some(rest) => rest.split(['"', '\'']).next(),
            None => value.split(['#', ';']).next(),
        };
        Some((key.trim(), value?.trim()))
    })
}

/// The last value that [`entries`] has for `name`.
pub fn value<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    entries(text).filter(|(key, _)| *key == name).last().map(|(_, value)| value)
}

/// The name in a value of npm's that is just `${NAME}` or `${NAME?}`.
pub fn variable_in(value: &str) -> Option<&str> {
    Some(value.strip_prefix("${")?.strip_suffix('}')?.trim_end_matches('?'))
}

/// The value of `name` in a section of a `pip.conf`, with the deeper lines that continue it.
pub fn python_value(text: &str, section: &str, name: &str) -> Option<String> {
    let (mut found, mut current, mut is_wanted) = (None::<String>, "", false);
    let mut key_depth = usize::MAX;
    for line in text.lines() {
        let (depth, line) = (line.len() - line.trim_start().len(), line.trim());
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        if depth > key_depth {
            if let Some(value) = found.as_mut().filter(|_| is_wanted) {
                value.push(' ');
                value.push_str(line);
            }
        } else if let Some((title, _)) = line.strip_prefix('[').and_then(|it| it.split_once(']')) {
            (current, key_depth) = (title, usize::MAX);
        } else if let Some((key, value)) = line.split_once(['=', ':']) {
            let key = key.trim().to_ascii_lowercase().replace('_', "-");
            (is_wanted, key_depth) = (current == section && key == name, depth);
            if is_wanted {
                found = Some(value.trim().trim_matches(['"', '\'']).to_owned());
            }
        }
    }
    found
}
