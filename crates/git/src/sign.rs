//! Who commits, and signing as the person's git would.
//!
//! The signing program needs the person's keys, so it runs outside a cell. Only the person's own
//! files of settings can name it, and it is never taken from the project.

use crate::config::{self, Config};
use crate::repo::Repo;
use pinion_error::{Context, Error};
use pinion_fs::SearchPath;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::SystemTime;

const UNSIGNED: &str = "or turn commit.gpgSign off";

/// `Name <address>`, if the person has told git.
pub fn committer(settings: &Config) -> Option<Vec<u8>> {
    let part = |name: &str| {
        let variable = std::env::var_os(format!("GIT_COMMITTER_{}", name.to_uppercase()));
        let set = |section| settings.value(&format!("{section}.{name}")).map(Vec::from);
        let mut text = variable.map(OsStringExt::into_vec).or(set("committer")).or(set("user"))?;
        text.retain(|byte| !b"<>\n\0".contains(byte));
        Some(text.trim_ascii().to_vec()).filter(|text| !text.is_empty())
    };
    Some([&part("name")?[..], b" <", &part("email")?, b">"].concat())
}

/// `who` with the time, as commits and reflogs have it.
pub fn dated(who: Option<&[u8]>) -> Vec<u8> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    [who.unwrap_or(b"Pinion <pinion@localhost>"), format!(" {now} +0000").as_bytes()].concat()
}

pub struct Signer {
    program: PathBuf,
    key: Key,
    search: SearchPath,
}

enum Key {
    /// A name for gpg or gpgsm.
    Named(Vec<u8>),
    SshFile(PathBuf),
    /// The public half of a key that an agent holds.
    SshAgent(Vec<u8>),
}

impl Signer {
    /// `None` if the person's git would not sign commits in `repo`.
    pub fn of(repo: &Repo, root: &Path, home: &Path) -> Result<Option<Self>, Error> {
        let all = repo.settings(home);
        if !all.is_on("commit.gpgsign") {
            return Ok(None);
        }
        let user = repo.settings(home).of_user();
        let users_own = |keys: &[&str]| match all.last_of(keys) {
            named if named == user.last_of(keys) => Ok(named),
            _ => Err(Error::refusal(format!(
                "the repository's own settings name a program in {}, and Pinion starts none \
                 that a project chooses",
                keys.join(" or ")
            ))
            .with_help(format!("move that setting to your ~/.gitconfig, {UNSIGNED}"))),
        };
        let format = all.value("gpg.format").unwrap_or(b"openpgp");
        let (keys, default): (&[&str], &[u8]) = match format {
            b"openpgp" => (&["gpg.program", "gpg.openpgp.program"], b"gpg"),
            b"x509" => (&["gpg.x509.program"], b"gpgsm"),
            b"ssh" => (&["gpg.ssh.program"], b"ssh-keygen"),
            _ => return Err(cannot("gpg.format is not openpgp, x509 or ssh")),
        };
        let search = SearchPath::outside(root);
        let find = |name: &[u8]| find_program(&config::expand(name, home), &search);
        let program = find(users_own(keys)?.unwrap_or(default))?;

        let key = match (format, all.value("user.signingkey")) {
            (b"ssh", Some(key)) => {
                let top = root.ancestors().nth(repo.lead.parts().count()).unwrap_or(root);
                let file = top.join(repo.folder.as_path()).join(config::expand(key, home));
                public_key(key).unwrap_or(Key::SshFile(file))
            }
            (b"ssh", None) => {
                let line = users_own(&["gpg.ssh.defaultkeycommand"])?;
                let line = line.ok_or_else(|| cannot("user.signingKey is not set"))?;
                let mut words = line.split(u8::is_ascii_whitespace).filter(|it| !it.is_empty());
                let mut command = Command::new(find(words.next().unwrap_or_default())?);
                let listed = run(command.args(words.map(OsStr::from_bytes)), &search)?.stdout;
                let first = listed.split(|&byte| byte == b'\n').next().and_then(public_key);
                first.ok_or_else(|| cannot("gpg.ssh.defaultKeyCommand printed no key"))?
            }
            (_, key) => {
                let key = key.map(Vec::from).or_else(|| committer(&all));
                Key::Named(key.ok_or_else(|| cannot("user.signingKey is not set"))?)
            }
        };
        Ok(Some(Self { program, key, search }))
    }

    /// `scratch` is a private folder.
    pub fn sign(&self, commit: &[u8], scratch: &Path) -> Result<Vec<u8>, Error> {
        let (text, public) = (scratch.join("unsigned"), scratch.join("key.pub"));
        fs::write(&text, commit).context("write a commit to sign")?;
        let mut command = Command::new(&self.program);
        let mut with_ssh = |key: &Path, flags: &[&str]| {
            command.args(["-Y", "sign", "-n", "git", "-f"]).arg(key).args(flags).arg(&text);
            run(command.stdin(Stdio::inherit()), &self.search)?;
            let file = text.with_extension("sig");
            let signature = fs::read(&file).context("read a signature")?;
            fs::remove_file(&file).context("remove a signature").map(|()| signature)
        };
        let mut signature = match &self.key {
            Key::SshFile(file) => with_ssh(file, &[])?,
            Key::SshAgent(key) => {
                fs::write(&public, key).context("write the public key")?;
                with_ssh(&public, &["-U"])?
            }
            Key::Named(key) => {
                command.args(["--status-fd=2", "-bsau"]).arg(OsStr::from_bytes(key));
                command.stdin(File::open(&text).context("read a commit to sign")?);
                let Output { stdout, stderr, .. } = run(&mut command, &self.search)?;
                let is_signed = String::from_utf8_lossy(&stderr).contains("[GNUPG:] SIG_CREATED ");
                if is_signed { stdout } else { Vec::new() }
            }
        };
        signature.retain(|&byte| byte != b'\r');
        if signature.trim_ascii().is_empty() {
            return Err(cannot(format_args!("{} made no signature", self.program.display())));
        }
        Ok(signature)
    }
}

fn cannot(why: impl std::fmt::Display) -> Error {
    Error::failed("sign the commits", why)
        .with_help(format!("make `git commit -S` work, {UNSIGNED}"))
}

fn public_key(text: &[u8]) -> Option<Key> {
    let key = text.strip_prefix(b"key::").or(text.starts_with(b"ssh-").then_some(text))?;
    Some(Key::SshAgent(key.into()))
}

fn find_program(name: &Path, search: &SearchPath) -> Result<PathBuf, Error> {
    search.find(name).ok_or_else(|| {
        cannot(format_args!("there is no program {} outside the project", name.display()))
    })
}

fn run(command: &mut Command, search: &SearchPath) -> Result<Output, Error> {
    command.current_dir("/").env("PATH", search.joined());
    let output = command.output().map_err(cannot)?;
    if output.status.success() {
        return Ok(output);
    }
    let said = String::from_utf8_lossy(&output.stderr);
    let last = said.lines().rfind(|line| !line.starts_with("[GNUPG:]")).unwrap_or_default();
    Err(cannot(format_args!("{} failed: {last}", command.get_program().display())))
}
