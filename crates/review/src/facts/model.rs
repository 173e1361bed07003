//! Where a model speaks: calls to one, tools that it calls, and values that it chose.

use std::collections::HashSet;

use super::http::{Request, host_parts};
use super::process::{Run, names_interpreter, written_to};
use super::{Facts, effect};
use crate::flow::Step;
use crate::ir::{Kind, Node, Unit};
use crate::language::Language;
use crate::words::{ends_in, has_word, one_of, spelled, starts_in, words};

const MODELS: &str =
    "llm llms gpt chatgpt openai anthropic claude gemini ollama litellm groq mistral";
const AGENT_COMMANDS: &str =
    "claude codex gemini aider llm ollama sgpt opencode amp cursor-agent goose";

pub(super) fn is_agentic(unit: &Unit) -> bool {
    let speaks = |word: &str| {
        matches!(word.len(), 2..=9)
            && has_word(
                word,
                "llm llms openai anthropic claude gpt gemini ollama litellm langchain mcp agents agentic assistant codex",
            )
    };
    let names = |node: Node| {
        matches!(node.kind(), Kind::Func | Kind::Class | Kind::Import | Kind::Param)
            && (has_word(node.text(), "agent tool toolkit")
                || node.is(Kind::Class)
                    && has_word(node.text(), "code")
                    && has_word(node.text(), "executor interpreter runner run")
                || node.is(Kind::Import) && has_word(node.kid(0).text(), "agent"))
            && !has_word(node.text(), "user")
    };
    has_word(&unit.path, "agent* llm mcp skills toolkits interpreter interpreters")
        || words(&unit.source).any(speaks)
        || unit.root().all().any(names)
}

/// Whether a command starts another agent, such as `claude -p`.
pub(crate) fn starts_agent(run: &Run) -> bool {
    let words = run.words().unwrap_or_default();
    let prompted = words.iter().any(|word| one_of(word.text(), "-p --print exec --message"));
    prompted
        && words.first().is_some_and(|program| {
            program.strings().iter().any(|name| one_of(name, AGENT_COMMANDS))
        })
}

pub(super) fn is_endpoint(request: &Request) -> bool {
    let paths = [
        "/completions",
        "/v1/messages",
        "/v1/responses",
        "/api/chat",
        "/api/generate",
        ":generateContent",
    ];
    request.url.comes_from(|n| n.is(Kind::Str) && paths.iter().any(|path| n.text().contains(path)))
}

pub(super) fn effect_of(call: Node, agentic: bool) -> u8 {
    let name = call.name();
    if call.unit.language == Language::Shell {
        let program = if one_of(name, "timeout npx") {
            call.args().find(|w| one_of(w.text(), AGENT_COMMANDS)).map_or("", Node::text)
        } else {
            name
        };
        let variable =
            call.kid(0).is(Kind::Template) && call.kid(0).mentions("claude codex agent llm");
        let asks = one_of(program, AGENT_COMMANDS)
            && !call.args().any(|w| one_of(w.text(), "--version mcp list pull serve"));
        return if asks || variable {
            effect::MODEL
        } else if name == "read" {
            effect::INPUT
        } else {
            0
        };
    }
    let owner = call.receiver().name();
    let waits = spelled(
        name,
        "input rawinput ainput inputfn question promptasync getinput getuserinput readline recv receive receivetext receivejson accept listen anext",
    ) || one_of(name, "ask prompt text")
        && has_word(owner, "prompt session inquirer questionary click typer console io")
        || one_of(name, "get read next dequeue")
            && has_word(owner, "queue q reader iterator generator gen inbox stream")
        || starts_in(name, "input") && has_word(name, "prompt")
        || ends_in(name, "input")
            && starts_in(name, "get read ask prompt")
            && !has_word(name, "tool")
        || has_word(name, "user human") && has_word(name, "input ask prompt wait feedback");
    if waits {
        effect::INPUT
    } else if asks_model(call, name, owner, agentic) {
        effect::MODEL
    } else if agentic
        && has_word(name, "tool tools action")
        && !has_word(name, "buffer delta chunk")
        && starts_in(
            name,
            "execute exec run call dispatch invoke handle process use aexecute acall arun",
        )
    {
        effect::TOOL
    } else {
        0
    }
}

fn asks_model(call: Node, name: &str, owner: &str, agentic: bool) -> bool {
    if one_of(name, "create acreate stream parse")
        && one_of(owner, "completions messages responses ChatCompletion Completion")
    {
        return call.receiver().kid(0).name() != "threads";
    }
    if spelled(
        name,
        "generatecontent generatecontentasync generatecontentstream generatetext streamtext generateobject chatcompletion createchatcompletion acompletion invokemodel converse aask",
    ) {
        return true;
    }
    if !agentic {
        return false;
    }
    let verbs = "call acall ask query invoke ainvoke chat achat complete completion generate agenerate predict apredict run arun send stream astream request step think inference prompt respond";
    let conversation = |argument: Node| {
        let argument = if argument.is(Kind::Pair) { argument.kid(0) } else { argument };
        ends_in(argument.name(), "messages history conversation prompt msgs")
    };
    let given = || call.kids().skip(1).any(conversation);
    let injected = || call.kid(0).definitions().iter().any(|d| d.value.is(Kind::Param));
    let helper = has_word(
        name,
        "count token* log* format* parse* build* save* print* add append update* set init* load* config* context info",
    );
    !helper
        && (ends_in(owner, MODELS) || ends_in(owner, "model agent chain ai assistant chat"))
        && starts_in(name, verbs)
        || !helper && has_word(name, MODELS) && has_word(name, &[verbs, "response reply"].join(" "))
        || call.receiver().is_self()
            && call.callee().is_none()
            && one_of(name, "step astep think")
            && has_word(call.class().text(), "agent")
        || !helper
            && call.callee().is_none()
            && call.parent().is(Kind::Assign)
            && ends_in(call.parent().kid(0).name(), "response reply completion")
            && call
                .kids()
                .skip(1)
                .any(|given| conversation(given) && !given.mentions("conversation"))
        || spelled(name, "llm callmodel querymodel askmodel getcompletion getmodelresponse")
        || spelled(
            name,
            "completion chat complete generate model getresponse generateresponse createmessage think",
        ) && given()
        || call.kid(0).is(Kind::Name)
            && given()
            && injected()
            && !call.parent().is(Kind::Block)
            && !helper
}

