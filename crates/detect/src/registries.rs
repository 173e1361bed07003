//! The `[[network.registry]]` tables: from the user's own settings, or else from the tools.

use super::{Project, Variables, cargo_file, env_paths, ini, read, tools, variable};
use crate::indexes::Indexes;
use crate::logins::Login;
use crate::places::Located;
use pinion_gate::plan::{Registry, RegistryKind, RegistryUrl, quoted};

/// Runs a shell line where the project cannot steer it, and gives what it prints.
pub type Ask<'a> = &'a dyn Fn(&str) -> String;

const KINDS: [(RegistryKind, &[&str]); 4] = [
    (RegistryKind::Npm, &["package.json"]),
    (RegistryKind::Pypi, &["pyproject.toml", "requirements.txt", "setup.py"]),
    (RegistryKind::Cargo, &["Cargo.toml"]),
    (RegistryKind::Go, &["go.mod"]),
];

/// Each line prints the tool's default addresses, and connects to nothing.
const ASK_NPM: &str = "npm config get registry || pnpm config get registry";
const ASK_PYPI: &str = "{ python3 -m pip install --help || pip install --help || uv pip install --help; } \
    | tr -s ' \n' ' ' | grep -oE '(default |default: <)https://[^ )>]+' | grep -m1 -o 'https://.*'";
/// No command of cargo's prints its default index, but the program holds the address.
const ASK_CARGO: &str = "grep -aoE 'sparse\\+https://[a-z0-9.-]+/' \
    \"$(rustup which cargo || command -v cargo)\" | sort | uniq -c | sort -rn | grep -m1 -o 'sparse.*'";

const COMMENT: &str = "\n# Any command may install from these, and nothing can be sent to them. To be offered\n\
    # no release of the last days, add `min_age_days = 3` to a table.";

#[derive(Default)]
pub struct Registries {
    /// Each address, with its table as text of the plan.
    tables: Vec<(RegistryUrl, String)>,
    pub(crate) kinds: Vec<RegistryKind>,
    /// The kinds that the project uses, and for which no address was found.
    pub missing: Vec<String>,
    /// The kinds with an address that was left out, as it comes from a variable.
    pub from_variable: Vec<String>,
}

impl Registries {
    /// The text to append to a plan that has `listed`. It is empty if the plan lacks none.
    pub fn text_beyond(&self, listed: &[Registry]) -> String {
        let lacking = self.tables.iter().filter(|(url, _)| listed.iter().all(|it| it.url != *url));
        let text: String = lacking.map(|(_, table)| table.as_str()).collect();
        if listed.is_empty() && !text.is_empty() { format!("{COMMENT}{text}") } else { text }
    }
}

pub fn registries(project: &Project, ask: Ask<'_>) -> Registries {
    let is_used = |files: &[&str]| files.iter().any(|name| project.root.join(name).exists());
    let uses_any = KINDS.iter().any(|(_, files)| is_used(files));
    let mut found = Registries::default();
    for (kind, files) in KINDS {
        let ask = |line: &str| if is_used(files) || !uses_any { ask(line) } else { String::new() };
        let addresses = match kind {
            RegistryKind::Npm => npm(project, &ask),
            RegistryKind::Pypi => pypi(project, &ask),
            RegistryKind::Cargo => cargo(project, &ask),
            RegistryKind::Go => go(project, &ask),
        };
        let (left_out, written): (Vec<_>, Vec<_>) =
            addresses.iter().partition(|address| needs_variable(address));
        let mut urls = Vec::new();
        for url in written.iter().filter_map(|address| without_login(address)) {
            urls.extend((!urls.contains(&url)).then_some(url));
        }
        let name = serde_json::json!(kind);
        for url in &urls {
            let token = login(project, kind, url, &addresses).map(|login| login.lines(kind));
            let token = token.unwrap_or_default();
            let address = quoted(url.url().as_str());
            let table = format!("\n[[network.registry]]\nkind = {name}\nurl = {address}\n{token}");
            found.tables.push((url.clone(), table));
        }
        if !left_out.is_empty() {
            found.from_variable.extend(name.as_str().map(String::from));
        }
        match urls.is_empty() {
            false => found.kinds.push(kind),
            true if is_used(files) && left_out.is_empty() => {
                found.missing.extend(name.as_str().map(String::from))
            }
            true => {}
        }
    }
    found
}

fn npm(project: &Project, ask: Ask<'_>) -> Vec<String> {
    let npmrc = settings(project, "npm");
    let own = variable(&["npm_config_registry", "NPM_CONFIG_REGISTRY", "YARN_NPM_REGISTRY_SERVER"]);
    let own = own.or_else(|| ini::value(&npmrc, "registry").map(String::from));
    let scoped = ini::entries(&npmrc)
        .filter(|(key, _)| key.starts_with('@') && key.ends_with(":registry"))
        .map(|(_, value)| value.to_owned());
    [own.unwrap_or_else(|| ask(ASK_NPM))].into_iter().chain(scoped).collect()
}

