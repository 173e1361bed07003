//! Runs the rules over every file of a tree.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::facts::{Facts, Sinks, Summaries};
use crate::ir::{File, Kind, Node, Unit};
use crate::link::{Paths, link, named_files};
use crate::lower::lower;
use crate::report::{Finding, FlowStep, Place, Suppressed};
use crate::rules::{
    Hit, RULES, Rule, SETTINGS_RULES, cap_not_pinned, default_shared_runner, guard_removed,
};
use crate::suppress;
use crate::tree::Tree;
use crate::words::{has_word, one_of};
use crate::work::{deeply, each, spend};

const MAX_FLOW: usize = 6;
const TANGLED: &str = "too tangled to follow within the work limit";

/// All that is kept of one file.
#[derive(Default)]
pub(crate) struct Scanned {
    pub path: String,
    pub findings: Vec<Finding>,
    pub suppressed: Vec<Suppressed>,
    pub suppressions: Vec<Finding>,
    pub guards: Vec<Finding>,
    /// Where each function starts, if the file has any to lose a guard from.
    pub functions: Vec<(String, Place)>,
    pub is_test: bool,
    /// The constants that a test file names.
    pub constants: BTreeSet<String>,
    pub failure: Option<String>,
}

enum Read {
    Done(Box<Scanned>),
    /// A part of the program, and the files that it imports.
    Joins(Box<File>, Vec<String>),
}

/// Scans every source file, noting where the functions of the `changed` ones start. The result is
/// in order of path.
pub(crate) fn scan(tree: &Tree, changed: &HashSet<&str>) -> Vec<Scanned> {
    let all: Vec<_> = tree.paths().collect();
    let whole = || {
        let (paths, mut waiting) = (Paths::new(&all), all.clone());
        let (mut done, mut files) = (BTreeMap::new(), Vec::new());
        // A test is reviewed by itself, which saves memory and keeps its mocks out of the flows.
        // It joins the program only if that imports it.
        let mut imported = false;
        while !waiting.is_empty() {
            let mut wanted = BTreeSet::new();
            for read in each(&waiting, |path| read(tree, path, &paths, imported, changed))
                .into_iter()
                .flatten()
            {
                match read {
                    Read::Done(scanned) => drop(done.insert(scanned.path.clone(), *scanned)),
                    Read::Joins(file, imports) => {
                        done.remove(&file.path);
                        wanted.extend(imports);
                        files.push(*file);
                    }
                }
            }
            let again = |path: &&str| {
                wanted.contains(*path) && done.get(*path).is_some_and(|file| file.is_test)
            };
            (waiting, imported) = (all.iter().copied().filter(again).collect(), true);
        }
        done.extend(
            program(files, &paths, changed).into_iter().map(|file| (file.path.clone(), file)),
        );
        done.into_values().collect()
    };
    deeply(whole).unwrap_or_else(|| {
        all.iter().map(|path| failed(path, "a worker thread failed".into())).collect()
    })
}

fn failed(path: &str, reason: String) -> Scanned {
    Scanned { path: path.to_owned(), failure: Some(reason), ..Scanned::default() }
}

fn read(
    tree: &Tree,
    path: &str,
    paths: &Paths,
    imported: bool,
    changed: &HashSet<&str>,
) -> Option<Read> {
    let file = match tree.load(path)?.and_then(|(language, text)| lower(path, language, text)) {
        Ok(file) if spend(0) => file,
        other => {
            return Some(Read::Done(failed(path, other.err().unwrap_or(TANGLED.into())).into()));
        }
    };
    if file.language.is_settings() || !imported && is_test(file.unlinked()) {
        return program(vec![file], paths, changed).pop().map(|scanned| Read::Done(scanned.into()));
    }
    let imports = file.unlinked().root().all().flat_map(|node| named_files(node, paths)).flatten();
    let imports = imports.map(str::to_owned).collect();
    Some(Read::Joins(file.into(), imports))
}

fn program(files: Vec<File>, paths: &Paths, changed: &HashSet<&str>) -> Vec<Scanned> {
    let (program, tangled) = link(files, paths);
    let sinks = each(&program.units(), |unit| (Sinks::of(*unit), spend(0)));
    let summaries = Summaries::of(sinks.iter().map(|(sinks, _)| sinks));
    let mut files = each(&sinks, |(sinks, within_limit)| {
        let mut scanned =
            check(&Facts::new(sinks, &summaries), changed.contains(sinks.unit.path.as_str()));
        let finished = *within_limit && spend(0) && !tangled.contains(&scanned.path);
        scanned.failure = match sinks.unit.error_line {
            Some(line) => Some(format!("cannot be parsed at line {line}")),
            None => (!finished).then(|| TANGLED.to_owned()),
        };
        scanned
    });
    // A built-in address that is reported where commands go to it is not reported where it is written.
    let is_runner = |finding: &Finding| finding.rule == default_shared_runner::RULE.id;
    let sent = files.iter().flat_map(|file| &file.findings).filter(|finding| is_runner(finding));
    let told: HashSet<_> = sent
        .filter_map(|f| f.flow.first())
        .map(|step| (step.path.clone(), step.place.line))
        .collect();
    for file in &mut files {
        file.findings.retain(|f| {
            !is_runner(f) || !f.flow.is_empty() || !told.contains(&(f.path.clone(), f.place.line))
        });
    }
    files
}

