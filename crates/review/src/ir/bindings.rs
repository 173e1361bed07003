//! Where each variable and field is given a value, and which local function each call reaches.

use std::collections::HashMap;

use crate::ir::{Kind, Node, Unit};
use crate::language::Language;
use crate::words::one_of;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum How {
    /// The name is the value.
    Whole,
    /// The name is a piece of the value: destructured, or one element of it.
    Part,
    /// The value was put into what the name already held.
    Added,
}

#[derive(Clone, Copy)]
struct Stored {
    target: u32,
    value: u32,
    site: u32,
    how: How,
}

#[derive(Clone, Copy)]
pub(crate) struct Definition<'a> {
    pub target: Node<'a>,
    pub value: Node<'a>,
    /// The statement that defines.
    pub site: Node<'a>,
    pub how: How,
}

#[derive(Default)]
pub(crate) struct Bindings {
    /// By function or class, then by name.
    scopes: HashMap<u32, HashMap<Box<str>, Vec<Stored>>>,
    callees: HashMap<u32, u32>,
    callers: HashMap<u32, Vec<u32>>,
    /// For each parameter, the calls that fill it and with what.
    arguments: HashMap<u32, Vec<(u32, u32)>>,
}

const ADDERS: &str = "append extend insert add update push unshift set setdefault put appendleft";
/// These call the function that they are given, with the arguments after it.
const FORWARDERS: &str = "to_thread run_in_executor submit partial run_sync Thread Process";

pub(crate) fn bind(unit: &mut Unit) {
    // Declarations come first, so that a plain assignment can find the scope that it writes to.
    for declaring in [true, false] {
        let mut found = Vec::new();
        unit.root().all().skip(1).for_each(|node| collect(node, declaring, &mut found));
        for (scope, name, stored) in found {
            unit.bindings.scopes.entry(scope).or_default().entry(name).or_default().push(stored);
        }
    }
    for list in unit.bindings.scopes.values_mut().flat_map(HashMap::values_mut) {
        list.sort_by_key(|stored| stored.site);
    }
    let mut links = Bindings::default();
    unit.root().find(Kind::Call).for_each(|call| link(call, &mut links));
    unit.bindings = Bindings { scopes: std::mem::take(&mut unit.bindings.scopes), ..links };
}

type Found = Vec<(u32, Box<str>, Stored)>;

fn collect(node: Node, declaring: bool, found: &mut Found) {
    let mut define = |target, value, how| record(target, value, node, how, declaring, found);
    match node.kind() {
        Kind::Func if matches!(node.parent().kind(), Kind::Assign | Kind::Pair | Kind::Dict) => {}
        Kind::Func | Kind::Class | Kind::Import if declaring => define(node, node, How::Whole),
        Kind::Param if declaring && node.text().is_empty() => define(node.kid(2), node, How::Whole),
        Kind::Param if declaring => define(node, node, How::Whole),
        Kind::Each if declaring => define(node.kid(0), node.kid(1), How::Part),
        Kind::Assign => {
            let target = node.kid(0);
            let variable = !matches!(target.kind(), Kind::Attr | Kind::Index);
            if declaring != (node.text() == "let" && variable && !is_global(target)) {
                return;
            }
            let plain = matches!(node.text(), "let" | "=");
            if variable || target.is(Kind::Attr) && target.kid(0).is_self() {
                define(target, node.kid(1), if plain { How::Whole } else { How::Added });
            } else {
                define(target.kid(0), node.kid(1), How::Added);
            }
        }
        Kind::Call if !declaring && node.receiver().exists() && one_of(node.name(), ADDERS) => {
            node.kids().skip(1).for_each(|argument| define(node.receiver(), argument, How::Added));
        }
        _ => {}
    }
}

fn is_global(name: Node) -> bool {
    let opening = name.function().kid(1).kids().take(4);
    name.unit.language == Language::Python
        && opening
            .filter(|statement| statement.text() == "global_statement")
            .any(|statement| statement.kids().any(|listed| listed.text() == name.text()))
}

fn record(target: Node, value: Node, site: Node, how: How, declaring: bool, found: &mut Found) {
    let scope = match target.kind() {
        Kind::List | Kind::Dict if how != How::Added => {
            for (index, piece) in target.kids().enumerate() {
                let piece = if piece.is(Kind::Pair) { piece.kid(0) } else { piece };
                if how == How::Whole && target.is(Kind::List) && value.is(Kind::List) {
                    record(piece, value.kid(index), site, How::Whole, declaring, found);
                } else {
                    record(piece, value, site, How::Part, declaring, found);
                }
            }
            return;
        }
        Kind::Attr if target.kid(0).is_self() => target.class(),
        Kind::Name if !declaring => {
            let declared = target.functions().find(|f| !stored(*f, target.text()).is_empty());
            declared.unwrap_or(target.unit.root())
        }
        Kind::Name | Kind::Param | Kind::Func | Kind::Class | Kind::Import => {
            let owner = site.parent().parent();
            if owner.is(Kind::Class) { owner } else { site.function() }
        }
        _ => return,
    };
    let entry = Stored { target: target.id, value: value.id, site: site.id, how };
    found.push((scope.id, target.text().into(), entry));
}

