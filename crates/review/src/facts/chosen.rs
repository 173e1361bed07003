//! Values that a model chose, and the paths by which they reach a request or a command.

use super::guard::is_arithmetic;
use super::http::{Request, host_parts};
use super::process::{Run, is_open, names_interpreter, written_to};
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
        let agentic = || self.summaries.is_agentic(node.unit);
        match node.kind() {
            Kind::Call if self.summaries.gives_reply(node) => true,
            Kind::Param if self.summaries.is_tool(node.function()) => !spelled(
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
                agentic()
            }
            Kind::Attr if node.kid(0).name() == "action" => {
                self.summaries.has_model() && one_of(node.text(), "params args arguments")
                    || agentic() && one_of(node.text(), "command code url")
            }
            Kind::Attr | Kind::Index | Kind::Call if agentic() && is_tool_argument(node) => true,
            Kind::Name | Kind::Param | Kind::Attr | Kind::Index => spelled(node.name(), CHOSEN),
            _ => false,
        }
    }

    /// The path from a model's words to the host that a request goes to.
    pub fn model_url(&self, request: &Request<'a>) -> Option<Vec<Node<'a>>> {
        self.model_url_avoiding(request, &[])
    }

    pub fn model_url_avoiding(
        &self,
        request: &Request<'a>,
        avoided: &[Node<'a>],
    ) -> Option<Vec<Node<'a>>> {
        let configured = |node: Node| {
            has_word(
                node.label(),
                "base api endpoint server webhook proxy instance sandbox gateway backend headers",
            )
        };
        let mut offered = None;
        let named = request.url.trace(|node| {
            if avoided.contains(&node)
                || configured(node) && !node.is(Kind::Call)
                || self.effect(node) & (effect::HTTP | effect::MODEL) == effect::HTTP
            {
                return Step::Stop;
            }
            // A generated picture is at an address that the provider chose.
            let generated = node.is(Kind::Call)
                && (self.effect(node) & effect::MODEL != 0
                    && request.url.mentions("image img video audio")
                    || starts_in(node.name(), "generate create")
                        && ends_in(node.name(), "image images video"));
            let looked_up = node.is(Kind::Call)
                && node.callee().is_none()
                && ends_in(node.name(), "info metadata");
            if generated || looked_up || node.is_number() {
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
        self.model_command_avoiding(run, &[])
    }

    pub fn model_command_avoiding(
        &self,
        run: &Run<'a>,
        avoided: &[Node<'a>],
    ) -> Option<Vec<Node<'a>>> {
        let judge = |node: Node<'a>| match node.kind() {
            _ if node.is_number() || avoided.contains(&node) => Step::Stop,
            Kind::Call
                if one_of(node.name(), "sub replace replaceAll")
                    && is_arithmetic(node.arg(0).source(), "[^") =>
            {
                Step::Stop
            }
            _ if self.is_model_value(node) => Step::Found,
            Kind::Call if has_word(node.name(), "quote escape sanitize*") => Step::Stop,
            Kind::List | Kind::Binary if is_fixed_program(node) => Step::Stop,
            Kind::Name if !run.shell && node.values().into_iter().all(is_fixed_program) => {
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

    /// The path from a command or code that is offered to callers who are not in the tree, or that
    /// comes out of a turn of an agent by a way that cannot be followed.
    pub fn offered_command(&self, run: &Run<'a>) -> Option<Vec<Node<'a>>> {
        let mut flow = run.open()?;
        let source = *flow.first()?;
        let parameter = source
            .definitions()
            .into_iter()
            .map(|d| d.site)
            .find(|site| site.is(Kind::Param))
            .unwrap_or(source);
        if parameter.passed().next().is_none() {
            return self.is_runner(parameter, run).then_some(flow);
        }
        let mut origin = source.trace(|node| match node.kind() {
            Kind::Call if self.effect(node) & effect::INPUT != 0 => Step::Stop,
            Kind::Call if has_word(node.name(), "quote escape") => Step::Stop,
            _ if is_fixed_program(node) || has_word(node.name(), "user argv") => Step::Stop,
            Kind::Param
                if node.passed().next().is_none()
                    && is_open(node.text())
                    && self.is_runner(node, run) =>
            {
                Step::Found
            }
            Kind::Call | Kind::Index
                if self.effect(node.outer_function()) & effect::MODEL != 0
                    && self.is_runner(parameter, run)
                    && node.values().contains(&node)
                    && is_code_of_turn(node) =>
            {
                Step::Found
            }
            Kind::Call | Kind::Index | Kind::Attr
                if is_open(node.label()) && self.is_runner(node, run) =>
            {
                Step::Found
            }
            _ => Step::Follow,
        })?;
        origin.append(&mut flow);
        Some(origin)
    }

    /// Whether a value is what a function that is there to run commands or code is given.
    fn is_runner(&self, source: Node, run: &Run) -> bool {
        let (function, line) = (source.function(), run.shell || run.opens_shell());
        let (name, class) = (function.text(), function.class().text());
        let agentic = self.summaries.is_agentic(source.unit);
        if !source.is(Kind::Param) {
            let bag = if source.is(Kind::Call) { source.receiver() } else { source.kid(0) };
            return (agentic || self.summaries.has_model())
                && line
                && one_of(bag.name(), "action params args kwargs")
                && bag.values().iter().any(|v| v.is(Kind::Param))
                && has_word(name, "run exec* handle");
        }
        let code = has_word(name, "code python shell bash")
            || has_word(class, "interpreter repl code shell bash terminal python");
        // A subcommand of the program is given what a person typed.
        let runs = has_word(name, "run exec* eval* start repl")
            && !has_word(name, "hook test* install*")
            && !function.kid(2).mentions("command option argument");
        let offered = line && !name.starts_with('_');
        if agentic {
            runs && (offered || code && !has_word(name, "start"))
                || line && one_of(name, "bash shell terminal")
        } else {
            // With no word of a model, only the shape of a shell tool counts: text in, output back.
            let answers =
                || function.results().any(|result| result.comes_from(|n| n.name() == "stdout"));
            runs && offered
                && !has_word(&source.unit.path, "test tests setup install* build scripts")
                && answers()
        }
    }

    /// The path to a command that a model, or in agent code any caller, chooses.
    pub fn open_command(&self, run: &Run<'a>) -> Option<Vec<Node<'a>>> {
        self.model_command(run)
            .or_else(|| run.open().filter(|_| self.agentic || run.shell || run.opens_shell()))
    }
}

fn is_code_of_turn(value: Node) -> bool {
    is_open(value.label())
        || has_word(value.name(), "extract* parse* group findall")
        || value.mentions("response reply completion answer")
}

/// A list whose first word is a program that runs none of its arguments.
fn is_fixed_program(words: Node) -> bool {
    let list = if words.text() == "+" { words.kid(0) } else { words };
    list.is(Kind::List) && list.kid(0).is(Kind::Str) && !names_interpreter(list.kid(0))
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
