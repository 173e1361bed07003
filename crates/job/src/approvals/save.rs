//! Adding approved commands and hosts to the plan's file, and pinning the result.

use super::{missing, toml_text};
use crate::caller::Caller;
use pinion_error::Error;
use pinion_fs::Durability;
use pinion_gate::plan::{ShellCommand, Unlisted};
use pinion_gate::secrets::Masker;
use pinion_gate::{Host, PLAN_FILE, Plan, ProjectPath};
use pinion_store::{Record, Site, plan_file};
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The plan's file, and what it is to become.
pub struct Draft<'a> {
    site: &'a Site,
    /// The file that `--plan` names, which has no pin.
    named: Option<&'a Path>,
    pub name: String,
    pub old: String,
    pub new: String,
    plan: Plan,
}

impl<'a> Draft<'a> {
    /// Refuses a file that differs from its pin: pinning the result would approve that edit too.
    pub fn open(site: &'a Site, named: Option<&'a Path>, cwd: &ProjectPath) -> Result<Self, Error> {
        if named.is_some_and(|path| path == Path::new("-") || !path.is_file()) {
            return Err(
                Error::new("cannot save to this plan").with_help("give --plan a plan's file")
            );
        }
        let source = site.plan_source(named, cwd)?;
        if named.is_none() && site.pinned()?.as_ref() != Some(&source.text) {
            return Err(Error::new(format!(
                "{} is not as it was pinned, so nothing was approved or saved",
                source.name
            ))
            .with_help("read and approve it with `pinion pin`, then try again"));
        }
        let plan = plan_file::parse(&source.name, &source.text)?;
        let (name, old, new) = (source.name, source.text.clone(), source.text);
        Ok(Self { site, named, name, old, new, plan })
    }

    /// Whether the file lacked it.
    pub fn add(&mut self, wanted: &ShellCommand) -> Result<bool, Error> {
        let Some(command) = missing(&self.plan, &self.site.root, wanted)? else {
            return Ok(false);
        };
        self.new = toml_text::with_command(&self.new, &self.plan, &command)?;
        self.plan.shell.add(command);
        Ok(true)
    }

    pub fn add_host(&mut self, host: &Host) -> Result<(), Error> {
        if !self.plan.network.hosts.contains(host) {
            self.new = toml_text::with_host(&self.new, host)?;
            self.plan.network.hosts.push(host.clone());
        }
        Ok(())
    }

    pub fn block_unlisted(&mut self) -> Result<(), Error> {
        if std::mem::take(&mut self.plan.shell.unlisted) != Unlisted::Block {
            self.new = toml_text::with_unlisted_blocked(&self.new)?;
        }
        Ok(())
    }

    pub fn changes_anything(&self) -> bool {
        self.old != self.new
    }

    /// Whether the command holds a secret that the job or this process knows, or looks as if so.
    pub fn holds_secret(&self, job: &Record, command: &ShellCommand) -> Result<bool, Error> {
        let own = Caller::of_this_process(&self.plan).secrets.into_iter();
        let masker = Masker::new(own.map(|(_, value)| value.into_encoded_bytes()));
        let text = format!("{}\n{}", &*command.run, command.folder());
        Ok(job.detector()?.found_in(text.as_bytes())
            || masker.mask_str(&text) != text
            || spells_credential(&command.run))
    }

    /// Writes the file and pins what was written, never what is read back.
    pub fn save(&self) -> Result<(), Error> {
        if plan_file::parse(&self.name, &self.new)? != self.plan {
            return Err(toml_text::cannot_edit());
        }
        if Self::open(self.site, self.named, &ProjectPath::root())?.old != self.old {
            return Err(Error::new(format!(
                "{} changed meanwhile, so nothing was approved or saved",
                self.name
            ))
            .with_help("try again"));
        }
        let path = self.named.map_or_else(|| self.site.root.join(PLAN_FILE), Path::to_owned);
        replace(&path, &self.new).map_err(|error| {
            Error::new(format!("cannot write {}: {error}", self.name))
                .with_help("make it and its folder writable, or leave out --save")
        })?;
        if self.named.is_none() {
            self.site.pin(&self.new).inspect_err(|_| drop(replace(&path, &self.old)))?;
        }
        Ok(())
    }
}

/// Leaves the old text or the new, with the file's mode, and a link to it as it is.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path: PathBuf = path.canonicalize()?;
    let old = fs::metadata(&path)?;
    pinion_fs::replace(&path, text.as_bytes(), Durability::PowerCut)?;
    // Under sudo, the file should stay its owner's. Anyone else can only keep it their own.
    let _ = std::os::unix::fs::lchown(&path, Some(old.uid()), Some(old.gid()));
    Ok(())
}

/// A password in a URL, or a literal value where a name says that a credential goes.
fn spells_credential(line: &str) -> bool {
    const NAMES: [&str; 8] =
        ["password", "passwd", "secret", "token", "api_key", "apikey", "access_key", "secret_key"];
    let is_name = |name: &str| {
        let name = name.to_ascii_lowercase().replace('-', "_");
        NAMES.iter().any(|known| name.ends_with(known))
    };
    let literal = |value: &str| !value.is_empty() && !value.starts_with(['$', '`', '-', '<', '{']);
    // Shorter values are nearly always a switch or a placeholder.
    let long = |value: &str| value.len() >= 8 && literal(value);
    let bare = line.replace(['"', '\''], "");
    let words: Vec<&str> = bare.split(|c: char| c.is_whitespace() || c == '&').collect();
    let in_word = |word: &&str| {
        let authority = word.split_once("://").and_then(|(_, rest)| rest.split('/').next());
        let password = authority.and_then(|it| it.rsplit_once('@')?.0.split_once(':'));
        let pieces: Vec<&str> = word.split('=').collect();
        password.is_some_and(|(_, password)| literal(password))
            || pieces.windows(2).any(|pair| is_name(pair[0]) && long(pair[1]))
    };
    let in_pair = |pair: &[&str]| {
        let name = pair[0].strip_prefix("--").or(pair[0].strip_suffix(':'));
        (name.is_some_and(is_name) || pair[0].ends_with("Bearer")) && long(pair[1])
    };
    words.iter().any(in_word) || words.windows(2).any(in_pair)
}

#[cfg(test)]
mod tests {
    use super::spells_credential;

    #[test]
    fn a_literal_credential_is_noticed_and_a_reference_to_one_is_not() {
        for line in [
            "psql postgres://app:decoy@db.example.com/app",
            "DEPLOY_TOKEN='decoy-4711' make deploy",
            "tool --api-key decoy-4711",
            "curl -H \"Authorization: Bearer decoy-4711\" https://example.com",
            "curl 'https://example.com/?a=1&token=decoy-4711'",
        ] {
            assert!(spells_credential(line), "{line}");
        }
        for line in [
            "DEPLOY_TOKEN=\"$DEPLOY_TOKEN\" make deploy",
            "git clone ssh://git@example.com:22/a.git",
            "grep -rn token src/tokenizer.py",
            "pytest -k test_password tests/test_login.py",
            "tool --max-tokens=100000000 --token-file config/token.txt",
        ] {
            assert!(!spells_credential(line), "{line}");
        }
    }
}