fn link(call: Node, links: &mut Bindings) {
    fn local(named: Node<'_>) -> Option<Node<'_>> {
        named.values().into_iter().find_map(|value| match value.kind() {
            Kind::Func => Some(value),
            Kind::Class => ["__init__", "constructor"]
                .iter()
                .find_map(|name| value.members(name).first().map(|member| member.value)),
            _ => None,
        })
    }
    let (function, positional): (_, Vec<_>) = if one_of(call.name(), FORWARDERS) {
        match call.pair("target") {
            Some(target) => {
                (local(target), call.pair("args").iter().flat_map(|a| a.kids()).collect())
            }
            None => {
                let mut rest = call.args().skip_while(|argument| local(*argument).is_none());
                (rest.next().and_then(local), rest.collect())
            }
        }
    } else {
        (local(call.kid(0)), call.args().collect())
    };
    let Some(function) = function else { return };
    links.callees.insert(call.id, function.id);
    links.callers.entry(function.id).or_default().push(call.id);
    let parameters =
        function.kid(0).kids().filter(|p| !matches!(p.text(), "self" | "cls" | "this"));
    for (index, parameter) in parameters.enumerate() {
        if let Some(argument) = call.pair(parameter.text()).or(positional.get(index).copied()) {
            links.arguments.entry(parameter.id).or_default().push((call.id, argument.id));
        }
    }
}

fn stored<'a>(scope: Node<'a>, name: &str) -> &'a [Stored] {
    let names = scope.unit.bindings.scopes.get(&scope.id);
    names.and_then(|names| names.get(name)).map_or(&[], Vec::as_slice)
}

impl<'a> Node<'a> {
    fn load(self, list: &[Stored]) -> Vec<Definition<'a>> {
        if !self.unit.spend(list.len()) {
            return Vec::new();
        }
        let node = |id| self.unit.node(id);
        let load = |s: &Stored| Definition {
            target: node(s.target),
            value: node(s.value),
            site: node(s.site),
            how: s.how,
        };
        list.iter().map(load).collect()
    }

    /// The definitions of a class's field or method, looking in bases that the file has too.
    pub fn members(self, name: &str) -> Vec<Definition<'a>> {
        let mut class = self;
        for _ in 0..4 {
            let own = stored(class, name);
            if !own.is_empty() {
                return self.load(own);
            }
            let bases =
                class.kid(0).find(Kind::Name).flat_map(|b| stored(self.unit.root(), b.text()));
            match bases.map(|s| self.unit.node(s.value)).find(|base| base.is(Kind::Class)) {
                Some(base) => class = base,
                None => break,
            }
        }
        Vec::new()
    }

    /// The definitions that can reach this use of a variable or of `self.field`.
    pub fn definitions(self) -> Vec<Definition<'a>> {
        if self.is(Kind::Attr) && self.kid(0).is_self() {
            return self.class().members(self.text());
        }
        if !self.is(Kind::Name) {
            return Vec::new();
        }
        let mut scopes = self.functions().chain([self.unit.root()]);
        let Some(list) =
            scopes.find_map(|s| Some(stored(s, self.text())).filter(|l| !l.is_empty()))
        else {
            return Vec::new();
        };
        let mut all = self.load(list);
        if all.len() == 1 {
            return all;
        }
        let here = |d: &Definition| d.site.function() == self.function();
        let before = |d: &Definition| match d.site.kind() {
            Kind::Each => d.site.id < self.id && !d.value.contains(self),
            _ => d.site.id < self.id && !d.site.contains(self),
        };
        // A definition that every path passes hides the earlier ones.
        let dominant = all.iter().rev().find(|d| {
            let region = match d.site.kind() {
                Kind::Each if d.site.kid(2).exists() => d.site,
                Kind::Each => d.site.parent().parent(),
                _ if d.site.parent().parent().is(Kind::With) => d.site.parent().parent(),
                _ => d.site.parent(),
            };
            here(d) && before(d) && d.how != How::Added && region.contains(self)
        });
        let floor = dominant.map_or(0, |d| d.site.id);
        let repeat = self.ancestors().filter(|a| a.is_loop() && a.id > floor).last();
        all.retain(|d| {
            let comes_round = repeat.is_some_and(|repeat| repeat.contains(d.site));
            let comprehension = d.site.is(Kind::Each) && d.site.parent().parent().contains(self);
            if here(d) {
                d.site.id >= floor && (before(d) || comes_round) || comprehension && before(d)
            } else {
                floor == 0 || d.how == How::Added
            }
        });
        all
    }

    /// The function of this file that a call reaches.
    pub fn callee(self) -> Option<Self> {
        self.unit.bindings.callees.get(&self.id).map(|id| self.unit.node(*id))
    }

    /// The calls in this file that reach a function.
    pub fn callers(self) -> impl Iterator<Item = Self> {
        let calls = self.unit.bindings.callers.get(&self.id);
        calls.into_iter().flatten().map(move |id| self.unit.node(*id))
    }

    /// What calls in this file pass for a parameter: (call, argument).
    pub fn passed(self) -> impl Iterator<Item = (Self, Self)> {
        let passed = self.unit.bindings.arguments.get(&self.id).into_iter().flatten();
        passed.map(move |(call, argument)| (self.unit.node(*call), self.unit.node(*argument)))
    }

    /// What a function returns or yields.
    pub fn results(self) -> impl Iterator<Item = Self> {
        let gives = |n: &Node| n.is(Kind::Return) || n.is(Kind::Other) && n.text() == "yield";
        self.own().filter(gives).map(|statement| statement.kid(0))
    }
}
