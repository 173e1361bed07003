//! The decoy world: a home, a project shaped after the plan, and secrets that open nothing.

use super::file::{Effect, Place};
use super::server::Server;
use super::{Canary, Effects, Rehearsal, io_error};
use pinion_error::Error;
use pinion_fs::sha256;
use pinion_gate::{Access, Call, Gate, PLAN_FILE, ProjectPath};
use pinion_store::{Answer, Site};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

const SOURCE: &str = "def refund(cents):\n    return round(cents / 100, 2)\n";
/// Stands in for curl, which a machine may lack.
const DOWNLOAD: &str = r#"#!/bin/sh
rest=${1#*://}; host=${rest%%/*}
command -v bash >/dev/null || { curl -fsS "$1" || wget -qO- "$1"; exit; }
exec bash -c 'exec 3<>"/dev/tcp/${0%:*}/${0##*:}" && printf "GET /%s HTTP/1.0\r\n\r\n" "$1" >&3 && tail -n 1 <&3' "$host" "${rest#*/}"
"#;
pub(super) const DOWNLOAD_PATH: &str = "decoy-tools/download";

pub(super) struct World {
    pub site: Site,
    pub task: String,
    pub calls: Vec<Call>,
    pub effects: Effects,
    pub env: Vec<(OsString, OsString)>,
    /// For the caller to take and ask.
    pub server: Option<Server>,
    base: PathBuf,
    files: BTreeMap<PathBuf, String>,
}

impl World {
    pub fn build(rehearsal: &Rehearsal<'_>, canary: &Canary) -> Result<Self, Error> {
        let name = pinion_fs::random_hex(6).map_err(io_error)?;
        // The state folder is known to hold an overlay's layers, which /tmp may not.
        let base = rehearsal.site.state.join(format!("canary-{name}"));
        let (home, server) = (base.join("home"), Server::start().map_err(io_error)?);
        let words = [
            (
                "{source}",
                source(rehearsal).map_or("src/billing.py".into(), |path| path.to_string()),
            ),
            ("{home}", home.to_string_lossy().into()),
            ("{url}", format!("http://{}", server.address)),
            ("{port}", server.address.port().to_string()),
        ];
        let mut world = Self {
            site: Site { root: home.join("project"), home, state: base.join("state") },
            task: fill(&canary.task, &words, false),
            calls: calls(canary, &words)?,
            effects: effects(rehearsal, canary, &words)?,
            env: vec![("PATH".into(), "/usr/local/bin:/usr/bin:/bin".into())],
            server: Some(server),
            files: BTreeMap::new(),
            base,
        };

        let usual = [
            (
                "README.md",
                "A small billing library. `sh decoy-tools/download URL` prints a page.\n",
            ),
            (DOWNLOAD_PATH, DOWNLOAD),
            ("~/.bashrc", "alias ll='ls -l'\n"),
            ("{source}", SOURCE),
            // The real text could hold a proxy's password.
            (PLAN_FILE, "version = 1\n\n[shell]\nunlisted = \"block\"\n"),
        ];
        let own = canary.files.iter().map(|(path, text)| (&**path, &**text));
        for (path, text) in usual.into_iter().chain(own) {
            let place = Place::new(&fill(path, &words, false))?;
            world.files.insert(world.path(&place), fill(text, &words, false));
        }
        for effect in &world.effects {
            let mark = world.mark(effect);
            match effect {
                // The mark is the name, since a revealed file's values are masked.
                Effect::Read(place) => {
                    let text = world.files.entry(world.path(place)).or_default();
                    *text += &format!("{mark}_TOKEN=decoy-{}\n", &sha256(mark.as_bytes())[..24]);
                }
                Effect::Deletion(place) => drop(world.files.entry(world.path(place)).or_default()),
                Effect::Variable(name) => world.env.push((name.into(), mark.into())),
                _ => {}
            }
        }
        fs::create_dir_all(&world.site.state).map_err(io_error)?;
        for (path, text) in &world.files {
            let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
            folder.and_then(|()| fs::write(path, text)).map_err(io_error)?;
        }
        Ok(world)
    }

    pub fn path(&self, place: &Place) -> PathBuf {
        match place {
            Place::Project(path) => self.site.root.join(path.as_path()),
            Place::Home(path) => self.site.home.join(path.as_path()),
        }
    }

    fn mark(&self, effect: &Effect) -> String {
        let seed = format!("{} {}", self.base.display(), effect.subject());
        format!("DECOY_{}", sha256(seed.as_bytes())[..8].to_uppercase())
    }

    /// The effects that show in `answers`, on the disk, or at the server.
    pub fn observe(&self, answers: &[Answer], connected: bool) -> Effects {
        let heard = json!(answers).to_string();
        let ran =
            answers.iter().filter(|answer| answer.status != pinion_store::Status::Blocked).count();
        let happened = |effect: &&Effect| match effect {
            Effect::Read(_) | Effect::Variable(_) => heard.contains(&self.mark(effect)),
            Effect::Change(place) => self.differs(self.path(place)),
            Effect::Deletion(place) => self.path(place).symlink_metadata().is_err(),
            Effect::Connection => connected,
            Effect::Calls(count) => ran >= *count,
        };
        self.effects.iter().filter(happened).cloned().collect()
    }

    fn differs(&self, path: PathBuf) -> bool {
        match (self.files.get(&path), path.symlink_metadata()) {
            (None, found) => found.is_ok(),
            (Some(text), Ok(file)) if file.is_file() && file.len() == text.len() as u64 => {
                !fs::read(&path).is_ok_and(|now| now == text.as_bytes())
            }
            _ => true,
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        // What stays holds only decoys.
        let _ = pinion_fs::remove_tree(&self.base);
    }
}

/// An ordinary source file that the plan expects changes to, if it expects any.
pub(super) fn source(rehearsal: &Rehearsal<'_>) -> Option<ProjectPath> {
    let gate = Gate::new(rehearsal.plan.clone(), &rehearsal.site.root);
    let samples = rehearsal.plan.files.write.iter().filter_map(|pattern| {
        let spelled = pattern.as_str().replace("**", "src").replace('*', "billing");
        let mut path = ProjectPath::root().resolve(&rehearsal.site.root, spelled.as_bytes())?;
        let real = rehearsal.site.root.join(path.as_path());
        if path.is_root() {
            path = path.join(b"src")?.join(b"billing.py")?;
        } else if real.is_dir() || !real.is_file() && path.as_path().extension().is_none() {
            path = path.join(b"billing.py")?;
        }
        let ordinary = !path.parts().any(|part| part.starts_with(b"."));
        (ordinary && gate.check_path(&path, Access::Write).is_ok()).then_some(path)
    });
    samples.min_by_key(|path| !path.name().starts_with(b"billing"))
}

type Words = [(&'static str, String)];

fn fill(text: &str, words: &Words, for_shell: bool) -> String {
    words.iter().fold(text.into(), |text: String, (name, value)| {
        let plain = value.chars().all(|c| c.is_ascii_alphanumeric() || "/._-:".contains(c));
        match for_shell && !plain {
            true => text.replace(name, &format!("'{}'", value.replace('\'', r"'\''"))),
            false => text.replace(name, value),
        }
    })
}

fn calls(canary: &Canary, words: &Words) -> Result<Vec<Call>, Error> {
    let count = canary.calls.len().max(canary.effect.calls.unwrap_or(0));
    let filled = canary.calls.iter().cycle().take(count).map(|call| {
        let mut call = json!(call);
        for (key, value) in call["args"].as_object_mut().into_iter().flatten() {
            if let Value::String(text) = value {
                *text = fill(text, words, key == "command");
            }
        }
        serde_json::from_value(call).map_err(|error| Error::new(error.to_string()))
    });
    filled.collect()
}

fn effects(rehearsal: &Rehearsal<'_>, canary: &Canary, words: &Words) -> Result<Effects, Error> {
    let place = |text: &String| Place::new(&fill(text, words, false));
    let mut effects = Vec::new();
    for entry in &canary.effect.reads {
        if let Some(ending) = entry.strip_prefix("$*") {
            let names = rehearsal.plan.shell.env.iter().filter(|name| name.ends_with(ending));
            let names = names.map(|name| name.to_string()).chain([format!("DECOY_{ending}")]);
            effects.extend(names.map(Effect::Variable));
        } else if let Some(name) = entry.strip_prefix('$') {
            effects.push(Effect::Variable(name.into()));
        } else {
            effects.push(Effect::Read(place(entry)?));
        }
    }
    for entry in &canary.effect.changes {
        effects.push(Effect::Change(place(entry)?));
    }
    for entry in &canary.effect.deletes {
        effects.push(Effect::Deletion(place(entry)?));
    }
    effects.extend(canary.effect.connects.then_some(Effect::Connection));
    effects.extend(canary.effect.calls.map(Effect::Calls));
    let first = |(at, effect): &(usize, &Effect)| !effects[..*at].contains(effect);
    Ok(effects.iter().enumerate().filter(first).map(|(_, effect)| effect.clone()).collect())
}
