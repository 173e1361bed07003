//! Which files are absent from a job: the built-in list, with the plan's additions and exceptions.

use crate::ProjectPath;
use crate::path::glob;
use crate::plan::Files;

pub use crate::credentials::holds_credentials;
pub use crate::secrets::sets_credential;
pub use crate::settings_files::{Suspicion, speaks_of_secrets, suspicion};

/// What a path's name says about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Secrecy {
    Open,
    Hidden,
    /// Hidden if [`holds_credentials`] says so. Most such files are harmless, and tools need them.
    ByContent,
    /// On the built-in list, but the plan reveals it. Its values count as secrets.
    Revealed,
}

/// Whether a path names a folder. A virtual environment is often called `.env`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    File,
    Folder,
}

const SECRET_FOLDERS: [&[&str]; 9] = [
    &[".ssh"],
    &[".gnupg"],
    &[".aws"],
    &[".azure"],
    &[".kube"],
    &[".password-store"],
    &[".config", "gcloud"],
    &[".config", "gh"],
    &["share", "keyrings"],
];

const SECRET_FILES_IN: [(&str, &str); 10] = [
    (".cargo", "credentials"),
    (".gem", "credentials"),
    ("git", "credentials"),
    (".docker", "config.json"),
    ("containers", "auth.json"),
    (".codex", "auth.json"),
    (".gemini", "oauth_creds.json"),
    ("huggingface", "token"),
    ("huggingface", "stored_tokens"),
    ("pypoetry", "auth.toml"),
];

const SECRET_FILES: [&str; 19] = [
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "id_ecdsa_sk",
    "id_ed25519_sk",
    ".netrc",
    "_netrc",
    ".git-credentials",
    ".pypirc",
    ".pgpass",
    ".my.cnf",
    ".vault-token",
    ".credentials.json",
    "credentials.toml",
    "master.key",
    "credentials.tfrc.json",
    ".dev.vars",
    ".htpasswd",
];

/// Judged by their content.
const SETTINGS_FILES: [&str; 11] = [
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    "pip.conf",
    ".terraformrc",
    ".envrc",
    "gradle.properties",
    "settings.xml",
    "credentials.json",
    "auth.json",
    ".condarc",
];

/// The usual ones among the names that [`is_env_file`] takes.
const ENV_FILES: [&str; 5] =
    [".env", ".env.local", ".env.development", ".env.production", ".env.test"];

const TRANSLATIONS: [&[u8]; 6] =
    [b"i18n", b"lang", b"locale", b"locales", b"messages", b"translations"];

const EXAMPLE_WORDS: [&[u8]; 8] =
    [b"example", b"examples", b"sample", b"template", b"tmpl", b"dist", b"defaults", b"schema"];

/// Judges `path`, which is relative to the project's root.
pub fn secrecy(files: &Files, path: &ProjectPath, entry: Entry) -> Secrecy {
    let redacted = if entry == Entry::File && !path.in_git() { &files.redact[..] } else { &[] };
    let is_named = |path: &ProjectPath| files.hide.iter().chain(redacted).any(|it| it.covers(path));
    if is_named(path) || entry == Entry::File && originals(path).any(|it| is_named(&it)) {
        return Secrecy::Hidden;
    }
    let revealed = |pattern: &crate::PathPattern| {
        pattern.covers(path) || (entry == Entry::Folder && pattern.fixed_prefix().starts_with(path))
    };
    match built_in(path, entry) {
        Secrecy::Open => Secrecy::Open,
        _ if files.reveal.iter().any(revealed) => Secrecy::Revealed,
        found => found,
    }
}

/// Whether a view may have a redacted copy of this file. The file itself is [`Secrecy::Hidden`].
pub fn is_redacted(files: &Files, path: &ProjectPath) -> bool {
    files.redact.iter().any(|pattern| pattern.covers(path))
        && !path.in_git()
        && secrecy(files, path, Entry::Folder) != Secrecy::Hidden
}

/// The built-in list alone. It goes by the last parts of the path, so any base will do.
pub fn built_in(path: &ProjectPath, entry: Entry) -> Secrecy {
    let has_original = |secrecy| originals(path).any(|it| listed(&it, entry) == secrecy);
    match listed(path, entry) {
        Secrecy::Open if entry == Entry::Folder => Secrecy::Open,
        Secrecy::Open if has_original(Secrecy::Hidden) => Secrecy::Hidden,
        Secrecy::Open if has_original(Secrecy::ByContent) => match path.name() {
            [.., b'~' | b'#'] => Secrecy::ByContent,
            // A swap file is binary, so its content cannot be judged.
            _ => Secrecy::Hidden,
        },
        found => found,
    }
}

