//! Why a ref of the person's cannot be moved.

use crate::folder::Folders;
use crate::index::{Entry, Index};
use crate::objects::Change;
use crate::refs::{self, Store};
use crate::repo::Repo;
use crate::step::{collides, has_room};
use pinion_error::{Context, Error};
use pinion_gate::text::escape_bytes;

/// Refuses a full name that git would, or that a branch has or is in the way of.
pub fn check_new_branch(repo: &Repo, full_name: &[u8]) -> Result<(), Error> {
    let name = full_name.strip_prefix(b"refs/heads/").unwrap_or_default();
    let shown = escape_bytes(name);
    let is_valid = refs::is_valid(full_name)
        && !matches!(name, [b'-', ..] | [.., b'.'] | b"HEAD" | b"@")
        && !name.iter().any(|byte| b" ~^:?*[\\".contains(byte))
        && !name.windows(2).any(|pair| pair == b".." || pair == b"@{")
        && name.split(|&byte| byte == b'/').all(|part| part.len() <= 250);
    if !is_valid {
        return Err(Error::new(format!("\"{shown}\" is not a name that git allows for a branch"))
            .with_help("choose one of letters, digits, `-` and `/`"));
    }
    let folders = Folders::of(repo)?;
    let branches = Store::of(&folders.common).list(b"refs/heads/").context("read git's refs")?;
    let place = repo.common_dir.display();
    let cause = match () {
        () if branches.contains_key(full_name) => {
            format!("branch {shown} exists already in {place}")
        }
        () if collides(&branches, full_name) => format!("another branch is in the way of {shown}"),
        () => return Ok(()),
    };
    Err(Error::new(cause).with_help("choose another name"))
}

pub fn checked_out(repo: &Repo, branch: &Option<Vec<u8>>, name: &str) -> Result<(), Error> {
    if repo.idle_position()?.branch != *branch {
        return Err(Error::refusal(format!("you are no longer on {name}"))
            .with_help("switch back to it, and run the command again"));
    }
    Ok(())
}

/// Refuses a branch that any worktree is on.
pub fn unused(repo: &Repo, branch: &[u8], name: &str) -> Result<(), Error> {
    let linked = repo.common_dir.join("worktrees").read_dir().into_iter().flatten().flatten();
    let mut all = linked.map(|it| it.path()).chain([repo.common_dir.clone()]);
    let is_on_it = |git_dir| {
        let position = Repo { git_dir, ..repo.clone() }.position();
        position.is_ok_and(|it| it.branch.as_deref() == Some(branch))
    };
    if all.any(is_on_it) {
        return Err(Error::refusal(format!("branch {name} is checked out"))
            .with_help("switch to another, and run the command again"));
    }
    Ok(())
}

/// Refuses if an entry is neither what it is to change from, nor what it is to become.
pub fn index(index: &Index, changes: &[Change]) -> Result<(), Error> {
    let mut after = index.clone();
    changes.iter().for_each(|it| after.set(&it.path, it.new.map(Entry::new)));
    let fits = |change: &Change| {
        let staged = after.get(&change.path).map(Entry::version);
        let found = index.get(&change.path).map(Entry::version);
        let is_unmerged = found.is_none() && index.first_from(&change.path) == Some(&change.path);
        !is_unmerged && [change.old, staged].contains(&found) && has_room(&after, change)
    };
    match changes.iter().find(|change| !fits(change)) {
        Some(change) => Err(crate::index::staged_in_the_way(&change.path)),
        None => Ok(()),
    }
}
