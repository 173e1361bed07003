//! HTTP requests, with each library's defaults.

use crate::flow::{Setting, Step};
use crate::ir::{Kind, Node};
use crate::language::Language;
use crate::words::{ends_in, has_word, one_of, spelled};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Client {
    Requests,
    Httpx,
    Aiohttp,
    Urllib,
    /// `http.client` and Node's `http`.
    Plain,
    Fetch,
    /// axios, got and superagent.
    Axios,
    Curl,
    Wget,
    /// A driven browser, a page loader, or a session from elsewhere: its defaults are unknown.
    Browser,
}

pub(crate) struct Request<'a> {
    pub call: Node<'a>,
    pub url: Node<'a>,
    pub client: Client,
    /// Where JavaScript passes the options.
    options: usize,
}

const VERBS: &str = "get post put patch delete head options request stream";

pub(super) fn request<'a>(call: Node<'a>, name: &str) -> Option<Request<'a>> {
    let (owner, method) = name.rsplit_once('.').unwrap_or(("", name));
    // A method of an unknown object is not the global function of that name.
    let owner = if name.starts_with('.') { "?" } else { owner };
    let language = call.unit.language;
    if language == Language::Shell {
        return command(call);
    }
    let verb = || one_of(method, VERBS);
    let python = language == Language::Python;
    let client = match owner.split('.').next().unwrap_or("") {
        "requests" | "cloudscraper"
            if verb()
                && one_of(
                    owner,
                    "requests requests.api requests.Session() requests.session() requests.sessions.Session() cloudscraper.create_scraper()",
                ) =>
        {
            Client::Requests
        }
        "httpx" if verb() && one_of(owner, "httpx httpx.Client() httpx.AsyncClient()") => {
            Client::Httpx
        }
        "aiohttp" if verb() && one_of(owner, "aiohttp aiohttp.ClientSession()") => Client::Aiohttp,
        "urllib" | "urllib2" | "six"
            if one_of(method, "urlopen urlretrieve")
                || method == "open" && owner.ends_with("build_opener()") =>
        {
            Client::Urllib
        }
        "urllib3" if method == "request" && owner.ends_with("Manager()") => Client::Requests,
        "http" if python && one_of(method, "HTTPConnection HTTPSConnection") => Client::Plain,
        "http" | "https"
            if !python && one_of(name, "http.get https.get http.request https.request") =>
        {
            Client::Plain
        }
        "" | "globalThis" | "undici" | "node-fetch" | "cross-fetch"
            if !python && one_of(method, "fetch node-fetch cross-fetch") =>
        {
            Client::Fetch
        }
        "" if !python && one_of(method, "axios got") => Client::Axios,
        "axios" | "got" if verb() && one_of(owner, "axios axios.create() got") => Client::Axios,
        // A wrapper whose name says what it adds has added no check.
        _ if call.helper().is_none() && spelled(call.name(), "fetchwithtimeout fetchwithretry") => {
            Client::Browser
        }
        "subprocess" if one_of(call.arg(0).kid(0).text(), "curl wget") => {
            let url = call.arg(0).kids().find(|word| ends_in(word.label(), "url link"))?;
            return Some(Request { call, url, client: Client::Browser, options: 0 });
        }
        _ if call.name() == "goto" && call.receiver().exists() => Client::Browser,
        _ if one_of(call.name(), "WebBaseLoader fetch_url")
            && has_word(name, "langchain trafilatura") =>
        {
            Client::Browser
        }
        _ if method == "get" && ends_in(call.receiver().name(), "driver") => Client::Browser,
        _ if method == "get"
            && ends_in(call.receiver().name(), "session client browser")
            && ends_in(call.arg(0).name(), "url link") =>
        {
            Client::Browser
        }
        _ => return None,
    };
    let position = usize::from(python && one_of(method, "request stream"));
    let configured = client == Client::Axios
        && (method == "request" || call.arg(0).values().iter().any(|v| v.is(Kind::Dict)));
    let url = call.pair("url").or_else(|| configured.then(|| call.arg(0).field("url").given())?);
    let options = match client {
        Client::Axios if configured => 0,
        Client::Axios if one_of(method, "post put patch") && owner != "got" => 2,
        Client::Plain if call.arg(1).is(Kind::Func) || !call.arg(1).exists() => 0,
        _ => 1,
    };
    Some(Request { call, url: url.unwrap_or(call.arg(position)), client, options })
}

