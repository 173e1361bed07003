//! What each function of the program does, itself or through the functions that it calls.

use std::collections::{HashMap, HashSet};

use super::guard::is_asked_first;
use super::{Sinks, effect};
use crate::ir::{Kind, Node, Unit};
use crate::language::Language;
use crate::link::shared_folders;
use crate::words::{has_word, words};
use crate::work::each;

/// Through how many calls between files each effect is passed. From far enough away every function
/// makes some request, and that is no longer what it is for.
const REACH: [(u8, usize); 5] = [
    (effect::MODEL, 3),
    (effect::TOOL, 2),
    (effect::HTTP, 1),
    (effect::PROCESS, 1),
    (effect::INPUT, 1),
];

#[derive(Default)]
pub(crate) struct Summaries<'a> {
    effects: HashMap<u32, u8>,
    /// The calls that are known by their own shape to ask a model.
    asks: HashSet<u32>,
    /// Functions that a model calls, with arguments of its choice.
    tools: HashSet<u32>,
    /// By the file's root.
    agentic: HashSet<u32>,
    /// The calls that run a model's choice of tool, and whether a person is asked first.
    dispatches: Vec<(Node<'a>, bool)>,
}

impl<'a> Summaries<'a> {
    pub fn of(files: impl Iterator<Item = &'a Sinks<'a>> + Clone) -> Self {
        let mut summaries = Self::default();
        let seeds: Vec<_> = files.clone().flat_map(|file| &file.effects).collect();
        let having = |bit| {
            seeds.iter().filter(move |(_, effects)| effects & bit != 0).map(|(call, _)| *call)
        };
        summaries.asks = having(effect::MODEL).map(|call| call.id).collect();
        for (bit, reach) in REACH {
            let mut reached = having(bit).collect();
            for _ in 0..=reach {
                reached = summaries.spread(bit, reached);
            }
        }

        let registered = files.clone().flat_map(|file| file.tools.functions.iter().copied());
        for tool in registered.chain(advertised(files.clone())) {
            summaries.tools.insert(tool.id);
            summaries.agentic.insert(tool.unit.root().id);
        }
        summaries
            .agentic
            .extend(files.clone().filter(|file| file.agentic).map(|file| file.unit.root().id));
        let dispatches: Vec<_> =
            files.flat_map(|file| file.tools.dispatches.iter().copied()).collect();
        summaries.dispatches = each(&dispatches, |call| (*call, is_asked_first(*call)));
        summaries
    }

    /// Passes an effect from calls to their functions and on to the callers in the same file.
    /// Returns the callers in other files.
    fn spread(&mut self, bit: u8, mut pending: Vec<Node<'a>>) -> Vec<Node<'a>> {
        let mut elsewhere = Vec::new();
        while let Some(node) = pending.pop() {
            let effects = self.effects.entry(node.id).or_default();
            if std::mem::replace(effects, *effects | bit) & bit != 0 {
                continue;
            }
            if !node.is(Kind::Func) {
                pending.push(node.function());
            // A helper that may ask a person does not make its caller wait for one.
            } else if bit != effect::INPUT || node.kid(1).kids().count() <= 6 {
                // Nor does an agent of its own, in another file, that may stop to ask.
                let travels =
                    bit != effect::INPUT || self.effect(node) & (effect::MODEL | effect::TOOL) == 0;
                // What one tool of many does is not what the call of any tool does.
                for call in node.callers().filter(|call| {
                    bit == effect::MODEL && !self.is_table(*call) || call.callees().count() == 1
                }) {
                    if call.unit == node.unit {
                        pending.push(call)
                    } else if travels {
                        elsewhere.push(call)
                    }
                }
                pending.extend(Some(node.parent()).filter(|given_to| given_to.is(Kind::Call)));
            }
        }
        elsewhere
    }

    fn is_table(&self, call: Node) -> bool {
        call.callees().any(|function| function.text() != call.name())
    }

    pub fn effect(&self, node: Node) -> u8 {
        self.effects.get(&node.id).copied().unwrap_or(0)
    }

    /// Whether a call's result is a model's reply, with no need to look inside its function.
    pub fn gives_reply(&self, call: Node) -> bool {
        let opaque = call.callee().is_none() || call.unit.language == Language::Shell;
        opaque && self.effect(call) & effect::MODEL != 0
            || self.asks.contains(&call.id) && call.helper().is_none()
    }

    pub fn has_model(&self) -> bool {
        !self.asks.is_empty()
    }

    /// Whether a call has its effects only through functions in other files.
    pub fn is_indirect(&self, call: Node) -> bool {
        call.callee().is_some_and(|function| function.unit != call.unit)
            && !self.asks.contains(&call.id)
    }

    pub fn is_tool(&self, function: Node) -> bool {
        self.tools.contains(&function.id)
    }

    pub fn is_agentic(&self, unit: Unit) -> bool {
        self.agentic.contains(&unit.root().id)
    }

    /// Whether a value is a tool's, and the nearest code that runs tools asks a person first.
    pub fn is_dispatched_with_consent(&self, source: Node) -> bool {
        let nearness = |call: &Node| shared_folders(&call.unit.path, &source.unit.path);
        let others =
            || self.dispatches.iter().filter(|(call, _)| !source.outer_function().contains(*call));
        // A file that runs tools and asks a model is a whole agent, and its neighbours are others.
        let own = others().any(|(call, _)| call.unit == source.unit);
        let kin = |call: &Node| {
            if own {
                call.unit == source.unit
            } else {
                call.unit.language.is_script() == source.unit.language.is_script()
            }
        };
        let asking = others()
            .filter(|(call, asks)| *asks && kin(call))
            .map(|(call, _)| nearness(call))
            .max();
        let nearest = others().filter(|(call, _)| kin(call)).map(|(call, _)| nearness(call)).max();
        source.functions().any(|function| self.is_tool(function))
            && (own || !has_word(&source.unit.path, "example* demo* sample*") || asking > Some(1))
            && asking.zip(nearest).is_some_and(|(asking, nearest)| asking + 1 >= nearest)
    }
}

/// The functions that have the name of a tool whose schema is in another file.
fn advertised<'a>(files: impl Iterator<Item = &'a Sinks<'a>> + Clone) -> Vec<Node<'a>> {
    let names = files
        .clone()
        .flat_map(|file| &file.tools.advertised)
        .filter(|name| words(name).count() > 1);
    let mut namesakes: HashMap<_, Vec<_>> = names.map(|name| (*name, Vec::new())).collect();
    let files: Vec<_> = files.filter(|_| !namesakes.is_empty()).collect();
    let named = |function: &Node| namesakes.contains_key(function.text());
    for function in
        each(&files, |file| file.unit.root().find(Kind::Func).filter(named).collect::<Vec<_>>())
            .concat()
    {
        namesakes.entry(function.text()).or_default().push(function);
    }
    namesakes.into_values().filter(|functions| functions.len() <= 2).flatten().collect()
}