const ENTRIES: &str = "run arun execute aexecute exec forward call acall invoke ainvoke handle handler func runasync runimpl use";
const TOOL_CLASSES: &str = "tool tools toolkit toolset action skill ability plugin invocation";

/// The functions that a model can call.
pub(super) fn tools(unit: &Unit, calls: &[Node], agentic: bool) -> HashSet<u32> {
    let mut found = HashSet::new();
    let mut add =
        |node: Node| found.extend(node.values().iter().filter(|v| v.is(Kind::Func)).map(|f| f.id));
    for call in calls.iter().filter(|_| agentic || unit.source.contains("tool")) {
        let registers = ends_in(call.name(), "tool function")
            && has_word(call.name(), "tool register from")
            && call.callee().is_none()
            || call.name() == "setRequestHandler" && call.arg(0).mentions("tool");
        if registers {
            call.kids().skip(1).for_each(|a| add(if a.is(Kind::Pair) { a.kid(0) } else { a }));
        }
    }
    let mut advertised = HashSet::new();
    for node in unit.root().all().filter(|_| agentic) {
        let holder = if node.is(Kind::Assign) { node.kid(0) } else { node };
        if matches!(node.kind(), Kind::Assign | Kind::Pair)
            && has_word(holder.name(), "tools tool functions actions")
        {
            let held = node.kid(usize::from(node.is(Kind::Assign)));
            if matches!(held.kind(), Kind::List | Kind::Dict) {
                held.kids()
                    .for_each(|entry| add(if entry.is(Kind::Pair) { entry.kid(0) } else { entry }));
            }
        } else if node.is(Kind::Dict) && is_schema(node) {
            advertised.extend(node.pair("name").map(Node::text));
        }
    }
    let listed =
        |function: &Node| advertised.contains(function.text()) || is_tool(*function, agentic);
    found.extend(unit.root().find(Kind::Func).skip(1).filter(listed).map(|function| function.id));
    found
}

fn is_schema(object: Node) -> bool {
    object.kids().any(|entry| spelled(entry.text(), "parameters inputschema schema argsschema"))
        && object.pair("description").is_some()
}

fn is_tool(function: Node, agentic: bool) -> bool {
    let (name, owner) = (function.text(), function.parent().parent());
    let marks = |decorator: Node| {
        let name = decorator.name();
        has_word(name, "tool")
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
            && function.callers().next().is_none()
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
        return entry() && is_schema(object);
    }
    let acts = || {
        starts_in(name, "run exec* fetch browse scrape visit bash shell download crawl read web")
    };
    public
        && function.function().id == 1
        && (ends_in(name, "tool")
            && !starts_in(name, "create make get build register load is install add")
            || name != "run" && in_folder() && (acts() || ends_in(name, "impl")))
}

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
            Kind::Name | Kind::Param | Kind::Attr | Kind::Index => spelled(node.name(), CHOSEN),
            _ => false,
        }
    }

    /// The path from a model's words to the host that a request goes to.
    pub fn model_url(&self, request: &Request<'a>) -> Option<Vec<Node<'a>>> {
        let configured =
            |node: Node| has_word(node.label(), "base api endpoint server webhook proxy instance");
        let mut offered = None;
        let named = request.url.trace(|node| {
            if configured(node) && !node.is(Kind::Call)
                || self.effect(node) & (effect::HTTP | effect::MODEL) == effect::HTTP
            {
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
            if node.is(Kind::Param) && self.offers_page(node) {
                offered = offered.or(Some(node));
            }
            host_parts(node).map_or(Step::Follow, Step::Only)
        });
        named.or_else(|| offered.map(|parameter| vec![parameter, request.url]))
    }

    /// A page reader in agent code is handed whatever address the model came up with.
    fn offers_page(&self, parameter: Node) -> bool {
        let (function, class) = (parameter.function().text(), parameter.class().text());
        let reads = |name| {
            has_word(name, "scrape* scraping browse browser crawl* webpage website visit")
                || has_word(name, "fetch read extract") && has_word(name, "url page web doc docs")
        };
        self.agentic
            && spelled(parameter.text(), "url link urls weburl websiteurl pageurl")
            && (reads(function) || reads(class))
    }

    /// The path from a model's words to what a command runs.
    pub fn model_command(&self, run: &Run<'a>) -> Option<Vec<Node<'a>>> {
        let judge = |node: Node<'a>| match node.kind() {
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
        self.model_command(run).or_else(|| run.open().filter(|_| self.agentic || run.shell))
    }
}
