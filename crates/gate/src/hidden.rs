//! Which files are absent from a job: the built-in list, with the plan's additions and exceptions.

use crate::ProjectPath;
use crate::path::glob;
use crate::plan::Files;

pub use crate::credentials::holds_credentials;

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

const EXAMPLE_WORDS: [&[u8]; 8] =
    [b"example", b"examples", b"sample", b"template", b"tmpl", b"dist", b"defaults", b"schema"];

/// Judges `path`, which is relative to the project's root.
pub fn secrecy(files: &Files, path: &ProjectPath, entry: Entry) -> Secrecy {
    if files.hide.iter().any(|pattern| pattern.covers(path)) {
        return Secrecy::Hidden;
    }
    let revealed = |pattern: &crate::PathPattern| {
        pattern.covers(path) || (entry == Entry::Folder && pattern.fixed_prefix().starts_with(path))
    };
    match built_in(path, entry) {
        Secrecy::Open => Secrecy::Open,
        _ if files.reveal.iter().any(revealed) => Secrecy::Revealed,
        listed => listed,
    }
}

/// The built-in list alone. It goes by the last parts of the path, so any base will do.
pub fn built_in(path: &ProjectPath, entry: Entry) -> Secrecy {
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
    by_name(name)
}

fn by_name(name: &[u8]) -> Secrecy {
    if is_env_file(name) {
        return Secrecy::Hidden;
    }
    match name {
        b"id_rsa"
        | b"id_dsa"
        | b"id_ecdsa"
        | b"id_ed25519"
        | b"id_ecdsa_sk"
        | b"id_ed25519_sk"
        | b".netrc"
        | b"_netrc"
        | b".git-credentials"
        | b".pypirc"
        | b".pgpass"
        | b".my.cnf"
        | b".vault-token"
        | b".credentials.json"
        | b"credentials.toml"
        | b"master.key"
        | b"credentials.tfrc.json"
        | b".dev.vars"
        | b".htpasswd" => Secrecy::Hidden,
        b".npmrc" | b".yarnrc" | b".yarnrc.yml" | b"pip.conf" | b".terraformrc" | b".envrc"
        | b"gradle.properties" | b"settings.xml" | b"credentials.json" | b"auth.json"
        | b".condarc" => Secrecy::ByContent,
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