fn check(facts: &Facts, with_functions: bool) -> Scanned {
    let unit = facts.unit;
    let mut scanned =
        Scanned { path: unit.path.clone(), is_test: is_test(unit), ..Scanned::default() };
    let (suppressions, malformed) = suppress::read(unit);
    scanned.findings = malformed;
    for rule in if unit.language.is_settings() { SETTINGS_RULES } else { RULES } {
        let mut hits = (rule.check)(facts);
        hits.sort_by_key(|hit| hit.at.id);
        hits.dedup_by_key(|hit| hit.at.id);
        for hit in hits.iter().take_while(|_| spend(2000)) {
            let places =
                [Some(hit.at), hit.cause.filter(|cause| cause.unit == unit)].into_iter().flatten();
            let statement = |at: Node| {
                at.ancestors().take_while(|a| !a.is(Kind::Block)).last().unwrap_or(at).line()
            };
            let lines: Vec<_> = places
                .flat_map(|at| {
                    [if unit.language.is_settings() { at.line() } else { statement(at) }, at.line()]
                })
                .collect();
            let excuse = suppressions
                .iter()
                .find(|s| lines.contains(&s.line) && s.rules.iter().any(|id| id == rule.id));
            let finding = describe(rule, hit);
            match excuse {
                Some(excuse) => {
                    scanned.suppressed.push(Suppressed { finding, reason: excuse.reason.clone() })
                }
                None if rule.id == guard_removed::RULE.id => scanned.guards.push(finding),
                None if rule.id == cap_not_pinned::RULE.id && scanned.is_test => {}
                None => scanned.findings.push(finding),
            }
        }
    }
    scanned.suppressions = suppressions.into_iter().map(|suppression| suppression.as_new).collect();
    if scanned.is_test {
        let names = unit.root().all().filter(|node| matches!(node.kind(), Kind::Name | Kind::Attr));
        let constants =
            names.map(|name| name.text()).filter(|name| !name.contains(char::is_lowercase));
        scanned.constants = constants.map(str::to_owned).collect();
    }
    if with_functions {
        let functions = unit.root().find(Kind::Func).take_while(|_| spend(500));
        scanned.functions =
            functions.map(|f| (f.text().to_owned(), Place::of(unit, f.span()))).collect();
    }
    scanned
}

fn describe(rule: &Rule, hit: &Hit) -> Finding {
    let (at, unit) = (hit.at, hit.at.unit);
    // A compound statement is known by its head, so an edit to its body does not make it new.
    let compound = at.is_loop() || at.is(Kind::If);
    let end = if compound { at.kid(0).span().end.max(at.span().start) } else { at.span().end };
    let mut finding = Finding::new(rule, unit, at.span().start..end, hit.message.clone());
    let named = at.functions().map(|function| function.text()).find(|name| !name.is_empty());
    named.unwrap_or_default().clone_into(&mut finding.function);
    let mut lines = BTreeSet::from([(unit.root().id, at.line())]);
    let fresh = |step: &&Node| step.exists() && lines.insert((step.unit.root().id, step.line()));
    let steps: Vec<_> = hit.flow.iter().filter(fresh).collect();
    // A long flow keeps its source, its last steps, and the step by which it leaves each file.
    let leaves =
        |index: usize, step: &Node| steps.get(index + 1).is_some_and(|next| next.unit != step.unit);
    let kept = steps.iter().enumerate().filter(|(index, step)| {
        *index == 0 || index + MAX_FLOW > steps.len() || leaves(*index, step)
    });
    let shown = |step: &Node| FlowStep {
        path: step.unit.path.clone(),
        place: Place::of(step.unit, step.span()),
    };
    finding.flow = kept.map(|(_, step)| shown(step)).collect();
    finding
}

/// A test file is named like one, or kept with them, and holds tests.
fn is_test(unit: Unit) -> bool {
    let tests = |node: Node| match node.kind() {
        Kind::Func => node.text().starts_with("test"),
        Kind::Call => {
            one_of(node.name(), "test it describe fixture") || node.name().starts_with("assert")
        }
        Kind::Import => has_word(node.kid(0).text(), "pytest unittest vitest jest"),
        _ => false,
    };
    has_word(&unit.path, "test tests spec conftest") && unit.root().all().any(tests)
}
