//! The five classes, and which changes they hold.

use crate::change::{Change, Class, INSIDE_WRITE, Kind, MARKED};
use crate::links::{End, Landed};
use crate::node::{Delta, Node};
use crate::sensitive::{self, Effect};
use pinion_error::Error;
use pinion_gate::hidden::{self, Entry, Secrecy};
use pinion_gate::{Gate, ProjectPath};

const SUSPECT: &str = "may be damaged: the job was running at a power cut or crash";
pub(crate) const IGNORED: &str = "ignored by git, or a cache";

/// What is known about a change besides its path.
#[derive(Clone, Copy, Default)]
pub(crate) struct Facts {
    /// Scratch that the person has accepted.
    pub ignored: bool,
    pub secret: bool,
    /// It has conflict markers from `sync`.
    pub marked: bool,
    /// It has gained a stand-in from a redacted file.
    pub stand_in: bool,
    pub hidden: bool,
    /// It is a `.gitignore` that no longer covers a settings file with a credential.
    pub uncovers: bool,
    pub conflict: bool,
    /// A power cut may have damaged it.
    pub suspect: bool,
    /// A file of the project was moved here, where git ignores it.
    pub moved_to_ignored: bool,
    /// What is wrong with where a link leads.
    pub link: Option<&'static str>,
    /// What its content, or the folder that it completes, does on the person's machine.
    pub effect: Option<Effect>,
}

pub(crate) fn classify(gate: &Gate, path: &ProjectPath, delta: &Delta, facts: Facts) -> Change {
    let files = &gate.plan().files;
    let kind = Kind::of(delta);
    let writable = files.write.iter().any(|pattern| pattern.covers(path));
    let named = files.write.iter().any(|pattern| pattern.names(path));
    let unreviewed_loss = kind == Kind::Deleted && !(writable && files.delete);
    let by_path = || {
        // `.github` counts as a link, but not as the folder that it usually is.
        let plain_folder = delta.only_folders() && path.name() == b".github";
        sensitive::by_path(path).filter(|_| !plain_folder)
    };

    let (acts, remark) = match facts.effect {
        Some(Effect::Held(why)) => (Some(why), None),
        Some(Effect::Remark(why)) => (None, Some(why)),
        None => (None, None),
    };

    let (class, held, why) = if facts.ignored {
        (Class::Scratch, false, IGNORED)
    } else if gate.is_plan_file(path) {
        (Class::Sensitive, true, "the plan")
    } else if facts.secret {
        (Class::Sensitive, true, "its content holds a secret")
    } else if facts.stand_in {
        (Class::Sensitive, true, "it holds a stand-in from a redacted file, not the real value")
    } else if facts.uncovers {
        (Class::Sensitive, true, "a file with a credential would no longer be ignored, or hidden")
    } else if let Some(why) =
        facts.hidden.then_some("a hidden path").or(facts.link).or_else(by_path).or(acts)
    {
        (Class::Sensitive, !named || unreviewed_loss, why)
    } else if facts.moved_to_ignored {
        (Class::Unexpected, true, "moved to where git ignores it")
    } else if kind == Kind::Deleted {
        let why = match (writable, files.delete) {
            (true, true) => "allowed by files.delete",
            (true, false) => "files.delete is off",
            (false, _) => "outside files.write",
        };
        (Class::Deletion, unreviewed_loss, why)
    } else if writable {
        (Class::Expected, false, remark.unwrap_or(INSIDE_WRITE))
    } else {
        (Class::Unexpected, true, "outside files.write")
    };
    let Facts { conflict, suspect, marked, .. } = facts;
    let why = match () {
        () if suspect => SUSPECT,
        () if marked && !facts.secret => MARKED,
        () => why,
    };
    let held = held || conflict || suspect || marked;
    Change { conflict, ..Change::new(path, kind, class, held, why) }
}

/// What `delta` does on the person's machine. `by_content` is what its own content does.
pub(crate) fn effect(
    landed: &Landed,
    path: &ProjectPath,
    delta: &Delta,
    by_content: Option<Effect>,
) -> Result<Option<Effect>, Error> {
    let is_gits = delta.new.is_some() && sensitive::is_in_bare_repository(landed, path)?;
    Ok(is_gits.then_some(Effect::Held(sensitive::BARE_REPOSITORY)).or(by_content))
}

/// Why the link that `delta` puts at `path` needs a look, if it is one and does.
pub(crate) fn link_fault(
    gate: &Gate,
    landed: &Landed,
    path: &ProjectPath,
    delta: &Delta,
) -> Result<Option<&'static str>, Error> {
    if !matches!(delta.new, Some(Node::Link { .. })) {
        return Ok(None);
    }
    Ok(match landed.follow(path)? {
        End::Outside => Some("a link that leaves the project"),
        End::Loop => Some("a link that never ends"),
        End::Inside(end) if end.in_git() || gate.is_plan_file(&end) || is_hidden(gate, &end) => {
            Some("a link to a hidden or protected path")
        }
        End::Inside(_) => None,
    })
}

fn is_hidden(gate: &Gate, path: &ProjectPath) -> bool {
    hidden::secrecy(&gate.plan().files, path, Entry::File) == Secrecy::Hidden
}
