//! A subscription's login file: the person's, and the copy in the client's cell.

use crate::providers::is_login;
use crate::settings::{read_small, replace};
use pinion_error::Error;
use serde_json::{Map, Value};
use std::path::{Path, PathBuf};

pub struct Login {
    home: PathBuf,
    copy: PathBuf,
    /// What both held when they were last alike.
    agreed: Option<String>,
    /// The person's file also has API keys, which the copy lacks and cannot change.
    is_mixed: bool,
}

impl Login {
    pub fn new(home: PathBuf, copy: PathBuf) -> Self {
        Self { home: home.canonicalize().unwrap_or(home), copy, agreed: None, is_mixed: false }
    }

    pub fn without_keys(self) -> Self {
        Self { is_mixed: true, ..self }
    }

    /// A client that uses the relay's key needs no login.
    pub fn withhold(&self) {
        let _ = std::fs::remove_file(&self.copy);
    }

    pub fn hand_in(mut self) -> Result<Self, Error> {
        self.agreed = self.read(&self.home);
        let changed = |path: &Path| path.symlink_metadata().and_then(|file| file.modified()).ok();
        match &self.agreed {
            // A run that was killed may have renewed it.
            Some(_)
                if changed(&self.copy) > changed(&self.home) && self.read(&self.copy).is_some() =>
            {
                self.reconcile()
            }
            Some(login) => replace(&self.copy, login.as_bytes())?,
            None => self.withhold(),
        }
        Ok(self)
    }

    /// The secret parts of the login.
    pub fn tokens(&self) -> Vec<String> {
        fn below(value: &Value) -> Vec<String> {
            let fields = value.as_object().into_iter().flatten();
            let found = fields.flat_map(|(key, value)| match value.as_str() {
                Some(text)
                    if ["token", "access", "refresh"]
                        .iter()
                        .any(|end| key.to_lowercase().ends_with(end)) =>
                {
                    vec![text.into()]
                }
                _ => below(value),
            });
            found.collect()
        }
        below(
            &self
                .agreed
                .as_deref()
                .and_then(|text| serde_json::from_str(text).ok())
                .unwrap_or_default(),
        )
    }

    /// Copies whichever side changed. What fails is tried again next time.
    pub fn reconcile(&mut self) {
        for (from, to) in [(&self.home, &self.copy), (&self.copy, &self.home)] {
            if let Some(login) = self.read(from).filter(|login| Some(login) != self.agreed.as_ref())
            {
                if self.write(to, &login).is_some() {
                    self.agreed = Some(login);
                }
                return;
            }
        }
    }

    /// Half a file is no login.
    fn read(&self, path: &Path) -> Option<String> {
        let text = read_small(path)?;
        let mut entries: Map<String, Value> = serde_json::from_str(&text).ok()?;
        entries.retain(|_, entry| is_login(entry));
        Some(if self.is_mixed { format!("{:#}", Value::Object(entries)) } else { text })
    }

    fn write(&self, path: &Path, login: &str) -> Option<()> {
        if !self.is_mixed || path == self.copy {
            return replace(path, login.as_bytes()).ok();
        }
        let mut entries: Map<String, Value> = serde_json::from_str(&read_small(path)?).ok()?;
        let renewed: Map<String, Value> = serde_json::from_str(login).ok()?;
        for (name, entry) in entries.iter_mut().filter(|(_, entry)| is_login(entry)) {
            *entry = renewed.get(name).unwrap_or(entry).clone();
        }
        replace(path, format!("{:#}", Value::Object(entries)).as_bytes()).ok()
    }
}
