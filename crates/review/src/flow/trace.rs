//! Following a value backwards to where it came from.

use std::collections::HashSet;

use crate::ir::How;
use crate::ir::{Kind, Node};
use crate::language::Language;
use crate::words::{has_word, one_of};

/// How many nodes one trace visits.
const REACH: usize = 600;

/// A tracer's answer for one node.
pub(crate) enum Step<'a> {
    Found,
    /// The value does not come through here.
    Stop,
    /// Go on to whatever this node is made from.
    Follow,
    Only(Vec<Node<'a>>),
}

/// Words in the names of outside functions whose result carries their arguments.
const CARRIERS: &str = "str string dict list tuple set object array loads load dumps dump parse* \
    stringify encode decode format join split strip trim dedent extract* clean* normali* match \
    search findall finditer exec sub replace url urlparse urlsplit urlunparse urljoin request \
    path resolve compile* ensure copy deepcopy assign entries from sorted enumerate zip next cast \
    expand* unquote remove* fix convert* transform* rewrite prepare* build* wrap* unescape* \
    abspath dirname realpath literal get validate verify to";

struct Visit<'a> {
    node: Node<'a>,
    from: usize,
    /// The call through which the trace entered the current helper.
    entry: Option<Node<'a>>,
}

impl<'a> Node<'a> {
    /// Searches what this value is made from, nearest first. Returns the path from what
    /// `judge` found to this node.
    pub fn trace(self, mut judge: impl FnMut(Self) -> Step<'a>) -> Option<Vec<Self>> {
        let mut visits = vec![Visit { node: self, from: 0, entry: None }];
        let mut seen = HashSet::from([self.id]);
        for at in 0..REACH {
            let &Visit { node, mut entry, .. } = visits.get(at).filter(|_| self.unit.spend(20))?;
            let next = match judge(node) {
                Step::Found => {
                    let back = |at: &usize| visits.get(*at).filter(|_| *at > 0).map(|v| v.from);
                    let path = std::iter::successors(Some(at), back);
                    return Some(path.filter_map(|at| visits.get(at)).map(|v| v.node).collect());
                }
                Step::Stop => continue,
                Step::Only(nodes) => nodes,
                Step::Follow => node.inputs(&mut entry),
            };
            let fresh = next.into_iter().filter(|node| node.exists() && seen.insert(node.id));
            visits.extend(fresh.take(REACH).map(|node| Visit { node, from: at, entry }));
        }
        None
    }

    /// Whether the value is made from something that `wanted` accepts.
    pub fn comes_from(self, mut wanted: impl FnMut(Self) -> bool) -> bool {
        self.trace(|node| if wanted(node) { Step::Found } else { Step::Follow }).is_some()
    }

    fn inputs(self, entry: &mut Option<Self>) -> Vec<Self> {
        match self.kind() {
            Kind::Name if self.is_self() => Vec::new(),
            Kind::Name => self.definitions().iter().map(|d| d.piece()).collect(),
            Kind::Attr if self.kid(0).is_self() => {
                self.definitions().iter().map(|d| d.piece()).collect()
            }
            Kind::Attr | Kind::Index => match self.kid(0).field(self.name()).given() {
                Some(value) if !self.name().is_empty() => vec![value],
                _ => vec![self.kid(0)],
            },
            Kind::Param => {
                let only = entry.take().filter(|call| call.callee() == Some(self.function()));
                let passed =
                    self.passed().filter(|(call, _)| only.is_none_or(|only| only == *call));
                passed.map(|(_, argument)| argument).chain([self.kid(0), self.walked()]).collect()
            }
            Kind::Call if self.unit.language == Language::Shell => {
                self.kids().skip(1).chain(self.callee().map(|function| function.kid(1))).collect()
            }
            Kind::Call => match self.callee() {
                Some(function) if !one_of(function.text(), "__init__ constructor") => {
                    *entry = Some(self);
                    function.results().collect()
                }
                Some(_) => self.kids().skip(1).collect(),
                // A lookup gives what the container holds, whoever chose the key.
                None if self.name() == "get" => vec![self.receiver(), self.arg(1)],
                None if self.name() == "getenv" => {
                    vec![self.pair("default").unwrap_or(self.arg(1))]
                }
                None if has_word(self.name(), CARRIERS) => {
                    self.kids().skip(1).chain([self.receiver()]).collect()
                }
                None => vec![self.receiver()],
            },
            Kind::Assign | Kind::Comprehension => vec![self.kid(1)],
            Kind::Choice => vec![self.kid(1), self.kid(2)],
            Kind::Func | Kind::Class | Kind::Import => Vec::new(),
            _ => self.kids().collect(),
        }
    }

    /// For the parameter of a callback, as in `list.map(item => ...)`, what it is handed a part of.
    pub fn walked(self) -> Self {
        let (function, call) = (self.function(), self.function().parent());
        let walks = call.is(Kind::Call)
            && one_of(call.name(), "map flatMap forEach some every find filter then")
            && function.kid(0).kid(0) == self;
        if walks { call.receiver() } else { self.nil() }
    }

    /// The uses, in the same function or class, of the variable that this value is stored in.
    pub fn uses(self) -> Vec<Self> {
        let mut value = self;
        while value.parent().is(Kind::Choice) {
            value = value.parent();
        }
        let (site, target) = (value.parent(), value.parent().kid(0));
        if !site.is(Kind::Assign) || !matches!(target.kind(), Kind::Name | Kind::Attr) {
            return Vec::new();
        }
        let shared = target.is(Kind::Attr) && self.class().exists();
        let region = if shared { self.class() } else { self.outer_function() };
        let same =
            |n: &Self| n.kind() == target.kind() && n.text() == target.text() && *n != target;
        let reached = |n: &Self| shared || n.definitions().iter().any(|d| d.site == site);
        region.all().filter(same).filter(reached).collect()
    }
}

impl<'a> crate::ir::Definition<'a> {
    /// The value, narrowed to the destructured field where the source is a known dictionary.
    fn piece(&self) -> Node<'a> {
        let entry = self.target.parent();
        let keyed = self.how == How::Part && entry.is(Kind::Pair) && self.value.is(Kind::Name);
        keyed.then(|| self.value.field(entry.text()).given()).flatten().unwrap_or(self.value)
    }
}
