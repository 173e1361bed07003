//! Calls that ask a model, run its tools, or wait for a person.

use super::effect;
use super::http::Request;
use super::process::Run;
use crate::ir::{Kind, Node, Unit};
use crate::language::Language;
use crate::words::{ends_in, has_word, one_of, spelled, starts_in, words};

const MODELS: &str =
    "llm llms gpt chatgpt openai anthropic claude gemini ollama litellm groq mistral";
const AGENT_COMMANDS: &str =
    "claude codex gemini aider llm ollama sgpt opencode amp cursor-agent goose";

pub(super) fn is_agentic(unit: Unit) -> bool {
    let speaks = |word: &str| {
        matches!(word.len(), 2..=10)
            && has_word(
                word,
                "llm llms openai anthropic claude gpt gemini ollama litellm langchain mcp agents agentic assistant codex chatgpt deepseek genai groq openrouter qwen",
            )
    };
    let names = |node: Node| {
        matches!(node.kind(), Kind::Func | Kind::Class | Kind::Import | Kind::Param)
            && (has_word(node.text(), "agent tool toolkit")
                || node.is(Kind::Class)
                    && has_word(node.text(), "code python bash")
                    && has_word(node.text(), "executor interpreter runner run")
                || node.is(Kind::Import) && has_word(node.kid(0).text(), "agent"))
            && !has_word(node.text(), "user")
    };
    let defines_tool = |node: Node| {
        node.is(Kind::Assign) && node.kid(1).is(Kind::Dict) && ends_in(node.kid(0).name(), "tool")
    };
    let protocol = ["tool_calls", "toolCalls", "tool_use", "chat/completions", "messages.create("];
    protocol.iter().any(|mark| unit.source.contains(mark))
        || unit.path.rsplit('/').next().is_some_and(|file| file.starts_with("tools."))
        || has_word(&unit.path, "agent* ai llm mcp skills toolkits interpreter interpreters")
        || words(&unit.source).any(speaks)
        || unit.root().all().any(|node| names(node) || defines_tool(node))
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
        "input rawinput ainput inputfn question promptasync getinput getuserinput readline recv receive receivetext receivejson accept listen anext getch getpass blpop brpop xread xreadgroup getupdates receivemessage",
    ) || one_of(name, "ask prompt text")
        && has_word(owner, "prompt confirm session inquirer questionary click typer console io")
        || one_of(name, "get read next dequeue")
            && has_word(owner, "queue q reader iterator generator gen inbox stream")
        // Only a queue's `get` takes no key, and only a person's prompt is asked with no question.
        || call.unit.language == Language::Python
            && one_of(name, "get ask ask_async")
            && !call.arg(0).exists()
            && call.kids().skip(1).all(|option| one_of(option.text(), "timeout block"))
        || starts_in(name, "get next") && has_word(owner, "pubsub subscriber subscription consumer")
        || ends_in(name, "input question")
            && is_worded(call.arg(0))
            && !has_word(name, "tool validate parse add set log")
            && !ends_in(owner, "model agent llm")
        || ends_in(name, "input") && call.parent().is(Kind::Assign) && call.kid(0).mentions("console ui cli terminal")
        || ends_in(name, "menu") && has_word(name, "select choose prompt")
        || starts_in(name, "input") && has_word(name, "prompt")
        || has_word(name, "input")
            && starts_in(name, "get read ask prompt multiline")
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

/// Text that the program wrote, as a question to a person is.
fn is_worded(value: Node) -> bool {
    matches!(value.kind(), Kind::Str | Kind::Template)
}

const HOUSEKEEPING: &str = "count token* log* format* parse* build* save* print* add append update* set init* load* config* context info";

/// Calls into other files that must have asked a model, since their result is read as a reply.
pub(super) fn known_by_reply(unit: Unit<'_>) -> impl Iterator<Item = Node<'_>> {
    let fields = "toolcalls functioncalls stopreason finishreason";
    let replies = unit.root().find(Kind::Attr).filter(move |field| spelled(field.text(), fields));
    let sources = replies.flat_map(|field| field.kid(0).definitions());
    sources.filter(|d| d.site.is(Kind::Assign)).map(|d| d.value).filter(|call| {
        call.is(Kind::Call)
            && call.helper().is_none()
            && call.kid(1).exists()
            && call.name().starts_with(|first: char| !first.is_uppercase())
            && !has_word(call.name(), HOUSEKEEPING)
            && !one_of(call.name(), "get pop at find next anext cast getattr")
            && !has_word(call.name(), "convert* extract* from to normali* merge* copy validate")
    })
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
    let helper = has_word(name, HOUSEKEEPING);
    let option = |key| call.pair(key).or_else(|| call.arg(0).pair(key)).is_some();
    let addressed = || {
        option("messages") && (option("model") || option("tools"))
            || ends_in(owner, "client provider backend executor") && given()
    };
    let gemini = || {
        spelled(name, "sendmessage sendmessagestream sendmessageasync")
            && ends_in(owner, "chat session")
            && ["emini", "genai", "enerative"].iter().any(|mark| call.unit.says(mark))
    };
    !helper
        && call.helper().is_none()
        && (starts_in(name, verbs) || name == "create")
        && addressed()
        || gemini()
        || !helper
            && (ends_in(owner, MODELS) || ends_in(owner, "model agent chain ai assistant chat"))
            && starts_in(name, verbs)
        || !helper && has_word(name, MODELS) && has_word(name, &[verbs, "response reply"].join(" "))
        || call.receiver().is_self()
            && call.helper().is_none()
            && starts_in(name, "step astep think act")
            && has_word(call.class().text(), "agent role")
        || ends_in(owner, "agent")
            && starts_in(name, "write plan solve execute process act decide reply")
        || !helper
            && call.helper().is_none()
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
