//! Runs the rules over every file of a tree.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::facts::Facts;
use crate::ir::{Kind, Unit};
use crate::lower::{Lowered, lower};
use crate::report::{Finding, Place, Suppressed};
use crate::rules::{Hit, RULES, Rule, cap_not_pinned, guard_removed};
use crate::suppress;
use crate::tree::Tree;
use crate::words::{has_word, one_of};

/// Room for the deepest tree that lowering accepts, in a debug build too.
const STACK_BYTES: usize = 128 << 20;
/// Each worker holds one file's syntax tree, so this bounds memory.
const MAX_WORKERS: usize = 4;
const MAX_FLOW: usize = 6;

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

/// Scans the source files among `paths`. The result is in order of path.
pub(crate) fn scan(tree: &Tree, paths: &[&str], with_functions: bool) -> Vec<Scanned> {
    let next = AtomicUsize::new(0);
    let work = || {
        let mine = std::iter::from_fn(|| paths.get(next.fetch_add(1, Ordering::Relaxed)));
        mine.filter_map(|path| file(tree, path, with_functions)).collect::<Vec<_>>()
    };
    let count = thread::available_parallelism().map_or(1, usize::from).min(MAX_WORKERS);
    let done: Option<Vec<_>> = thread::scope(|scope| {
        let start =
            |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).ok();
        let workers: Vec<_> = (0..count).filter_map(start).collect();
        let results: Vec<_> = workers.into_iter().map(|worker| worker.join().ok()).collect();
        results.into_iter().collect()
    });
    let Some(done) = done.filter(|done| !done.is_empty()) else {
        return paths.iter().map(|path| failed(path, "a worker thread failed".into())).collect();
    };
    let mut files: Vec<_> = done.into_iter().flatten().collect();
    files.sort_by(|a, b| a.path.cmp(&b.path));
    files
}

fn failed(path: &str, reason: String) -> Scanned {
    Scanned { path: path.to_owned(), failure: Some(reason), ..Scanned::default() }
}

fn file(tree: &Tree, path: &str, with_functions: bool) -> Option<Scanned> {
    let Lowered { unit, error_line } =
        match tree.load(path)?.and_then(|(language, text)| lower(path, language, text)) {
            Ok(lowered) => lowered,
            Err(reason) => return Some(failed(path, reason)),
        };
    let mut scanned =
        Scanned { path: path.to_owned(), is_test: is_test(&unit), ..Scanned::default() };
    let (suppressions, malformed) = suppress::read(&unit);
    scanned.findings = malformed;
    let facts = Facts::of(&unit);
    for rule in RULES {
        let mut hits = (rule.check)(&facts);
        hits.sort_by_key(|hit| hit.at.id);
        hits.dedup_by_key(|hit| hit.at.id);
        for hit in hits.iter().take_while(|_| unit.spend(2000)) {
            let statement =
                hit.at.ancestors().take_while(|a| !a.is(Kind::Block)).last().unwrap_or(hit.at);
            let lines = [statement.line(), hit.at.line()];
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
        let functions = unit.root().find(Kind::Func).take_while(|_| unit.spend(500));
        scanned.functions =
            functions.map(|f| (f.text().to_owned(), Place::of(&unit, f.span()))).collect();
    }
    scanned.failure = match error_line {
        Some(line) => Some(format!("cannot be parsed at line {line}")),
        None => (!unit.spend(0)).then(|| "too tangled to follow within the work limit".to_owned()),
    };
    Some(scanned)
}

fn describe(rule: &Rule, hit: &Hit) -> Finding {
    let (at, unit) = (hit.at, hit.at.unit);
    // A compound statement is known by its head, so an edit to its body does not make it new.
    let compound = at.is_loop() || at.is(Kind::If);
    let end = if compound { at.kid(0).span().end.max(at.span().start) } else { at.span().end };
    let mut finding = Finding::new(rule, unit, at.span().start..end, hit.message.clone());
    let named = at.functions().map(|function| function.text()).find(|name| !name.is_empty());
    named.unwrap_or_default().clone_into(&mut finding.function);
    let mut lines = BTreeSet::from([at.line()]);
    let steps: Vec<_> =
        hit.flow.iter().filter(|step| step.exists() && lines.insert(step.line())).collect();
    // A long flow keeps its source and its last steps.
    let kept =
        steps.iter().enumerate().filter(|(index, _)| *index == 0 || index + MAX_FLOW > steps.len());
    finding.flow = kept.map(|(_, step)| Place::of(unit, step.span())).collect();
    finding
}

/// A test file is named like one, or kept with them, and holds tests.
fn is_test(unit: &Unit) -> bool {
    let tests = |node: crate::ir::Node| match node.kind() {
        Kind::Func => node.text().starts_with("test"),
        Kind::Call => {
            one_of(node.name(), "test it describe fixture") || node.name().starts_with("assert")
        }
        Kind::Import => has_word(node.kid(0).text(), "pytest unittest vitest jest"),
        _ => false,
    };
    has_word(&unit.path, "test tests spec conftest") && unit.root().all().any(tests)
}
