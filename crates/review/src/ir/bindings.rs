//! Where each variable and field is given a value.

use crate::ir::{File, Kind, Node};
use crate::language::Language;
use crate::words::one_of;
use crate::work::spend;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BindingKind {
    /// The name is the value.
    Whole,
    /// The name is a piece of the value: destructured, or one element of it.
    Part,
    /// The value was put into what the name already held.
    Added,
}

#[derive(Clone, Copy)]
pub(super) struct Stored {
    /// The function or class.
    scope: u32,
    target: u32,
    value: u32,
    site: u32,
    how: BindingKind,
}

#[derive(Clone, Copy)]
pub(crate) struct Definition<'a> {
    pub target: Node<'a>,
    pub value: Node<'a>,
    /// The statement that defines.
    pub site: Node<'a>,
    pub how: BindingKind,
}

const ADDERS: &str = "append extend insert add update push unshift set setdefault put appendleft";

pub(super) fn bind(file: &mut File) {
    // Declarations come first, so that a plain assignment can find the scope that it writes to.
    for declaring in [true, false] {
        let mut found = file.bindings.clone();
        file.unlinked().root().all().skip(1).for_each(|node| collect(node, declaring, &mut found));
        found.sort_by_key(|stored| (key(file, stored), stored.site));
        found.shrink_to_fit();
        file.bindings = found;
    }
}

fn key<'a>(file: &'a File, stored: &Stored) -> (u32, &'a str) {
    (stored.scope, file.unlinked().local(stored.target).text())
}

type Found = Vec<Stored>;

fn collect(node: Node, declaring: bool, found: &mut Found) {
    let mut define = |target, value, how| record(target, value, node, how, declaring, found);
    match node.kind() {
        Kind::Func if matches!(node.parent().kind(), Kind::Assign | Kind::Pair | Kind::Dict) => {}
        Kind::Func | Kind::Class | Kind::Import if declaring => {
            define(node, node, BindingKind::Whole)
        }
        Kind::Param if declaring && node.text().is_empty() => {
            define(node.kid(2), node, BindingKind::Whole)
        }
        Kind::Param if declaring => define(node, node, BindingKind::Whole),
        Kind::Each if declaring => define(node.kid(0), node.kid(1), BindingKind::Part),
        Kind::Assign => {
            let target = node.kid(0);
            let variable = !matches!(target.kind(), Kind::Attr | Kind::Index);
            if declaring != (node.text() == "let" && variable && !is_global(target)) {
                return;
            }
            let plain = matches!(node.text(), "let" | "=");
            if variable || target.is(Kind::Attr) && target.kid(0).is_self() {
                define(
                    target,
                    node.kid(1),
                    if plain { BindingKind::Whole } else { BindingKind::Added },
                );
            } else {
                define(target.kid(0), node.kid(1), BindingKind::Added);
            }
        }
        Kind::Call if !declaring && node.receiver().exists() && one_of(node.name(), ADDERS) => {
            node.kids()
                .skip(1)
                .for_each(|argument| define(node.receiver(), argument, BindingKind::Added));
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

fn record(
    target: Node,
    value: Node,
    site: Node,
    how: BindingKind,
    declaring: bool,
    found: &mut Found,
) {
    let scope = match target.kind() {
        Kind::List | Kind::Dict if how != BindingKind::Added => {
            for (index, piece) in target.kids().enumerate() {
                let piece = if piece.is(Kind::Pair) { piece.kid(0) } else { piece };
                if how == BindingKind::Whole && target.is(Kind::List) && value.is(Kind::List) {
                    record(piece, value.kid(index), site, BindingKind::Whole, declaring, found);
                } else {
                    record(piece, value, site, BindingKind::Part, declaring, found);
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
    found.push(Stored { scope: scope.id, target: target.id, value: value.id, site: site.id, how });
}

fn stored<'a>(scope: Node<'a>, name: &str) -> &'a [Stored] {
    let (file, id) = (scope.unit.file, scope.id - scope.unit.first);
    let text = |stored: &Stored| scope.unit.local(stored.target).text();
    let start = file.bindings.partition_point(|s| s.scope < id || s.scope == id && text(s) < name);
    let rest = file.bindings.get(start..).unwrap_or_default();
    let count = rest.iter().take_while(|s| s.scope == id && text(s) == name).count();
    rest.get(..count).unwrap_or_default()
}

impl<'a> Node<'a> {
    fn load(self, list: &[Stored]) -> Vec<Definition<'a>> {
        if !spend(list.len()) {
            return Vec::new();
        }
        let node = |id| self.unit.local(id);
        let load = |s: &Stored| Definition {
            target: node(s.target),
            value: node(s.value),
            site: node(s.site),
            how: s.how,
        };
        list.iter().map(load).collect()
    }

    /// What this class, function or file itself defines under a name.
    pub fn declared(self, name: &str) -> Vec<Definition<'a>> {
        self.load(stored(self, name))
    }

    /// The definitions of a class's field or method: its own, or else its nearest base's.
    pub fn members(self, name: &str) -> Vec<Definition<'a>> {
        let own = self.declared(name);
        if !own.is_empty() {
            return own;
        }
        let mut inherited = self.bases().into_iter().map(|base| base.declared(name));
        inherited.find(|found| !found.is_empty()).unwrap_or_default()
    }

    /// The definitions that can reach this use of a variable, of `self.field` or of a module's
    /// member. An import from the tree gives way to what it imports.
    pub fn definitions(self) -> Vec<Definition<'a>> {
        match self.kind() {
            Kind::Attr if self.kid(0).is_self() => self.class().members(self.text()),
            Kind::Attr => self.kid(0).module().map_or_else(Vec::new, |m| m.exported(self.text())),
            Kind::Name => match self.reaching() {
                none if none.is_empty() => self.unit.root().starred(self.text()),
                own => Self::through_imports(own),
            },
            _ => Vec::new(),
        }
    }

    fn reaching(self) -> Vec<Definition<'a>> {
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
            here(d) && before(d) && d.how != BindingKind::Added && region.contains(self)
        });
        let floor = dominant.map_or(0, |d| d.site.id);
        let repeat = self.ancestors().filter(|a| a.is_loop() && a.id > floor).last();
        all.retain(|d| {
            let comes_round = repeat.is_some_and(|repeat| repeat.contains(d.site));
            let comprehension = d.site.is(Kind::Each) && d.site.parent().parent().contains(self);
            if here(d) {
                d.site.id >= floor && (before(d) || comes_round) || comprehension && before(d)
            } else {
                floor == 0 || d.how == BindingKind::Added
            }
        });
        all
    }

    /// What a function returns or yields.
    pub fn results(self) -> impl Iterator<Item = Self> {
        let gives = |n: &Node| n.is(Kind::Return) || n.is(Kind::Other) && n.text() == "yield";
        self.own().filter(gives).map(|statement| statement.kid(0))
    }
}