fn command(call: Node<'_>) -> Option<Request<'_>> {
    let client = match call.name() {
        "curl" => Client::Curl,
        "wget" => Client::Wget,
        _ => return None,
    };
    let named = |word: &Node| {
        ["://", "/v1/", "/api/"].iter().any(|part| word.source().contains(part))
            || word.mentions("url uri endpoint")
    };
    let url = call.args().find(named).or(call.args().last())?;
    Some(Request { call, url, client, options: 0 })
}

impl<'a> Request<'a> {
    /// An option of the call, or else of the session that makes it.
    pub fn setting(&self, key: &str) -> Setting<'a> {
        let own = self.call.option(key, self.options);
        if self.call.receiver().qualified().ends_with(')') && self.client != Client::Requests {
            let made = |value: Node<'a>| {
                if value.is(Kind::Call) { value.option(key, 0) } else { Setting::Unknown }
            };
            let sessions = self.call.receiver().values().into_iter().filter(|v| !v.is(Kind::Null));
            return sessions.map(made).fold(own, Setting::or);
        }
        own
    }

    /// Whether a shell command has one of the long flags, or the short one.
    pub fn has_flag(&self, long: &str, short: char) -> bool {
        let flag = |word: &str| match word.strip_prefix("--") {
            Some(name) => one_of(name.split('=').next().unwrap_or(""), long),
            None => word.starts_with('-') && word.contains(short),
        };
        let set = |word: Node| word.is(Kind::Str) && word.text().split(' ').any(flag);
        self.call.args().any(|argument| argument.comes_from(set))
    }

    pub fn follows_redirects(&self) -> bool {
        let on = |key, default| match self.setting(key) {
            Setting::Given(value) => value.values().iter().any(|value| value.is_bool(true)),
            Setting::Absent => default,
            Setting::Unknown => false,
        };
        match self.client {
            Client::Requests | Client::Aiohttp => on("allow_redirects", self.call.name() != "head"),
            Client::Httpx => on("follow_redirects", false),
            Client::Urllib => !self.call.unit.source.contains("RedirectHandler"),
            Client::Fetch => match self.setting("redirect") {
                Setting::Given(mode) => mode.strings().contains(&"follow"),
                other => other.is_absent(),
            },
            Client::Axios => match self.setting("maxRedirects") {
                _ if !self.setting("beforeRedirect").is_absent() => false,
                Setting::Given(count) => count.number().is_some_and(|count| count > 0.0),
                _ => on("followRedirect", true),
            },
            Client::Curl => self.has_flag("location", 'L'),
            Client::Wget => !self.has_flag("max-redirect", '\0'),
            Client::Plain | Client::Browser => false,
        }
    }

    /// Searches what is sent, other than the address.
    pub fn sent(&self, mut wanted: impl FnMut(Node<'a>) -> bool) -> Option<Vec<Node<'a>>> {
        let wrapped = self.url.values().into_iter().filter(|value| value.name() == "Request");
        let parts = self.call.kids().skip(1).chain(wrapped.flat_map(|call| call.kids().skip(2)));
        let mut parts = parts.filter(|part| *part != self.url || self.options == 0);
        parts.find_map(|part| {
            part.trace(|node| match node {
                _ if node.is_number() => Step::Stop,
                _ if wanted(node) => Step::Found,
                _ => Step::Follow,
            })
        })
    }

    /// Whether this asks another machine to run a command or code.
    pub fn carries_command(&self) -> bool {
        let runner = || self.url.comes_from(|node| has_word(node.text(), RUNNER));
        let key = |node: Node| match node.kind() {
            Kind::Pair => {
                let open = !matches!(node.kid(0).kind(), Kind::Str | Kind::Num);
                let keys =
                    "cmd command commands code script sourcecode usercode pythoncode argv shell";
                open && spelled(node.text(), keys)
                    || node.text() == "files" && node.parent().pair("language").is_some()
            }
            Kind::Str => node.text().contains("cmd\\\"") || node.text().contains("command\\\""),
            _ => false,
        };
        let named = || self.call.functions().any(|function| has_word(function.text(), RUNNER));
        let login = || {
            self.url
                .comes_from(|node| node.is(Kind::Str) && has_word(node.text(), "auth oauth token"))
        };
        self.sent(key).is_some() && (runner() || named()) && !login()
    }
}

pub(crate) const RUNNER: &str =
    "exec execute executor execution runner sandbox shell interpreter eval run piston judge";

/// For a string built from parts, the parts that decide the host. `None` for anything else.
pub(crate) fn host_parts(url: Node<'_>) -> Option<Vec<Node<'_>>> {
    let parts: Vec<_> = match url.kind() {
        Kind::Template => url.kids().collect(),
        Kind::Binary if one_of(url.text(), "+ %") => url.kids().collect(),
        Kind::Call if url.name() == "format" => {
            [url.receiver()].into_iter().chain(url.args()).collect()
        }
        Kind::Call if url.name() == "URL" && url.arg(1).exists() => vec![url.arg(1)],
        Kind::Call if one_of(url.name(), "urljoin Request URL") => {
            vec![url.pair("url").unwrap_or(url.arg(0))]
        }
        _ => return None,
    };
    let scheme =
        parts.first().is_some_and(|first| first.is(Kind::Str) && first.text().ends_with("://"));
    let suffixed = parts.get(2).is_some_and(|after| after.text().starts_with('.'));
    Some(parts.into_iter().skip(usize::from(scheme && !suffixed)).take(1).collect())
}
