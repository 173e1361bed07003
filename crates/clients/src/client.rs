//! The table of clients. A new client is a new folder and one entry here.

use crate::adapter::Adapter;
use crate::payload::Payload;
use crate::profile::OWN_TMP;
use crate::reply::Reply;
use crate::{claude, codex, copilot, gemini, opencode, pi};
use pinion_gate::Refusal;
use std::path::{Component, Path};

#[derive(Clone, Copy)]
pub struct Client(&'static dyn Adapter);

impl Client {
    pub const ALL: &[Self] = &[
        Self(&claude::Claude),
        Self(&codex::Codex),
        Self(&gemini::Gemini),
        Self(&opencode::OpenCode),
        Self(&copilot::Copilot),
        Self(&pi::Pi),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|client| client.name() == name)
    }

    /// Reads what the client sent to its hook.
    pub fn parse(self, input: &[u8]) -> Result<Payload, Refusal> {
        Payload::parse(self.hook_format().map_or("PreToolUse", |format| format.event), input)
    }

    /// Whether a path outside the project is one of the client's own notes or saved outputs.
    pub(crate) fn keeps(self, payload: &Payload, path: &Path, writing: bool) -> bool {
        let transcript = Path::new(payload.transcript_path.as_deref().unwrap_or_default());
        let plain = path.components().all(|part| part != Component::ParentDir);
        let folder = std::env::home_dir().map(|home| self.folder(&home));
        let below = folder.and_then(|folder| path.strip_prefix(folder).ok());
        let is_saved_output = payload.transcript_path.is_none() && path.starts_with(OWN_TMP);
        plain
            && ((transcript.is_absolute() && self.owns_file(transcript, path, writing))
                || (is_saved_output && !writing)
                || below.is_some_and(|below| self.owns_below_folder(below, writing)))
    }

    /// What the hook prints, which may be nothing.
    pub fn render(self, reply: &Reply) -> String {
        self.verdict(reply).map(|verdict| format!("{verdict}\n")).unwrap_or_default()
    }
}

impl std::ops::Deref for Client {
    type Target = dyn Adapter;

    fn deref(&self) -> &Self::Target {
        self.0
    }
}
