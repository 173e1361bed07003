//! Reviewing one tree, or what is new in one tree since another.

use std::collections::{HashMap, HashSet};

use crate::report::{Finding, Omission, PinnedCap, Report, Severity};
use crate::rules::cap_not_pinned;
use crate::scan::{Scanned, scan};
use crate::tree::Tree;

/// Reviews every source file of a tree.
pub fn review(tree: &Tree) -> Report {
    let mut files = scan(tree, &HashSet::new());
    let pinned_caps = settle_caps(&mut files);
    for file in files.iter_mut().filter(|file| file.is_test) {
        file.findings.iter_mut().for_each(|finding| finding.severity = Severity::Advisory);
    }
    assemble(tree, files, Report { pinned_caps, ..Report::default() })
}

/// Reports what `head` has and `base` did not: findings, suppressions, and lost guards.
/// Test files get no discount here, or a change could hide by being named like one.
pub fn compare(base: &Tree, head: &Tree) -> Report {
    let paths: HashSet<_> = base.paths().chain(head.paths()).collect();
    let changed: HashSet<_> =
        paths.into_iter().filter(|path| base.load(path) != head.load(path)).collect();
    // A change in one file can open a sink in any other, so both trees are reviewed whole.
    let side = |tree| if changed.is_empty() { Vec::new() } else { scan(tree, &changed) };
    let (mut old, mut new) = (side(base), side(head));
    settle_caps(&mut old);
    let mut pinned_caps = settle_caps(&mut new);
    pinned_caps.retain(|cap| changed.contains(cap.path.as_str()));

    let kept: HashSet<_> = new.iter().map(|file| &file.path).collect();
    let gone: HashSet<_> =
        old.iter().map(|file| &file.path).filter(|path| !kept.contains(path)).cloned().collect();
    let failed: HashSet<_> =
        old.iter().filter(|file| file.failure.is_some()).map(|file| file.path.clone()).collect();
    let take =
        |files: &mut [Scanned], list: fn(&mut Scanned) -> &mut Vec<Finding>| -> Vec<Finding> {
            files.iter_mut().flat_map(|file| std::mem::take(list(file))).collect()
        };
    let mut findings =
        subtract(take(&mut new, |f| &mut f.findings), take(&mut old, |f| &mut f.findings), &gone);
    findings.extend(new_suppressions(&old, &new, &gone));
    old.retain(|file| changed.contains(file.path.as_str()));
    // A file that the change itself pushed past a limit is listed too.
    new.retain(|file| {
        changed.contains(file.path.as_str())
            || file.failure.is_some() && !failed.contains(&file.path)
    });
    findings.extend(lost_guards(&old, &new));
    assemble(head, new, Report { findings, pinned_caps, ..Report::default() })
}

/// The findings of `new` that have no counterpart in `old`. Each old one excuses only one.
fn subtract(mut new: Vec<Finding>, mut old: Vec<Finding>, gone: &HashSet<String>) -> Vec<Finding> {
    let moved = |f: &Finding| if gone.contains(&f.path) { String::new() } else { f.path.clone() };
    type Key<'k> = &'k dyn Fn(&Finding) -> [String; 3];
    let exact: Key = &|f| [f.path.clone(), f.function.clone(), f.anchor.clone()];
    let renamed: Key = &|f| [f.path.clone(), String::new(), f.anchor.clone()];
    let from_gone_file: Key = &|f| [moved(f), f.function.clone(), f.anchor.clone()];
    let anywhere: Key = &|f| [String::new(), f.function.clone(), f.anchor.clone()];
    for (old_key, new_key) in [(exact, exact), (renamed, renamed), (from_gone_file, anywhere)] {
        let mut pool: HashMap<_, Vec<Finding>> = HashMap::new();
        old.into_iter().for_each(|f| {
            pool.entry((f.rule, f.message.clone(), old_key(&f))).or_default().push(f)
        });
        new.retain(|f| {
            pool.get_mut(&(f.rule, f.message.clone(), new_key(f))).and_then(Vec::pop).is_none()
        });
        old = pool.into_values().flatten().collect();
    }
    new
}

/// A suppression is new if its comment is, or if it now covers something else.
fn new_suppressions(old: &[Scanned], new: &[Scanned], gone: &HashSet<String>) -> Vec<Finding> {
    let comments =
        |files: &[Scanned]| files.iter().flat_map(|file| file.suppressions.clone()).collect();
    let covered = |files: &[Scanned]| {
        files.iter().flat_map(|file| &file.suppressed).map(|s| s.finding.clone()).collect()
    };
    let mut found = subtract(comments(new), comments(old), gone);
    // Such a finding is reported as itself: the comment that hides it was agreed for other code.
    let mut hidden = subtract(covered(new), covered(old), gone);
    hidden.retain(|f| {
        !found.iter().any(|c| c.path == f.path && c.place.line.abs_diff(f.place.line) <= 1)
    });
    found.append(&mut hidden);
    found
}

/// Guards that a surviving function lost, and that did not turn up somewhere else.
fn lost_guards(old: &[Scanned], new: &[Scanned]) -> Vec<Finding> {
    let guards = |files: &'_ [Scanned]| -> Vec<Finding> {
        files.iter().filter(|f| !f.is_test).flat_map(|f| f.guards.clone()).collect()
    };
    let (mut lost, mut gained) = (guards(old), guards(new));
    for same_place in [true, false] {
        lost.retain(|was| {
            let same = |now: &Finding| {
                now.message == was.message
                    && (!same_place || now.path == was.path && now.function == was.function)
            };
            gained.iter().position(same).map(|at| gained.swap_remove(at)).is_none()
        });
    }
    let placed = lost.into_iter().filter_map(|mut guard| {
        let file = new.iter().find(|file| file.path == guard.path)?;
        let (_, start) = file.functions.iter().find(|(name, _)| *name == guard.function)?;
        // Another guard in the same function is taken to replace it.
        if gained.iter().any(|now| now.path == guard.path && now.function == guard.function) {
            return None;
        }
        guard.message = format!("{}; the base had `{}`", guard.message, guard.place.code);
        guard.place = start.clone();
        Some(guard)
    });
    placed.collect()
}

/// Drops the findings on caps that a test names, and returns those caps.
fn settle_caps(files: &mut [Scanned]) -> Vec<PinnedCap> {
    let mut tests = HashMap::new();
    for file in files.iter_mut() {
        for name in std::mem::take(&mut file.constants) {
            tests.entry(name).or_insert_with(|| file.path.clone());
        }
    }
    let mut pinned = Vec::new();
    for file in files {
        file.findings.retain(|cap| {
            let test = tests.get(&cap.anchor).filter(|_| cap.rule == cap_not_pinned::RULE.id);
            pinned.extend(test.map(|test| PinnedCap {
                name: cap.anchor.clone(),
                path: cap.path.clone(),
                line: cap.place.line,
                test_path: test.clone(),
            }));
            test.is_none()
        });
    }
    pinned
}

fn assemble(tree: &Tree, files: Vec<Scanned>, mut report: Report) -> Report {
    for mut file in files {
        report.findings.append(&mut file.findings);
        report.suppressed.append(&mut file.suppressed);
        match file.failure {
            Some(reason) => report.not_reviewed.push(Omission { path: file.path, reason }),
            None => report.files_reviewed += 1,
        }
    }
    report
        .findings
        .sort_by_cached_key(|f| (f.severity, f.path.clone(), f.place.line, f.place.column, f.rule));
    report.skipped.clone_from(&tree.skipped);
    report.skipped.sort_by(|a, b| a.path.cmp(&b.path));
    report
}
