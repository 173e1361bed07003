//! Who commits, and signing as the person's git would.
//!
//! The signing program needs the person's keys, so it runs outside a cell. Only the person's own
//! files of settings can name it, and it is never taken from the project.

use crate::config::{self, Config};
use crate::repo::Repo;
use pinion_error::{Context, Error};
use pinion_fs::SearchPath;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, Signal, kill_process};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::time::{Duration, Instant, SystemTime};

const UNSIGNED: &str = "or turn commit.gpgSign off";
/// For each signature. A person may have to type a passphrase, or find a key and touch it.
const PATIENCE: Duration = Duration::from_secs(300);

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
                command.args(words.map(OsStr::from_bytes)).stdin(Stdio::null());
                let listed = run(&mut command, &search, PATIENCE)?.stdout;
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
            run(command.stdin(Stdio::inherit()), &self.search, PATIENCE)?;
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
                let Output { stdout, stderr, .. } = run(&mut command, &self.search, PATIENCE)?;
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

fn run(command: &mut Command, search: &SearchPath, patience: Duration) -> Result<Output, Error> {
    command.current_dir("/").env("PATH", search.joined());
    let Some(output) = output_within(command, patience).map_err(cannot)? else {
        let (program, seconds) = (command.get_program().display(), patience.as_secs());
        return Err(cannot(format_args!("{program} did not end within {seconds} seconds"))
            .with_help(format!(
                "nothing has landed, and the job keeps its work. Apply again, and give your \
                 passphrase or touch your key when asked, {UNSIGNED}"
            )));
    };
    if output.status.success() {
        return Ok(output);
    }
    let said = String::from_utf8_lossy(&output.stderr);
    let last = said.lines().rfind(|line| !line.starts_with("[GNUPG:]")).unwrap_or_default();
    Err(cannot(format_args!("{} failed: {last}", command.get_program().display())))
}

/// `None` if the program had to be ended. It stays in this process group, to ask on the terminal.
fn output_within(command: &mut Command, patience: Duration) -> io::Result<Option<Output>> {
    // A key agent that it starts could hold a pipe open for ever.
    let memory = || memfd_create("signer", MemfdFlags::CLOEXEC).map(File::from);
    let (stdout, stderr) = (memory()?, memory()?);
    let mut child = command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
    let Some(status) = wait_within(&mut child, patience)? else {
        // A passphrase prompt needs a moment to turn the terminal's echo back on.
        let _ = kill_process(Pid::from_child(&child), Signal::TERM);
        if wait_within(&mut child, Duration::from_secs(1))?.is_none() {
            child.kill()?;
            wait_within(&mut child, Duration::from_secs(1))?;
        }
        return Ok(None);
    };
    let read = |mut file: File| {
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        io::Result::Ok(bytes)
    };
    Ok(Some(Output { status, stdout: read(stdout)?, stderr: read(stderr)? }))
}

fn wait_within(child: &mut Child, patience: Duration) -> io::Result<Option<ExitStatus>> {
    let started = Instant::now();
    loop {
        let (status, waited) = (child.try_wait()?, started.elapsed());
        if status.is_some() || waited >= patience {
            return Ok(status);
        }
        std::thread::sleep((waited / 8).clamp(Duration::from_millis(1), Duration::from_millis(50)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_does_not_end_is_ended_and_a_slow_one_is_heard() {
        let folder = tempfile::tempdir().unwrap();
        let (pid, search) = (folder.path().join("pid"), SearchPath::outside(folder.path()));
        let sh = |script: &str, seconds| {
            let mut command = Command::new("/bin/sh");
            run(command.args(["-c", script]).arg(&pid), &search, Duration::from_secs(seconds))
        };
        assert_eq!(sh("sleep 0.2; echo signed", 60).unwrap().stdout, b"signed\n");

        let error = sh("trap '' TERM; printf $$ >\"$0\"; exec sleep 60", 2).unwrap_err();
        assert!(error.cause().ends_with("/bin/sh did not end within 2 seconds"), "{error}");
        assert!(!Path::new("/proc").join(fs::read_to_string(&pid).unwrap()).exists());
    }
}
