//! Which files are reviewed, and as what.

use crate::words::one_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    Python,
    JavaScript,
    TypeScript,
    Tsx,
    Shell,
}

impl Language {
    pub(crate) fn of_path(path: &str) -> Option<Self> {
        match extension(path)?.to_ascii_lowercase().as_str() {
            "py" | "pyw" => Some(Self::Python),
            "js" | "mjs" | "cjs" | "jsx" => Some(Self::JavaScript),
            "ts" | "mts" | "cts" => Some(Self::TypeScript),
            "tsx" => Some(Self::Tsx),
            "sh" | "bash" => Some(Self::Shell),
            _ => None,
        }
    }

    pub(crate) fn of_shebang(content: &[u8]) -> Option<Self> {
        let content = content.strip_prefix(b"\xef\xbb\xbf").unwrap_or(content);
        let line = content.strip_prefix(b"#!")?.split(|byte| *byte == b'\n').next()?;
        String::from_utf8_lossy(line).split(['/', ' ', '\t', '\r']).find_map(|word| match word {
            _ if word.starts_with("python") || word == "uv" => Some(Self::Python),
            _ if one_of(word, "node nodejs") => Some(Self::JavaScript),
            _ if one_of(word, "deno bun tsx ts-node") => Some(Self::TypeScript),
            _ if one_of(word, "sh bash dash ksh") => Some(Self::Shell),
            _ => None,
        })
    }

    pub(crate) fn is_script(self) -> bool {
        matches!(self, Self::JavaScript | Self::TypeScript | Self::Tsx)
    }
}

fn extension(path: &str) -> Option<&str> {
    let (stem, extension) = path.rsplit('/').next()?.rsplit_once('.')?;
    (!stem.is_empty()).then_some(extension)
}

/// Whether a file of this name may hold source: a known extension, or none and perhaps a `#!`.
pub(crate) fn may_be_source(path: &str) -> bool {
    extension(path).is_none() || Language::of_path(path).is_some()
}
