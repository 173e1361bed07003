//! Following a value backwards to where it came from.

use std::collections::HashSet;

use crate::ir::{BindingKind, Definition, Kind, Node};
use crate::language::Language;
use crate::words::{has_word, one_of};
use crate::work::spend;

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

#[derive(Clone, Copy)]
struct Visit<'a> {
    node: Node<'a>,
    from: usize,
    /// The visit of the call through which the trace entered the current function.
    entry: Option<usize>,
    /// The field of the node that is wanted, if not all of it.
    field: &'a str,
}

impl<'a> Node<'a> {
    /// Searches what this value is made from, nearest first, through calls and files. Returns the
    /// path from what `judge` found to this node.
    pub fn trace(self, mut judge: impl FnMut(Self) -> Step<'a>) -> Option<Vec<Self>> {
        let mut visits = vec![Visit { node: self, from: 0, entry: None, field: "" }];
        let mut seen = HashSet::from([(self.id, None, "")]);
        for at in 0..REACH {
            let &Visit { node, mut entry, field, .. } = visits.get(at).filter(|_| spend(20))?;
            let next = match judge(node) {
                Step::Found => {
                    let back = |at: &usize| visits.get(*at).filter(|_| *at > 0).map(|v| v.from);
                    let path = std::iter::successors(Some(at), back);
                    return Some(path.filter_map(|at| visits.get(at)).map(|v| v.node).collect());
                }
                Step::Stop => continue,
                Step::Only(nodes) => wanting(nodes, ""),
                Step::Follow if node.is(Kind::Param) => {
                    let call = entry.and_then(|entry| visits.get(entry));
                    let call =
                        call.filter(|call| call.node.callees().any(|f| f == node.function()));
                    entry = call.and_then(|call| call.entry);
                    let passed =
                        node.passed().filter(|(by, _)| call.is_none_or(|call| call.node == *by));
                    let given = passed.map(|(_, argument)| argument).take(REACH / 4);
                    wanting(given.chain([node.kid(0), node.walked()]), field)
                }
                Step::Follow => {
                    entry = node.callee().map(|_| at).or(entry);
                    node.inputs(field)
                }
            };
            let context = entry.and_then(|entry| visits.get(entry)).map(|call| call.node.id);
            let fresh = next
                .into_iter()
                .filter(|(node, field)| node.exists() && seen.insert((node.id, context, field)));
            let room = REACH.saturating_sub(visits.len());
            visits.extend(fresh.take(room).map(|(node, field)| Visit {
                node,
                from: at,
                entry,
                field,
            }));
        }
        None
    }

    /// Whether the value is made from something that `wanted` accepts.
    pub fn comes_from(self, mut wanted: impl FnMut(Self) -> bool) -> bool {
        self.trace(|node| if wanted(node) { Step::Found } else { Step::Follow }).is_some()
    }

    /// What this node's `field` is made from, each with the field that is wanted of it.
    fn inputs(self, field: &'a str) -> Vec<(Self, &'a str)> {
        match self.kind() {
            Kind::Name if self.is_self() => Vec::new(),
            Kind::Name | Kind::Attr => match self.definitions() {
                none if none.is_empty() && self.is(Kind::Attr) => vec![(self.kid(0), self.text())],
                definitions => definitions.iter().filter_map(|d| d.piece(field)).collect(),
            },
            Kind::Index if self.name().is_empty() => vec![(self.kid(0), field)],
            Kind::Index => vec![(self.kid(0), self.name())],
            Kind::Dict if !field.is_empty() => match self.pair(field) {
                Some(value) => vec![(value, "")],
                // A table of records is asked for a field of one of them.
                None => {
                    let open = |entry: &Self| {
                        !entry.is(Kind::Pair)
                            || entry.kid(1).exists()
                            || matches!(entry.kid(0).kind(), Kind::Dict | Kind::Call)
                    };
                    wanting(self.kids().filter(open).map(|entry| entry.kid(0)), field)
                }
            },
            Kind::Call if self.unit.language == Language::Shell => wanting(
                self.kids().skip(1).chain(self.callee().map(|function| function.kid(1))),
                "",
            ),
            Kind::Call => self.result(field),
            Kind::Assign | Kind::Comprehension => vec![(self.kid(1), field)],
            Kind::Choice => wanting([self.kid(1), self.kid(2)], field),
            Kind::Func | Kind::Class | Kind::Import => Vec::new(),
            Kind::List | Kind::Spread | Kind::Binary => wanting(self.kids(), field),
            _ => wanting(self.kids(), ""),
        }
    }

    fn result(self, field: &'a str) -> Vec<(Self, &'a str)> {
        let arguments = || self.kids().skip(1);
        if let Some(class) = self.instance_of() {
            let set = class.members(field).into_iter().filter(|d| !d.site.function().is_root());
            return match (self.pair(field), wanting(set.map(|d| d.value), "")) {
                (Some(given), _) => vec![(given, "")],
                (None, set) if !set.is_empty() => set,
                _ => wanting(
                    arguments().filter(|given| field.is_empty() || !given.is(Kind::Pair)),
                    "",
                ),
            };
        }
        match self.callee() {
            Some(_) => wanting(self.callees().flat_map(Node::results), field),
            // A lookup gives what the container holds, whoever chose the key.
            None if self.name() == "get" => {
                let key = if self.arg(0).is(Kind::Str) { self.arg(0).text() } else { field };
                vec![(self.receiver(), key), (self.arg(1), "")]
            }
            None if self.name() == "getenv" => {
                vec![(self.pair("default").unwrap_or(self.arg(1)), "")]
            }
            None if has_word(self.name(), CARRIERS) => {
                wanting(arguments().chain([self.receiver()]), "")
            }
            None => vec![(self.receiver(), "")],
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

fn wanting<'a>(
    nodes: impl IntoIterator<Item = Node<'a>>,
    field: &'a str,
) -> Vec<(Node<'a>, &'a str)> {
    nodes.into_iter().map(|node| (node, field)).collect()
}

impl<'a> Definition<'a> {
    /// The value and the part of it that gives the variable's `field`, unless it sets another.
    fn piece(&self, field: &'a str) -> Option<(Node<'a>, &'a str)> {
        let entry = self.target.parent();
        let set = if self.site.is(Kind::Assign) && self.site.kid(0) != self.target {
            self.site.kid(0).name()
        } else {
            ""
        };
        match self.how {
            BindingKind::Part if entry.is(Kind::Pair) => Some((self.value, entry.text())),
            BindingKind::Added if !set.is_empty() => {
                (field.is_empty() || field == set).then_some((self.value, ""))
            }
            _ => Some((self.value, field)),
        }
    }
}
