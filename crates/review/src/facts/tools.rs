//! The functions that a model calls, with arguments of its choice.

use crate::ir::{Kind, Node, Unit};
use crate::words::{ends_in, has_word, spelled, starts_in};

const ENTRIES: &str = "run arun execute aexecute exec forward call acall invoke ainvoke handle handler func runasync runimpl use";
pub(super) const TOOL_CLASSES: &str =
    "tool tools toolkit toolset action skill ability plugin invocation";

/// What one file says of the program's tools.
pub(super) struct Tools<'a> {
    /// The functions that it defines or registers as tools.
    pub functions: Vec<Node<'a>>,
    /// The names in the schemas that it shows to a model.
    pub advertised: Vec<&'a str>,
    /// The calls by which it runs whichever tool a model asked for.
    pub dispatches: Vec<Node<'a>>,
}

impl<'a> Tools<'a> {
    pub fn of(unit: Unit<'a>, calls: &[Node<'a>], agentic: bool) -> Self {
        let (functions, advertised) = tools(unit, calls, agentic);
        let dispatches =
            calls.iter().copied().filter(|call| agentic && is_dispatch(*call)).collect();
        Self { functions, advertised, dispatches }
    }
}

fn is_dispatch(call: Node) -> bool {
    let (name, owner) = (call.name(), call.receiver().name());
    spelled(name, ENTRIES) && ends_in(owner, "tool invocation")
        || starts_in(name, "execute exec run call dispatch invoke") && has_word(name, "tool tools")
        || call.kid(0).is(Kind::Index) && call.kid(0).kid(0).mentions("tool* handlers functions")
}

fn tools<'a>(unit: Unit<'a>, calls: &[Node<'a>], agentic: bool) -> (Vec<Node<'a>>, Vec<&'a str>) {
    let mut found = Vec::new();
    let mut add = |node: Node<'a>| found.extend(node.values().iter().filter(|v| v.is(Kind::Func)));
    for call in calls.iter().filter(|_| agentic || unit.source.contains("tool")) {
        let registers = ends_in(call.name(), "tool function")
            && has_word(call.name(), "tool register from")
            && (call.callee().is_none()
                || !starts_in(call.name(), "execute exec run call invoke handle"))
            || starts_in(call.name(), "register add")
                && ends_in(call.receiver().name(), "tools toolkit registry")
                && call.kid(0).mentions("tool*")
            || call.name() == "setRequestHandler" && call.arg(0).mentions("tool");
        if registers {
            call.kids().skip(1).for_each(|a| add(if a.is(Kind::Pair) { a.kid(0) } else { a }));
        }
    }
    let dispatches = agentic
        && ["tool_use", "tool_call", ".input"].iter().any(|mark| unit.source.contains(mark));
    let mut advertised = Vec::new();
    for node in unit.root().all().filter(|_| agentic) {
        let holder = if node.is(Kind::Assign) { node.kid(0) } else { node };
        if matches!(node.kind(), Kind::Assign | Kind::Pair)
            && (has_word(holder.name(), "tools tool functions actions")
                || node.is(Kind::Assign)
                    && dispatches
                    && has_word(holder.name(), "handlers dispatch*"))
        {
            let held = node.kid(usize::from(node.is(Kind::Assign)));
            if matches!(held.kind(), Kind::List | Kind::Dict) {
                held.kids()
                    .for_each(|entry| add(if entry.is(Kind::Pair) { entry.kid(0) } else { entry }));
            }
        } else if node.is(Kind::Dict) && is_described(node) {
            advertised.extend(node.pair("name").filter(|_| is_schema(node)).map(Node::text));
            let entries =
                node.kids().filter(|entry| spelled(entry.text(), "callable function func fn"));
            entries.for_each(|entry| add(entry.kid(0)));
        }
    }
    let listed =
        |function: &Node| advertised.contains(&function.text()) || is_tool(*function, agentic);
    found.extend(unit.root().find(Kind::Func).skip(1).filter(listed));
    (found, advertised)
}

fn is_schema(object: Node) -> bool {
    object.kids().any(|entry| spelled(entry.text(), "parameters inputschema schema argsschema"))
        && is_described(object)
}

fn is_described(object: Node) -> bool {
    object.kids().any(|entry| !entry.is(Kind::Str) && ends_in(entry.text(), "description help"))
}

fn is_tool(function: Node, agentic: bool) -> bool {
    let (name, owner) = (function.text(), function.parent().parent());
    let marks = |decorator: Node| {
        let name = decorator.name();
        has_word(name, "tool toolwrapper")
            || has_word(name, "register")
                && decorator.callee().is_some_and(|f| f.mentions("tool tools"))
            || agentic
                && (spelled(
                    name,
                    "kernelfunction aifunction registerforllm registerforexecution ability action",
                ) || name == "command" && decorator.kid(0).is(Kind::Name))
    };
    let public = !name.starts_with('_') && name != "constructor" && !name.is_empty();
    let entry = || spelled(name, ENTRIES);
    let in_folder = || {
        agentic
            && function.callers().all(|call| call.unit != function.unit)
            && function
                .unit
                .path
                .rsplit('/')
                .take(3)
                .any(|part| has_word(part, "tools toolkits skills actions abilities"))
    };
    if function.kid(2).kids().any(marks) {
        return true;
    }
    if owner.is(Kind::Class) {
        let is = |list| {
            ends_in(owner.text(), list) || owner.kid(0).all().any(|base| ends_in(base.name(), list))
        };
        let marked = owner.kid(2).kids().any(marks);
        return entry()
            && (marked || agentic && (is(TOOL_CLASSES) || has_word(owner.text(), "tool")))
            || public
                && agentic
                && is("tools toolkit toolset spec")
                && !starts_in(name, "init* setup");
    }
    let object = if function.parent().is(Kind::Pair) { owner } else { function.parent() };
    if object.is(Kind::Dict) {
        let holder = object.parent();
        let stored = matches!(holder.kind(), Kind::Assign | Kind::Call)
            && ends_in(holder.kid(0).name(), "tool");
        return entry() && (is_schema(object) || stored);
    }
    let acts = || {
        starts_in(name, "run exec* fetch browse scrape visit bash shell download crawl read web")
    };
    public
        && function.function().is_root()
        && (ends_in(name, "tool")
            && !starts_in(name, "create make get build register load is install add")
            || name != "run" && in_folder() && (acts() || ends_in(name, "impl")))
}
