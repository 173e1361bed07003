//! A subscription's login file: the person's, and the copy in the client's cell.

use crate::settings::{read_small, replace};
use pinion_error::Error;
use serde_json::{Map, Value};
use std::path::{Path, PathBuf};

pub struct Login {
    home: PathBuf,
    copy: PathBuf,
    /// What both held when they were last alike.
    agreed: Option<String>,
}

impl Login {
    pub fn new(home: PathBuf, copy: PathBuf) -> Self {
        Self { home: home.canonicalize().unwrap_or(home), copy, agreed: None }
    }

    /// A client that uses the relay's key needs no login.
    pub fn withhold(&self) {
        let _ = std::fs::remove_file(&self.copy);
    }

    pub fn hand_in(mut self) -> Result<Self, Error> {
        self.agreed = read_login(&self.home);
        let changed = |path: &Path| path.symlink_metadata().and_then(|file| file.modified()).ok();
        match &self.agreed {
            // A run that was killed may have renewed it.
            Some(_)
                if changed(&self.copy) > changed(&self.home)
                    && read_login(&self.copy).is_some() =>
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
                Some(text) if key.to_lowercase().ends_with("token") => vec![text.into()],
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
            if let Some(login) =
                read_login(from).filter(|login| Some(login) != self.agreed.as_ref())
            {
                if replace(to, login.as_bytes()).is_ok() {
                    self.agreed = Some(login);
                }
                return;
            }
        }
    }
}

/// Half a file is no login.
fn read_login(path: &Path) -> Option<String> {
    read_small(path).filter(|text| serde_json::from_str::<Map<String, Value>>(text).is_ok())
}