/// The text of the settings that the table of tools has for `name`.
fn settings(project: &Project, name: &str) -> String {
    let variables = Variables::of_this_process();
    let tools = tools::all().filter(|tool| tool.name == name);
    let files = tools.flat_map(|tool| Located::new(tool, &project.home, &variables).settings);
    files.map(|file| read(&file.path) + "\n").collect()
}

fn pypi(project: &Project, ask: Ask<'_>) -> Vec<String> {
    let config = env_paths("XDG_CONFIG_HOME").pop().unwrap_or_else(|| project.home.join(".config"));
    let pip = |file: std::path::PathBuf| Indexes::of_pip(&read(&file));
    // A later file overrides an earlier one.
    let mut files = vec![
        pip("/etc/pip.conf".into()),
        Indexes::of_uv(&read(&config.join("uv/uv.toml"))),
        pip(project.home.join(".pip/pip.conf")),
        pip(config.join("pip/pip.conf")),
    ];
    files.extend(env_paths("PIP_CONFIG_FILE").into_iter().map(pip));
    let own = variable(&["PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL"])
        .or_else(|| files.iter().rev().find_map(|file| file.default.clone()))
        .or_else(|| files.iter().find_map(|file| file.preferred.clone()));
    let extra = files.into_iter().flat_map(|file| file.extra);
    let more = variable(&["PIP_EXTRA_INDEX_URL"]).into_iter().chain(extra);
    let all = [own.unwrap_or_else(|| ask(ASK_PYPI))].into_iter().chain(more);
    all.flat_map(|list| list.split_whitespace().map(String::from).collect::<Vec<_>>()).collect()
}

fn cargo(project: &Project, ask: Ask<'_>) -> Vec<String> {
    let config = cargo_file(project, "config");
    let value =
        |table: &str, name: &str, key: &str| config.get(table)?.get(name)?.get(key)?.as_str();
    // Bounded, as replacements can form a circle.
    let chain = std::iter::successors(Some("crates-io"), |it| value("source", it, "replace-with"));
    let own = match chain.take(8).skip(1).last() {
        Some(name) => {
            let url =
                value("source", name, "registry").or_else(|| value("registries", name, "index"));
            url.unwrap_or_default().into()
        }
        None => ask(ASK_CARGO),
    };
    let named = config.get("registries").and_then(|it| it.as_table()).into_iter().flatten();
    let named = named.filter_map(|(name, _)| Some(value("registries", name, "index")?.into()));
    [own].into_iter().chain(named).filter(|url: &String| url.starts_with("sparse+")).collect()
}

fn go(project: &Project, ask: Ask<'_>) -> Vec<String> {
    let file = settings(project, "go");
    let own = |name: &str| variable(&[name]).or_else(|| ini::value(&file, name).map(String::from));
    let value = |name: &str| own(name).unwrap_or_else(|| ask(&format!("go env {name}")));
    let proxies = value("GOPROXY");
    let mut all: Vec<_> = proxies.split([',', '|']).map(String::from).collect();
    // A mirror serves the checksums too. Go's default proxy sends its clients to the database.
    if own("GOPROXY").is_none() {
        let database = value("GOSUMDB");
        let mut words = database.split_whitespace();
        let name = words.next().and_then(|key| key.split('+').next()).filter(|it| it.contains('.'));
        all.extend(words.next().map(String::from).or(name.map(|name| format!("https://{name}"))));
    }
    all
}

/// What the user's tool logs in to `url` with. The first of `addresses` is its default.
fn login(
    project: &Project,
    kind: RegistryKind,
    url: &RegistryUrl,
    addresses: &[String],
) -> Option<Login> {
    let is_it = |address: &str| without_login(address).as_ref() == Some(url);
    let in_address =
        || addresses.iter().filter(|it| is_it(it)).find_map(|it| Login::in_address(it));
    match kind {
        RegistryKind::Npm => {
            let is_default = addresses.first().is_some_and(|first| is_it(first));
            Login::of_npm(&settings(project, "npm"), url, is_default).or_else(in_address)
        }
        RegistryKind::Cargo => Login::of_cargo(project, is_it),
        RegistryKind::Pypi | RegistryKind::Go => in_address(),
    }
}

/// Whether it names a variable outside its login. The value may hold a token, so it is not read.
fn needs_variable(address: &str) -> bool {
    address.contains("${")
        && without_login(address).is_none_or(|it| it.url().as_str().contains('$'))
}

/// No secret goes into the plan.
fn without_login(address: &str) -> Option<RegistryUrl> {
    let mut url = url::Url::parse(address.trim().trim_start_matches("sparse+")).ok()?;
    url.set_username("").and_then(|()| url.set_password(None)).ok()?;
    RegistryUrl::try_from(String::from(url)).ok()
}
