//! Whether a job changed the files that a grant depends on.

use crate::collect::is_removal;
use crate::compare::Sides;
use crate::error::Error;
use crate::links::{End, Landed};
use crate::node::{Deltas, Node, is_folder};
use crate::sensitive;
use crate::tree::Tree;
use pinion_fs::Unreadable;
use pinion_gate::{PathPattern, ProjectPath};
use pinion_view::{Touch, Touched, Workspace};
use std::path::Path;

/// The first file or link that `patterns` cover and that really differs from the project's.
/// Ignored files count. In a `.git`, hooks and configuration count, and what a pattern spells out.
pub fn first_touched(
    workspace: &Workspace,
    root: &Path,
    patterns: &[PathPattern],
) -> Result<Option<ProjectPath>, Error> {
    if patterns.is_empty() {
        return Ok(None);
    }
    let project = Tree::open(root, Unreadable::Leave)?;
    let job = Tree::open(&workspace.content_root(), Unreadable::Open)?;
    let sides = Sides { old: &project, new: &job, max_bytes: u64::MAX };
    // The job's git folders differ from the person's from the start.
    let git_base = workspace.trees().into_iter().next().map_or(root.into(), |tree| tree.git_base);
    let git_base = Tree::open(&git_base, Unreadable::Leave)?;
    let git_sides = Sides { old: &git_base, ..sides };
    let watch = Watch::new(&Landed { root, project: &project, deltas: &Deltas::new() }, patterns)?;

    for touched in workspace.touched()? {
        let folded =
            matches!(touched.what, Touch::Scratch { .. }) && watch.reaches_into(&touched.path);
        let unfolded = if folded && !touched.path.in_git() {
            workspace.touched_below(&touched.path)?
        } else {
            vec![touched]
        };
        for Touched { path, what } in unfolded {
            let covered = watch.covers(&path);
            if !covered && !watch.reaches_into(&path) {
                continue;
            }
            let in_git_folder = path.in_git() && is_folder(&project.unhashed(&git_top(&path))?);
            let sides = if in_git_folder { &git_sides } else { &sides };
            let delta = sides.unhashed(&path, is_removal(&what))?;
            // A link in a folder's place brings other files under the watched names.
            let diverts = watch.lies_below(&path)
                || matches!(delta.new, Some(Node::Link { .. })) && is_folder(&delta.old);
            let unseen = delta.new.is_none() && workspace.is_hidden(&path);
            if (covered || diverts)
                && !unseen
                && !delta.only_folders()
                && sides.differ(&path, &delta)?
            {
                return Ok(Some(path));
            }
            if path.in_git()
                && let Some(path) = first_in_git(sides, &path, &path, &watch)?
            {
                return Ok(Some(path));
            }
        }
    }

    // A linked worktree keeps its hooks and configuration outside the root.
    for tree in workspace.trees().into_iter().skip(1) {
        let (old, new) = (
            Tree::open(&tree.git_base, Unreadable::Leave)?,
            Tree::open(tree.written(), Unreadable::Open)?,
        );
        let sides = Sides { old: &old, new: &new, max_bytes: u64::MAX };
        let name = ProjectPath::new(".git").unwrap_or_default();
        if let Some(path) = first_in_git(&sides, &ProjectPath::root(), &name, &watch)? {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

/// The outermost `.git` of a path that is in one.
fn git_top(path: &ProjectPath) -> ProjectPath {
    let above = std::iter::successors(Some(path.clone()), ProjectPath::parent);
    above.take_while(ProjectPath::in_git).last().unwrap_or_default()
}

/// Searches the job's layer of the git folder `top`, which patterns know as `name`.
fn first_in_git(
    sides: &Sides,
    top: &ProjectPath,
    name: &ProjectPath,
    watch: &Watch,
) -> Result<Option<ProjectPath>, Error> {
    let mut waiting = vec![(top.clone(), name.clone())];
    while let Some((path, name)) = waiting.pop() {
        let delta = sides.unhashed(&path, false)?;
        if watch.covers(&name) && !delta.only_folders() && sides.differ(&path, &delta)? {
            return Ok(Some(name));
        }
        if watch.reaches_into(&name) && !name.as_bytes().ends_with(b".git/objects") {
            let side = if is_folder(&delta.new) { sides.new } else { sides.old };
            let children = side.children(&path)?.into_iter();
            waiting.extend(
                children.filter_map(|child| Some((child.clone(), name.join(child.name())?))),
            );
        }
    }
    Ok(None)
}

struct Watch<'a> {
    patterns: &'a [PathPattern],
    /// Each pattern's part before any wildcard.
    prefixes: Vec<ProjectPath>,
    /// Where those lead, if the project has links on the way.
    targets: Vec<ProjectPath>,
}

impl<'a> Watch<'a> {
    fn new(project: &Landed, patterns: &'a [PathPattern]) -> Result<Self, Error> {
        let prefixes: Vec<_> = patterns.iter().map(PathPattern::fixed_prefix).collect();
        let mut targets = Vec::new();
        for prefix in &prefixes {
            match project.follow(prefix)? {
                End::Inside(end) if end != *prefix => targets.push(end),
                _ => {}
            }
        }
        Ok(Self { patterns, prefixes, targets })
    }

    fn covers(&self, path: &ProjectPath) -> bool {
        let counts =
            |prefix: &ProjectPath| !path.in_git() || prefix.in_git() || sensitive::steers_git(path);
        self.patterns
            .iter()
            .zip(&self.prefixes)
            .any(|(it, prefix)| it.covers(path) && counts(prefix))
            || self.targets.iter().any(|target| path.starts_with(target) && counts(target))
    }

    fn lies_below(&self, folder: &ProjectPath) -> bool {
        self.fixed().any(|fixed| fixed.starts_with(folder))
    }

    fn reaches_into(&self, folder: &ProjectPath) -> bool {
        self.lies_below(folder) || self.fixed().any(|fixed| folder.starts_with(fixed))
    }

    fn fixed(&self) -> impl Iterator<Item = &ProjectPath> {
        self.prefixes.iter().chain(&self.targets)
    }
}
