//! Which functions a call may reach, and what it passes for their parameters.

use std::collections::HashMap;

use crate::ir::{BindingKind, Kind, Node, Program, Unit};
use crate::language::Language;
use crate::words::{one_of, starts_in, words};

/// These call the function that they are given, with the arguments after it.
const FORWARDERS: &str = "to_thread run_in_executor submit partial run_sync Thread Process";
const MAX_CALLEES: usize = 64;
/// A method of an unknown object is taken for the tree's own, if so few classes have the name.
const MAX_NAMESAKES: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Round {
    Direct,
    Remaining,
}

pub(super) struct Edge {
    pub call: u32,
    pub function: u32,
    /// (parameter, argument)
    pub arguments: Vec<(u32, u32)>,
}

/// The program's methods, by name.
pub(super) struct Methods(HashMap<String, Vec<u32>>);

impl Methods {
    pub fn of(program: &Program) -> Self {
        let found = crate::work::each(&program.units(), |unit| {
            let members = unit.root().find(Kind::Class).flat_map(|class| class.kid(1).kids());
            let functions = members.map(|m| if m.is(Kind::Assign) { m.kid(1) } else { m });
            functions
                .filter(|f| f.is(Kind::Func))
                .map(|f| (f.text().to_owned(), f.id))
                .collect::<Vec<_>>()
        });
        let mut methods: HashMap<_, Vec<_>> = HashMap::new();
        found
            .into_iter()
            .flatten()
            .for_each(|(name, id)| methods.entry(name).or_default().push(id));
        Self(methods)
    }

    /// The methods that a call on an unknown object may mean, by a name of several words.
    fn namesakes<'a>(&self, call: Node<'a>) -> Vec<Node<'a>> {
        let listed = self.0.get(call.name()).filter(|all| all.len() <= MAX_NAMESAKES);
        let library = |value: &Node| {
            value.is(Kind::Import)
                || value.is(Kind::Call)
                    && value.kid(0).values().iter().any(|made| made.is(Kind::Import))
        };
        let plain =
            words(call.name()).count() < 2 || starts_in(call.name(), "to is has set add on");
        if listed.is_none()
            || plain
            || call.receiver().is_self()
            || call.receiver().values().iter().any(library)
        {
            return Vec::new();
        }
        let methods = listed.into_iter().flatten().map(|id| call.unit.program.node(*id));
        // A method that calls one of its own name on another object delegates.
        let fits = |method: &Node| {
            method.unit.language.is_script() == call.unit.language.is_script()
                && !method.contains(call)
        };
        let mut methods: Vec<_> = methods.filter(fits).collect();
        if methods.iter().any(|method| method.unit == call.unit) {
            methods.retain(|method| method.unit == call.unit);
        }
        methods
    }
}

pub(super) fn edges(unit: Unit, methods: &Methods, round: Round) -> Vec<Edge> {
    let mut edges = Vec::new();
    for call in unit.root().find(Kind::Call) {
        let method = call.receiver().exists() && methods.0.contains_key(call.name());
        if round == Round::Remaining
            && (call.callee().is_some() || !method && !is_variable(call.kid(0)))
        {
            continue;
        }
        let (mut functions, positional) = target(call);
        if functions.is_empty() && method && round == Round::Remaining {
            functions = methods.namesakes(call);
        }
        // An abstract method says nothing of what the call does.
        functions.sort_by_key(|function| is_abstract(*function));
        edges.extend(
            functions
                .into_iter()
                .take(MAX_CALLEES)
                .map(|function| edge(call, function, &positional)),
        );
    }
    edges
}

/// Whether the callee is a variable, a field or an entry, to which a caller may give a function.
fn is_variable(callee: Node) -> bool {
    callee.is(Kind::Index)
        || callee
            .definitions()
            .iter()
            .any(|d| !matches!(d.value.kind(), Kind::Import | Kind::Class))
}

