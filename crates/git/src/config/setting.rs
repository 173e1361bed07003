//! One config file as a list of settings, and back.

use crate::cursor::Cursor;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    /// In lower case, as is `name`.
    pub section: String,
    pub subsection: Option<Vec<u8>>,
    pub name: String,
    /// `None` for a name on its own, which means true.
    pub value: Option<Vec<u8>>,
}

impl Setting {
    /// `key` is `section.name`.
    pub fn new(key: &str, value: impl Into<Vec<u8>>) -> Self {
        let (section, name) = key.split_once('.').unwrap_or_default();
        let (section, name) = (section.into(), name.into());
        Self { section, subsection: None, name, value: Some(value.into()) }
    }

    /// `key` is `section.name`, in lower case.
    pub fn is(&self, key: &str) -> bool {
        self.subsection.is_none() && key.split_once('.') == Some((&self.section, &self.name))
    }

    pub fn text(&self) -> &[u8] {
        self.value.as_deref().unwrap_or_default()
    }
}

/// In the file's order, without following includes. `None` if git would refuse the file.
pub fn parse(text: &[u8]) -> Option<Vec<Setting>> {
    let lines = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text).split(|&byte| byte == b'\n');
    let lines = lines.flat_map(|line| [line.strip_suffix(b"\r").unwrap_or(line), b"\n"]);
    let text = lines.chain([&b"\n"[..]]).collect::<Vec<_>>().concat();
    let (mut from, mut settings, mut next) = (Cursor(&text), Vec::new(), Setting::new("", ""));
    while let Some(&first) = from.0.first() {
        match first {
            b' ' | b'\t' | b'\r' | b'\n' => drop(from.byte()),
            b'#' | b';' => drop(from.until(b'\n')),
            b'[' => (next.section, next.subsection) = header(&mut from)?,
            _ if first.is_ascii_alphabetic() => {
                next.name = word(&mut from, b"-");
                next.value = match after_blanks(&mut from)? {
                    b'\n' => None,
                    b'=' => Some(value(&mut from)?),
                    _ => return None,
                };
                settings.extend((!next.section.is_empty()).then(|| next.clone()));
            }
            _ => return None,
        }
    }
    Some(settings)
}

fn word(from: &mut Cursor, marks: &[u8]) -> String {
    let length = from.0.iter().take_while(|it| it.is_ascii_alphanumeric() || marks.contains(it));
    String::from_utf8_lossy(from.take(length.count()).unwrap_or_default()).to_ascii_lowercase()
}

fn after_blanks(from: &mut Cursor) -> Option<u8> {
    std::iter::from_fn(|| from.byte()).find(|byte| !b" \t\r".contains(byte))
}

fn header(from: &mut Cursor) -> Option<(String, Option<Vec<u8>>)> {
    let name = from.byte().map(|_| word(from, b"-."))?;
    // `[a.b "c"]` is `[a "b.c"]`.
    let (section, dotted) = name.split_once('.').unzip();
    let mut subsection = dotted.map(|it| it.as_bytes().to_vec());
    if after_blanks(from).filter(|byte| b"]\"".contains(byte))? == b'"' {
        subsection.iter_mut().for_each(|dotted| dotted.push(b'.'));
        let text = subsection.get_or_insert_default();
        loop {
            match from.byte().filter(|&byte| byte != b'\n')? {
                b'"' => break,
                b'\\' => text.push(from.byte().filter(|&byte| byte != b'\n')?),
                byte => text.push(byte),
            }
        }
        from.byte().filter(|&byte| byte == b']')?;
    }
    Some((section.unwrap_or(&name).into(), subsection))
}

fn value(from: &mut Cursor) -> Option<Vec<u8>> {
    let (mut value, mut kept, mut quoted) = (Vec::new(), 0, false);
    loop {
        match from.byte()? {
            b'\n' => break,
            b'#' | b';' if !quoted => break from.until(b'\n').map(drop)?,
            blank @ (b' ' | b'\t' | b'\r') if !quoted => {
                value.extend((!value.is_empty()).then_some(blank));
                continue;
            }
            b'"' => quoted = !quoted,
            b'\\' => match from.byte()? {
                b'\n' => {}
                b'n' => value.push(b'\n'),
                b't' => value.push(b'\t'),
                b'b' => value.push(8),
                byte @ (b'"' | b'\\') => value.push(byte),
                _ => return None,
            },
            byte => value.push(byte),
        }
        kept = value.len();
    }
    value.truncate(kept);
    (!quoted).then_some(value)
}

pub fn write(settings: &[Setting]) -> Vec<u8> {
    let (mut text, mut header) = (Vec::new(), None);
    for Setting { section, subsection, name, value } in settings {
        if header.replace((section, subsection)) != Some((section, subsection)) {
            let subsection = subsection.as_deref().map(|it| [&b" "[..], &quoted(it)].concat());
            text.extend(
                [b"[", section.as_bytes(), &subsection.unwrap_or_default(), b"]\n"].concat(),
            );
        }
        let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"\\#;".contains(byte);
        let value = match value {
            Some(value) if value.iter().all(is_plain) => [b" = ", &value[..]].concat(),
            Some(value) => [b" = ", &quoted(value)[..]].concat(),
            None => Vec::new(),
        };
        text.extend([b"\t", name.as_bytes(), &value, b"\n"].concat());
    }
    text
}

fn quoted(text: &[u8]) -> Vec<u8> {
    let escaped = text.iter().flat_map(|&byte| match byte {
        b'"' | b'\\' => vec![b'\\', byte],
        b'\n' => b"\\n".to_vec(),
        _ => vec![byte],
    });
    [b'"'].into_iter().chain(escaped).chain([b'"']).collect()
}
