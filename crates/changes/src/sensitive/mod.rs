//! Changes that can make something run on the person's machine, or in CI, without being called.

mod attributes;
mod formats;
mod git_folders;
mod names;
mod settings;
mod tools;

pub(crate) use git_folders::{is_in_bare_repository, steers_git};
pub(crate) use names::by_path;
pub use names::is_sensitive;

use crate::node::{Delta, Node};
use crate::tree::Tree;
use crate::version::{Place, Version};
use pinion_error::Error;
use pinion_gate::ProjectPath;

const UNREAD: &str = "a tool's settings that could not be checked";
pub(crate) const BARE_REPOSITORY: &str = "part of a git folder, whose settings can run code";
pub(crate) const BUILD_SCRIPT: &str = "build or test set-up: it runs when you build or test";

/// What a change can do on the person's machine, with the reason for a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// It acts by itself.
    Held(&'static str),
    /// It acts when the person builds or tests, as the rest of the job's code does.
    Remark(&'static str),
}

/// Judges `delta` by what it changes in a file whose name says that it matters.
pub(crate) fn by_delta(
    [project, job]: [&Tree; 2],
    path: &ProjectPath,
    delta: &Delta,
) -> Result<Option<Effect>, Error> {
    let name = lowercase(path.name());
    let is_judged = name == attributes::FILE || tools::settings_at(path).is_some();
    if matches!(delta.new, Some(Node::Link { .. })) {
        let diverts = is_judged || names::is_settings_folder(&name);
        return Ok(diverts.then_some(Effect::Held("a link in place of a tool's settings")));
    }
    let text = |node: &Option<Node>, place| match node {
        Some(Node::File { .. }) if !is_judged => Ok(Some(Vec::new())),
        Some(node @ Node::File { .. }) => Version { path, node: Some(node), place }.bytes(),
        _ => Ok(None),
    };
    let old = text(&delta.old, Place::Project(project))?;
    let new = text(&delta.new, Place::Job(job))?;
    if new.is_none() && matches!(delta.new, Some(Node::File { .. })) {
        return Ok(Some(Effect::Held(UNREAD)));
    }
    Ok(by_content(path, old.as_deref(), new.as_deref()))
}

/// The same for two texts. `None` stands for no file.
pub(crate) fn by_content(
    path: &ProjectPath,
    old: Option<&[u8]>,
    new: Option<&[u8]>,
) -> Option<Effect> {
    let name = lowercase(path.name());
    let texts = || [old, new].map(|bytes| formats::text(bytes.unwrap_or_default()));
    if name == attributes::FILE {
        let [old, new] = texts();
        attributes::judge(&old, &new)
    } else if let Some(settings) = tools::settings_at(path) {
        let [old, new] = texts();
        settings.judge(&old, &new)
    } else {
        (new.is_some() && names::is_build_script(&name)).then_some(Effect::Remark(BUILD_SCRIPT))
    }
}

fn lowercase(name: &[u8]) -> String {
    String::from_utf8_lossy(name).to_lowercase()
}