fn is_abstract(function: Node) -> bool {
    let mut body = function.kid(1).kids().filter(|statement| !statement.is(Kind::Str));
    body.all(|statement| matches!(statement.kind(), Kind::Throw | Kind::Other))
}

/// (the functions, the positional arguments that they get)
fn target(call: Node<'_>) -> (Vec<Node<'_>>, Vec<Node<'_>>) {
    if !one_of(call.name(), FORWARDERS) {
        return (functions(call.kid(0)), call.args().collect());
    }
    match call.pair("target") {
        Some(target) => {
            (functions(target), call.pair("args").iter().flat_map(|a| a.kids()).collect())
        }
        None => {
            let mut rest = call.args().skip_while(|argument| functions(*argument).is_empty());
            (rest.next().map(functions).unwrap_or_default(), rest.collect())
        }
    }
}

fn functions(named: Node<'_>) -> Vec<Node<'_>> {
    let owner = if named.is(Kind::Attr) { named.kid(0) } else { named.nil() };
    let mut values = if owner.name() == "super" {
        let inherited =
            named.class().bases().into_iter().flat_map(|base| base.declared(named.text()));
        inherited.take(1).map(|d| d.value).collect()
    } else if named.text() == "super" && named.unit.language != Language::Python {
        named.class().bases().into_iter().take(1).collect()
    } else {
        named.values()
    };
    if let Some(module) =
        values.first().filter(|v| !v.is(Kind::Attr)).and_then(|value| value.module())
    {
        values = module.exported("default").iter().flat_map(|d| d.value.values()).collect();
    }
    let entries: Vec<_> = values.iter().flat_map(|value| looked_up(*value)).collect();
    values.extend(entries);
    // An object that was not made here may be of any subclass.
    let unknown =
        owner.values().into_iter().filter(|v| !matches!(v.kind(), Kind::Call | Kind::Class));
    let classes = unknown.chain(owner.is_self().then_some(owner)).filter_map(Node::instance_of);
    let overrides =
        classes.flat_map(Node::subclasses).flat_map(|class| class.declared(named.text()));
    values.extend(overrides.map(|d| d.value));

    let mut found = Vec::new();
    for value in values {
        let constructor =
            || ["__init__", "constructor"].iter().find_map(|name| value.members(name).pop());
        let function =
            if value.is(Kind::Class) { constructor().map_or(value, |d| d.value) } else { value };
        if function.is(Kind::Func) && !found.contains(&function) {
            found.push(function);
        }
    }
    found
}

/// For `table[name]` or `table.get(name)`, all that the table holds.
fn looked_up(value: Node<'_>) -> Vec<Node<'_>> {
    let table = match value.kind() {
        Kind::Index if value.name().is_empty() => value.kid(0),
        Kind::Call if value.label() == "get" => value.receiver(),
        _ => return Vec::new(),
    };
    let written = table.values().into_iter().filter(|v| v.is(Kind::Dict)).flat_map(Node::kids);
    let added =
        table.definitions().into_iter().filter(|d| d.how == BindingKind::Added).map(|d| d.value);
    let entries =
        written.map(|entry| if entry.is(Kind::Pair) { entry.kid(0) } else { entry }).chain(added);
    entries.take(MAX_CALLEES).flat_map(Node::values).collect()
}

fn edge(call: Node, function: Node, positional: &[Node]) -> Edge {
    let parameters =
        function.kid(0).kids().filter(|p| !matches!(p.text(), "self" | "cls" | "this"));
    let spread = call.kids().find(|argument| argument.is(Kind::Spread) && argument.text() == "**");
    let filled = parameters.enumerate().filter_map(|(index, parameter)| {
        let argument = call.pair(parameter.text()).or(positional.get(index).copied()).or(spread)?;
        Some((parameter.id, argument.id))
    });
    Edge { call: call.id, function: function.id, arguments: filled.collect() }
}