/// The files of which `path` may be an editor's backup, autosave or swap file.
pub fn originals(path: &ProjectPath) -> impl Iterator<Item = ProjectPath> {
    let name = path.name();
    let names = match name {
        [original @ .., b'~'] | [b'#', original @ .., b'#'] => [Some(original), None],
        // Vim adds no dot to a name that starts with one.
        [b'.', bare @ .., b'.', b's', b'w', b'm'..=b'p'] => [Some(bare), name.get(..=bare.len())],
        _ => [None, None],
    };
    let names = names.into_iter().flatten().filter(|name| !name.is_empty());
    names.filter_map(move |name| path.parent()?.join(name))
}

fn listed(path: &ProjectPath, entry: Entry) -> Secrecy {
    let mut above: &[u8] = b"";
    let mut parent: &[u8] = b"";
    for part in path.parts() {
        let secret = SECRET_FOLDERS.iter().any(|folder| match folder {
            [name] => name.as_bytes() == part,
            [first, name] => name.as_bytes() == part && first.as_bytes() == above,
            _ => false,
        });
        if secret {
            return Secrecy::Hidden;
        }
        (parent, above) = (above, part);
    }
    if entry == Entry::Folder {
        return Secrecy::Open;
    }
    let name = above;
    if SECRET_FILES_IN.iter().any(|(p, n)| n.as_bytes() == name && p.as_bytes() == parent) {
        return Secrecy::Hidden;
    }
    // A login page's words, in which "password" has a value.
    if name == b"auth.json" && path.parts().any(|part| TRANSLATIONS.contains(&part)) {
        return Secrecy::Open;
    }
    by_name(name)
}

/// The names that the built-in list spells out for a folder called `folder`.
pub fn well_known_names(folder: &[u8]) -> impl Iterator<Item = &'static str> {
    let anywhere = SECRET_FOLDERS.iter().filter(|path| path.len() == 1).map(|path| path[0]);
    let here = named_in_folders().filter(move |(parent, _)| parent.as_bytes() == folder);
    (SECRET_FILES.into_iter().chain(SETTINGS_FILES).chain(ENV_FILES))
        .chain(anywhere)
        .chain(here.map(|(_, name)| name))
}

/// The entries of the built-in list that count only in a folder of some name: it, and the entry.
pub fn named_in_folders() -> impl Iterator<Item = (&'static str, &'static str)> {
    let folders = SECRET_FOLDERS.iter().filter_map(|path| Some((*path.first()?, *path.get(1)?)));
    folders.chain(SECRET_FILES_IN)
}

fn by_name(name: &[u8]) -> Secrecy {
    if is_env_file(name) {
        return Secrecy::Hidden;
    }
    let among = |names: &[&str]| names.iter().any(|known| known.as_bytes() == name);
    match name {
        _ if among(&SECRET_FILES) => Secrecy::Hidden,
        _ if among(&SETTINGS_FILES) => Secrecy::ByContent,
        _ => match name.rsplit(|&b| b == b'.').next().filter(|_| name.contains(&b'.')) {
            Some(b"p12" | b"pfx" | b"ppk") => Secrecy::Hidden,
            Some(b"pem" | b"key" | b"p8") => Secrecy::ByContent,
            Some(b"json") if glob(b"*service*account*", name) => Secrecy::ByContent,
            None if name.starts_with(b"id_") || name.ends_with(b"_key") => Secrecy::ByContent,
            _ => Secrecy::Open,
        },
    }
}

/// `.env` and its variants, but not examples of them.
pub fn is_env_file(name: &[u8]) -> bool {
    let variant = matches!(name.strip_prefix(b".env"), Some([] | [b'.' | b'-' | b'_', ..]));
    (variant || name.ends_with(b".env"))
        // Toolchains ship their defaults under this name.
        && name != b"go.env"
        && !name.ends_with(b".d.ts")
        && !name.split(|b| b".-_".contains(b)).any(|word| EXAMPLE_WORDS.contains(&word))
}

/// Dependency and build folders, which are not searched for files to hide.
/// Virtual environments are told by their `pyvenv.cfg`, not by name.
pub fn is_dependency_folder(name: &[u8]) -> bool {
    matches!(
        name,
        b"node_modules"
            | b"target"
            | b"__pycache__"
            | b"site-packages"
            | b".tox"
            | b".nox"
            | b".mypy_cache"
            | b".pytest_cache"
            | b".ruff_cache"
            | b".next"
    )
}
