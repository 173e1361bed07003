//! What a file does: its requests, its commands, its model calls, and the checks around them.

mod chosen;
pub(crate) mod gate;
pub(crate) mod guard;
pub(crate) mod http;
pub(crate) mod inline;
pub(crate) mod loops;
pub(crate) mod model;
pub(crate) mod process;
mod tools;

use std::collections::{HashMap, HashSet};

use crate::ir::{Kind, Node, Unit};
use crate::language::Language;
use crate::words::{has_word, one_of};
use http::Request;
use loops::Loop;
use process::Run;

/// What a call does, itself or through helpers of the same file.
pub(crate) mod effect {
    pub const MODEL: u8 = 1;
    pub const TOOL: u8 = 2;
    pub const HTTP: u8 = 4;
    pub const PROCESS: u8 = 8;
    /// Waits for a person, a queue or a stream.
    pub const INPUT: u8 = 16;
}

/// Rules compare requests and commands with each other, so a file with more is past the work limit.
const MAX_SINKS: usize = 1000;

pub(crate) struct Facts<'a> {
    pub unit: &'a Unit,
    pub calls: Vec<Node<'a>>,
    pub requests: Vec<Request<'a>>,
    pub runs: Vec<Run<'a>>,
    pub loops: Vec<Loop<'a>>,
    /// The file speaks of models, agents or tools.
    pub agentic: bool,
    /// The file is a page's code, whose requests the browser bounds.
    pub browser: bool,
    /// Functions that a model calls, with arguments of its choice.
    tools: HashSet<u32>,
    effects: HashMap<u32, u8>,
}

impl<'a> Facts<'a> {
    pub fn of(unit: &'a Unit) -> Self {
        let mut calls: Vec<_> = unit.root().find(Kind::Call).collect();
        let (mut requests, mut runs) = (Vec::new(), Vec::new());
        for &call in &calls {
            let name = call.kid(0).qualified();
            requests.extend(http::request(call, &name));
            runs.extend(process::run(call, &name));
        }
        if requests.len() + runs.len() > MAX_SINKS {
            unit.spend(usize::MAX);
            (calls, requests, runs) = (Vec::new(), Vec::new(), Vec::new());
        }
        let agentic = model::is_agentic(unit);
        let tools = tools::tools(unit, &calls, agentic);
        let mut facts = Self {
            unit,
            // A terminal program may draw with React too, but no page defines a model's tools.
            browser: tools.is_empty() && is_browser(unit),
            agentic: agentic || !tools.is_empty(),
            tools,
            calls,
            requests,
            runs,
            loops: Vec::new(),
            effects: HashMap::new(),
        };
        facts.spread_effects();
        facts.loops = unit.root().all().filter_map(|node| Loop::of(node, &facts)).collect();
        facts
    }

    fn spread_effects(&mut self) {
        let mut pending: Vec<_> = Vec::new();
        for run in &self.runs {
            let model = if model::starts_agent(run) { effect::MODEL } else { 0 };
            pending.push((run.call, effect::PROCESS | model));
        }
        for request in &self.requests {
            let model = if model::is_endpoint(request) { effect::MODEL } else { 0 };
            let tool = if request.carries_command() { effect::TOOL } else { 0 };
            pending.push((request.call, effect::HTTP | model | tool));
        }
        pending
            .extend(self.calls.iter().map(|call| (*call, model::effect_of(*call, self.agentic))));
        if self.agentic {
            pending.extend(model::known_by_reply(self.unit).map(|call| (call, effect::MODEL)));
        }
        while let Some((node, effects)) = pending.pop() {
            if effects == 0 || self.effect(node) & effects == effects {
                continue;
            }
            *self.effects.entry(node.id).or_default() |= effects;
            if node.is(Kind::Func) {
                // A helper that may ask a person does not make its caller wait for one.
                let passed = if effects == effect::INPUT && node.kid(1).kids().count() > 6 {
                    0
                } else {
                    effects
                };
                pending.extend(node.callers().map(|call| (call, passed)));
                pending.extend(node.parent().is(Kind::Call).then(|| (node.parent(), passed)));
            } else {
                pending.push((node.function(), effects));
            }
        }
    }

    pub fn effect(&self, node: Node) -> u8 {
        self.effects.get(&node.id).copied().unwrap_or(0)
    }

    /// The first call within `region` that has one of the effects.
    pub fn doing(&self, region: Node<'a>, effects: u8) -> Option<Node<'a>> {
        region.own().find(|node| node.is(Kind::Call) && self.effect(*node) & effects != 0)
    }

    pub fn is_shell(&self) -> bool {
        self.unit.language == Language::Shell
    }

    pub fn in_tool(&self, node: Node) -> bool {
        node.functions().any(|function| self.tools.contains(&function.id))
    }
}

fn is_browser(unit: &Unit) -> bool {
    let page = |node: Node| match node.kind() {
        Kind::Other => node.text().starts_with("jsx_"),
        Kind::Attr => {
            node.kid(0).is(Kind::Name) && one_of(node.kid(0).text(), "localStorage sessionStorage")
                || one_of(node.text(), "getElementById addEventListener")
                    && one_of(node.kid(0).text(), "document window")
        }
        Kind::Import => {
            one_of(node.kid(0).text().split('.').next().unwrap_or(""), "react vue svelte")
        }
        _ => false,
    };
    let folders = unit.path.rsplit_once('/').map_or("", |(folders, _)| folders);
    unit.language.is_script()
        && (has_word(folders, "frontend webview webui gui static") || unit.root().all().any(page))
}
