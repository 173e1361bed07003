//! A verifier that shells out inherits the tree that it judges.

use super::{Hit, Rule};
use crate::facts::Facts;
use crate::facts::inline::Helper;
use crate::ir::{Kind, Node};
use crate::report::Severity;
use crate::words::{has_word, one_of};

pub(crate) const RULE: Rule = Rule {
    id: "cwd-import-shadow",
    severity: Severity::High,
    summary: "A check starts an interpreter that imports from the folder that it is judging",
    fix: "drop the current folder from the search path before the first import, or start from an empty folder; refuse if the helper is then missing",
    test: "a module of the same name planted in the tree does not write its marker file, though it does without the fix",
    check,
};

const JUDGING: &str =
    "gate* guard* verif* hook hooks check* validat* lint* policy scan* audit* preflight precommit";
/// A check of one of these looks at the machine, and not at anybody's tree.
const MACHINE: &str = "server health status installed dependenc* deps prereq* requirements environment version connect* doctor smoke bench* performance";
const HOOK_FOLDERS: &str = "hooks hook githooks git-hooks husky";
const NEUTRAL: &str = "tmp* temp* mktemp mkdtemp empty";
/// Loaded before the program starts, or built in, so no file can stand in for them.
const PRELOADED: &str =
    "os sys builtins time abc io stat posix site codecs marshal errno itertools gc";
const NODE_BUILT_IN: &str = "fs path os url util crypto child_process http https net readline assert process module events stream";

fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let exposed = facts
        .helpers()
        .into_iter()
        .filter(|helper| is_judging(facts, helper) && !is_isolated(facts, helper));
    let shadowed = exposed.filter_map(|helper| {
        let module = shadowable(&helper)?;
        Some(Hit::new(helper.call, format!("a file in the current folder can stand in for `{module}`, and would run inside this check"), vec![]))
    });
    shadowed.collect()
}

fn is_judging(facts: &Facts, helper: &Helper) -> bool {
    let call = helper.call;
    let mut parts = facts.unit.path.rsplit('/');
    let file = parts.next().unwrap_or("");
    let names = || call.functions().map(Node::text).chain([file]);
    let in_tree = facts.runs.iter().any(|run| {
        run.call == call
            && run
                .setting("cwd")
                .given()
                .is_some_and(|cwd| cwd.mentions("repo* root project workspace worktree"))
    });
    let hook = parts.any(|folder| one_of(folder.trim_start_matches('.'), HOOK_FOLDERS))
        || facts.is_shell() && facts.unit.says("tool_input");
    let probes = names().any(|name| has_word(name, MACHINE)) || call.source().contains("--version");
    !has_word(file, "install* setup build release")
        && (hook
            || !probes
                && (names().any(|name| has_word(name, JUDGING))
                    || has_word(file, "run") && has_word(file, "tests")
                    || facts.is_shell() && decides_refusal(facts, helper)
                    || in_tree && facts.agentic))
}

/// Whether the helper refuses something, or the script does on its answer.
fn decides_refusal(facts: &Facts, helper: &Helper) -> bool {
    let refusal = "refus* deny denied blocked";
    let asks = |test: Node| {
        test.contains(helper.call)
            || test.comes_from(|source| source.is(Kind::Capture) && source.contains(helper.call))
            || test.comes_from(|source| source.callee() == Some(helper.call.function()))
    };
    let refuses = |branch: Node| branch.find(Kind::Str).any(|text| has_word(text.text(), refusal));
    has_word(&helper.program, refusal)
        || facts.unit.root().find(Kind::If).any(|branch| refuses(branch) && asks(branch.kid(0)))
}

fn is_isolated(facts: &Facts, helper: &Helper) -> bool {
    let neutral = |place: Node| {
        place.text() == "/"
            || place.comes_from(|n| has_word(n.text(), NEUTRAL) || has_word(n.name(), NEUTRAL))
    };
    let moved = facts
        .calls
        .iter()
        .rfind(|call| call.name() == "cd" && call.id < helper.call.id)
        .is_some_and(|cd| neutral(cd.arg(0)));
    let placed = facts
        .runs
        .iter()
        .any(|run| run.call == helper.call && run.setting("cwd").given().is_some_and(neutral));
    let safe_path = facts.unit.root().all().any(|node| node.text() == "PYTHONSAFEPATH");
    moved
        || placed
        || helper.python && (safe_path || helper.flags.iter().any(|flag| flag.contains(['I', 'P'])))
}

/// The first module that the helper would look for in the current folder.
fn shadowable(helper: &Helper) -> Option<String> {
    if helper.is_module() {
        // A test runner or an installer is there to run the tree's code.
        let module = helper.program.split(' ').next()?;
        return (!one_of(module, "pytest unittest pip venv build coverage tox _"))
            .then(|| module.to_owned());
    }
    let file = helper.lowered()?;
    for node in file.unlinked().root().all() {
        let scrubs = node.is(Kind::Assign) && node.kid(0).source().starts_with("sys.path")
            || node.is(Kind::Call)
                && one_of(node.name(), "pop remove")
                && node.receiver().source() == "sys.path"
            || node.text() == "delete_statement" && node.source().contains("sys.path");
        let module = match node.kind() {
            _ if scrubs => return None,
            Kind::Import => node.kid(0).text(),
            Kind::Call if node.name() == "require" => node.arg(0).text(),
            _ => continue,
        };
        let top = module.split(['.', '/']).next().unwrap_or("");
        if !top.is_empty()
            && top != "_"
            && !top.starts_with("node:")
            && !one_of(top, if helper.python { PRELOADED } else { NODE_BUILT_IN })
        {
            return Some(top.to_owned());
        }
    }
    None
}
