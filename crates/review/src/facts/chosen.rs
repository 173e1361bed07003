//! Values that a model chose, and the paths by which they reach a request or a command.

use super::guard::is_arithmetic;
use super::http::{Request, host_parts};
use super::process::{Run, names_interpreter, written_to};
use super::tools::TOOL_CLASSES;
use super::{Facts, effect};
use crate::flow::Step;
use crate::ir::{Kind, Node};
use crate::words::{ends_in, has_word, one_of, spelled, starts_in};

const CHOSEN: &str = "toolcall toolcalls toolinput toolargs toolarguments toolparams tooluse functioncall functionargs \
    actioninput llmresponse llmoutput llmreply modelresponse modeloutput modelreply modeltext modelmessage llmtext assistanttext airesponse \
    assistantmessage assistantreply generatedcode codeblock codeblocks";

impl<'a> Facts<'a> {
    /// Whether this very node is something that a model wrote.
    pub fn is_model_value(&self, node: Node<'a>) -> bool {
        match node.kind() {
            Kind::Call
                if self.effect(node) & effect::MODEL != 0
                    && (node.callee().is_none() || self.is_shell()) =>
            {
                true
            }
            Kind::Param if self.tools.contains(&node.function().id) => !spelled(
                node.text(),
                "self cls ctx context config runmanager callbacks signal extras task agent cwd",
            ),
            Kind::Attr if node.kid(0).is_self() && one_of(node.text(), "params args") => {
                has_word(node.class().text(), TOOL_CLASSES)
            }
            Kind::Attr | Kind::Index
                if node.name() == "arguments" && one_of(node.kid(0).name(), "function params") =>
            {
                true
            }
            Kind::Attr | Kind::Index
                if node.name() == "choices" && node.parent().is(Kind::Index) =>
            {
                self.agentic
            }
            Kind::Attr if node.kid(0).name() == "action" => {
                self.agentic && one_of(node.text(), "command code url")
            }
            Kind::Attr | Kind::Index | Kind::Call if self.agentic && is_tool_argument(node) => true,
            Kind::Name | Kind::Param | Kind::Attr | Kind::Index => spelled(node.name(), CHOSEN),
            _ => false,
        }
    }

    /// The path from a model's words to the host that a request goes to.
    pub fn model_url(&self, request: &Request<'a>) -> Option<Vec<Node<'a>>> {
        let configured = |node: Node| {
            has_word(
                node.label(),
                "base api endpoint server webhook proxy instance sandbox gateway backend headers",
            )
        };
        let mut offered = None;
        let named = request.url.trace(|node| {
            if configured(node) && !node.is(Kind::Call)
                || self.effect(node) & (effect::HTTP | effect::MODEL) == effect::HTTP
            {
                return Step::Stop;
            }
            // A generated picture is at an address that the provider chose.
            let generated = node.is(Kind::Call)
                && self.effect(node) & effect::MODEL != 0
                && request.url.mentions("image img video audio");
            let looked_up = node.is(Kind::Call)
                && node.callee().is_none()
                && ends_in(node.name(), "info metadata");
            if generated || looked_up || is_number(node) {
                return Step::Stop;
            }
            if self.is_model_value(node) {
                // A search's results are not addresses that the model named.
                return if ends_in(node.name(), "query queries prompt keyword keywords kwargs") {
                    Step::Stop
                } else {
                    Step::Found
                };
            }
            if self.offers_page(node) {
                offered = offered.or(Some(node));
            }
            host_parts(node).map_or(Step::Follow, Step::Only)
        });
        named.or_else(|| offered.map(|parameter| vec![parameter, request.url]))
    }

    /// A page reader in agent code is handed whatever address the model came up with.
    fn offers_page(&self, value: Node) -> bool {
        let handed = match value.kind() {
            Kind::Param => value.class().exists() || !value.is_given_literals(),
            Kind::Attr | Kind::Index | Kind::Call => {
                let bag = if value.is(Kind::Call) { value.receiver() } else { value.kid(0) };
                one_of(bag.name(), "params args kwargs")
            }
            _ => false,
        };
        let (function, class) = (value.function().text(), value.class().text());
        let reads = |name| {
            has_word(name, "scrape* scraping browse browser crawl* webpage website visit")
                || has_word(name, "fetch fetcher read reader extract")
                    && has_word(name, "url page web doc docs")
        };
        let loads = starts_in(function, "get fetch load read open extract")
            && ends_in(function, "page html content text markdown article pdf");
        let names = "url link urls weburl websiteurl pageurl urlorpath pathorurl";
        let offered = || value.function().callers().next().is_none() && !function.starts_with('_');
        let among_tools = || has_word(&self.unit.path, "tool tools skills");
        // A file that says nothing of models still shows its purpose by making text of any page.
        let for_reading = || {
            let parsers = [
                "BeautifulSoup",
                "html2text",
                "markdownify",
                "cheerio",
                "urndown",
                "eadability",
                "text/html",
            ];
            among_tools() || parsers.iter().any(|parser| self.unit.says(parser))
        };
        // A search tool's own reader is given what the search found.
        let searches = function.starts_with('_') && has_word(class, "search");
        handed
            && !searches
            && spelled(value.label(), names)
            && if reads(function) || reads(class) || loads && (offered() || among_tools()) {
                self.agentic || offered() && for_reading()
            } else {
                self.agentic
                    && offered()
                    && among_tools()
                    && starts_in(function, "get fetch http")
                    && !has_word(function, "with")
            }
    }

    /// The path from a model's words to what a command runs.
    pub fn model_command(&self, run: &Run<'a>) -> Option<Vec<Node<'a>>> {
        let judge = |node: Node<'a>| match node.kind() {
            _ if is_number(node) => Step::Stop,
            Kind::Call
                if one_of(node.name(), "sub replace replaceAll")
                    && is_arithmetic(node.arg(0).source(), "[^") =>
            {
                Step::Stop
            }
            _ if self.is_model_value(node) => Step::Found,
            Kind::Call if has_word(node.name(), "quote escape sanitize*") => Step::Stop,
            Kind::List if node.kid(0).is(Kind::Str) && !names_interpreter(node.kid(0)) => {
                Step::Stop
            }
            _ => match written_to(node) {
                Some(written) => Step::Only(written),
                None if !run.shell
                    && ends_in(node.name(), "path dir file bin binary executable") =>
                {
                    Step::Stop
                }
                None => Step::Follow,
            },
        };
        run.payload().into_iter().find_map(|part| part.trace(judge))
    }

    /// The path to a command that a model, or in agent code any caller, chooses.
    pub fn open_command(&self, run: &Run<'a>) -> Option<Vec<Node<'a>>> {
        self.model_command(run)
            .or_else(|| run.open().filter(|_| self.agentic || run.shell || run.opens_shell()))
    }
}

fn is_number(node: Node) -> bool {
    node.is(Kind::Param) && one_of(node.kid(1).text(), "int float bool number boolean")
}

/// A command or an address taken from a bag of arguments, as in `arguments["command"]`.
fn is_tool_argument(node: Node) -> bool {
    let bag = if node.is(Kind::Call) { node.receiver() } else { node.kid(0) };
    // `args.command` is as likely to come from the program's own command line.
    let bags = if node.is(Kind::Attr) { "input arguments" } else { "input arguments args kw" };
    one_of(node.label(), "command cmd code url")
        && one_of(bag.name(), bags)
        && !bag.comes_from(|source| {
            // `(input, init)` is the signature of `fetch` itself.
            has_word(source.name(), "argv argparse docopt request req")
                || source.is(Kind::Param) && source.following().any(|next| next.text() == "init")
        })
}
