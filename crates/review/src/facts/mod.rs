//! What a file does: its requests, its commands, its model calls, and the checks around them.

mod chosen;
pub(crate) mod gate;
pub(crate) mod guard;
pub(crate) mod hook;
pub(crate) mod http;
pub(crate) mod inline;
pub(crate) mod loops;
pub(crate) mod model;
pub(crate) mod process;
mod settings;
mod summary;
mod tools;

pub(crate) use summary::Summaries;

use crate::ir::{Kind, Node, Unit};
use crate::language::Language;
use crate::words::{has_word, one_of};
use crate::work::spend;
use http::Request;
use loops::Loop;
use process::Run;

/// What a call does, itself or through the functions that it reaches.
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

/// What a file's own calls do.
pub(crate) struct Sinks<'a> {
    pub unit: Unit<'a>,
    calls: Vec<Node<'a>>,
    requests: Vec<Request<'a>>,
    runs: Vec<Run<'a>>,
    agentic: bool,
    tools: tools::Tools<'a>,
    effects: Vec<(Node<'a>, u8)>,
}

impl<'a> Sinks<'a> {
    pub fn of(unit: Unit<'a>) -> Self {
        let mut calls: Vec<_> = unit.root().find(Kind::Call).collect();
        let (mut requests, mut runs) = (Vec::new(), Vec::new());
        for &call in &calls {
            let name = call.kid(0).qualified();
            requests.extend(http::request(call, &name));
            runs.extend(process::run(call, &name));
        }
        if requests.len() + runs.len() > MAX_SINKS {
            spend(usize::MAX);
            (calls, requests, runs) = (Vec::new(), Vec::new(), Vec::new());
        }
        let agentic = !unit.language.is_settings() && model::is_agentic(unit);
        let tools = tools::Tools::of(unit, &calls, agentic);
        let agentic = agentic || tools.functions.iter().any(|tool| tool.unit == unit);

        let when = |condition, effect| if condition { effect } else { 0 };
        let started = runs
            .iter()
            .map(|run| (run.call, effect::PROCESS | when(model::starts_agent(run), effect::MODEL)));
        let sent = requests.iter().map(|request| {
            let model = when(model::is_endpoint(request), effect::MODEL);
            (request.call, effect::HTTP | model | when(request.carries_command(), effect::TOOL))
        });
        let named = calls.iter().map(|call| (*call, model::effect_of(*call, agentic)));
        let mut effects: Vec<_> =
            started.chain(sent).chain(named).filter(|(_, effects)| *effects != 0).collect();
        if agentic {
            effects.extend(model::known_by_reply(unit).map(|call| (call, effect::MODEL)));
        }
        Self { unit, calls, requests, runs, agentic, tools, effects }
    }
}

/// A file as the rules see it: its own sinks, in the light of the whole program.
pub(crate) struct Facts<'a> {
    pub unit: Unit<'a>,
    pub calls: &'a [Node<'a>],
    pub requests: &'a [Request<'a>],
    pub runs: &'a [Run<'a>],
    pub loops: Vec<Loop<'a>>,
    /// The file speaks of models, agents or tools, or holds a tool.
    pub agentic: bool,
    /// The file is a page's code, whose requests the browser bounds.
    pub browser: bool,
    /// The file is a client's hook.
    pub hook: bool,
    pub summaries: &'a Summaries<'a>,
}

impl<'a> Facts<'a> {
    pub fn new(sinks: &'a Sinks<'a>, summaries: &'a Summaries<'a>) -> Self {
        let Sinks { unit, calls, requests, runs, tools, .. } = sinks;
        let mut facts = Self {
            unit: *unit,
            // A terminal program may draw with React too, but no page defines a model's tools.
            browser: tools.functions.is_empty() && is_browser(*unit),
            hook: hook::is_hook(*unit),
            agentic: summaries.is_agentic(*unit),
            calls,
            requests,
            runs,
            loops: Vec::new(),
            summaries,
        };
        facts.loops = unit.root().all().filter_map(|node| Loop::of(node, &facts)).collect();
        facts
    }

    pub fn effect(&self, node: Node) -> u8 {
        self.summaries.effect(node)
    }

    /// The first call within `region` that has one of the effects.
    pub fn doing(&self, region: Node<'a>, effects: u8) -> Option<Node<'a>> {
        region.own().find(|node| node.is(Kind::Call) && self.effect(*node) & effects != 0)
    }

    pub fn is_shell(&self) -> bool {
        self.unit.language == Language::Shell
    }

    pub fn in_tool(&self, node: Node) -> bool {
        node.functions().any(|function| self.summaries.is_tool(function))
    }
}

fn is_browser(unit: Unit) -> bool {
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
