//! One config file as a list of settings, and back.

use gix_config::parse::{EventRef, Events};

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
    let events = Events::from_bytes(text, None).ok()?;
    let (mut settings, mut next, mut raw) = (Vec::new(), Setting::new("", ""), Vec::new());
    for event in events.iter() {
        match event {
            EventRef::SectionHeader { name, separator, subsection_name } => {
                // `[a.b "c"]` is `[a "b.c"]`.
                let name = name.to_string().to_ascii_lowercase();
                let (section, more) = name.split_once('.').unzip();
                let parts = more.map(str::as_bytes).into_iter();
                let parts: Vec<&[u8]> = parts.chain(subsection_name.map(|it| &**it)).collect();
                next.subsection = (!parts.is_empty()).then(|| parts.join(&b'.'));
                if separator.is_some_and(|separator| separator == ".") {
                    next.subsection
                        .iter_mut()
                        .for_each(|old_style| old_style.make_ascii_lowercase());
                }
                next.section = section.unwrap_or(&name).into();
            }
            EventRef::SectionValueName(name) => {
                (next.name, next.value) = (name.to_string().to_ascii_lowercase(), None);
            }
            EventRef::KeyValueSeparator => next.value = Some(Vec::new()),
            EventRef::ValueNotDone(part) => raw.extend_from_slice(part),
            EventRef::Value(part) | EventRef::ValueDone(part) => {
                raw.extend_from_slice(part);
                let value = next.value.take().map(|_| gix_config::value::normalize(&raw).to_vec());
                settings
                    .extend((!next.section.is_empty()).then(|| Setting { value, ..next.clone() }));
                raw.clear();
            }
            _ => {}
        }
    }
    Some(settings)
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
