//! Real package tools, after `init --installs`.

use crate::registry::{self, FILES, OLD, YOUNG};
use crate::site::{LISTED, Site, failed, passed};
use crate::world::{Ran, World, eventually, shell};
use crate::{CONTAIN, VALUE, run};
use pinion_test_tls::reply;
use serde_json::Value;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

struct Tool {
    files: &'static [(&'static str, &'static str)],
    /// Adds the newest `tiny` on offer.
    add: &'static str,
    /// Asks for the young release by its version.
    add_young: &'static str,
    lockfile: &'static str,
    /// An address or a name that it must hold.
    locked: &'static str,
    /// Installs what the lockfile names, with empty caches.
    restore: &'static str,
    publish: &'static str,
}

/// Ends the process, however the test ends.
struct Upstream(Child);

impl Drop for Upstream {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Starts a proxy that may reach only the site's server, and names it in the site's plan.
fn upstream(site: &mut Site) -> Upstream {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let (port, server) = (address.port(), site.server.address.port());
    site.world
        .write("../proxy.conf", format!("Listen 127.0.0.1\nPort {port}\nConnectPort {server}\n"));
    let log = std::fs::File::create(site.world.home.join("proxy.log")).unwrap();
    let mut command = site.world.bare("tinyproxy");
    command.args(["-d", "-c", "../proxy.conf"]).stdout(log).stderr(Stdio::null());
    let proxy = Upstream(command.spawn().unwrap());
    eventually("tinyproxy listens", || TcpStream::connect(address).is_ok());
    site.network += &format!("proxy = 'http://{address}'\n");
    proxy
}

/// The plan that `init` writes, also showing the test's tools, and the `PATH` that has them.
fn init(site: &Site) -> (String, String) {
    let tools = std::env::var("PINION_TOOLS").unwrap_or("/var/tmp/pinion-tools".into());
    let cargo =
        std::env::var("PINION_TEST_RUST").map_or(env!("CARGO").into(), |bin| bin + "/cargo");
    let rust = std::path::Path::new(&cargo).ancestors().nth(2).unwrap().display().to_string();
    let path =
        format!("/usr/bin:/bin:{tools}/installers/node_modules/.bin:{tools}/python/bin:{rust}/bin");
    let cargo = format!(
        "source.crates-io.replace-with = 'm'\nsource.m.registry = 'sparse+https://{LISTED}/cargo/'"
    );
    site.world.write("../.cargo/config.toml", cargo);
    site.world.write("../.npmrc", format!("registry=https://{LISTED}/npm/"));
    site.world.write("../.pip/pip.conf", format!("[global]\nindex-url = https://{LISTED}/pypi"));
    site.world.write("../.config/go/env", format!("GOPROXY=https://{LISTED}/go"));
    let text = site.world.pinion(&["init", "--installs", "--json"]).ok().json()["text"].take();
    let text = text.as_str().unwrap();
    let tables = &text[text.find("[[network.registry]]").unwrap()..];
    let outside = format!("outside = ['{tools}', '{rust}']\n[shell]");
    (CONTAIN.replace("[shell]", &outside) + tables, path)
}

fn installs(tool: Tool) {
    let mut site = registry::start();
    for (name, text) in tool.files {
        site.world.write(name, text);
    }
    let (plan, path) = init(&site);
    let run = |site: &Site, job: &str, lines: &[&str]| -> Vec<Value> {
        let input: String = lines.iter().map(|line| format!("{}\n", shell(line))).collect();
        Ran::fed(site.world.command(&["calls", "--job", job]).env("PATH", &path), input.as_bytes())
            .ok()
            .lines()
    };
    let show = format!("cat {}", tool.lockfile);

    site.plan(&plan);
    let answers = run(&site, "newest", &[tool.add, &show, tool.publish]);
    passed(&answers[0]);
    let young_lock = passed(&answers[1]).to_owned();
    assert!(young_lock.contains(YOUNG) && young_lock.contains(tool.locked), "{young_lock}");
    assert!(!young_lock.contains("127.0.0.1") && !young_lock.contains("pinion"), "{young_lock}");
    // A list of requirements is ordinary source.
    assert_eq!(site.change("newest", tool.lockfile)["held"], !tool.lockfile.ends_with(".txt"));
    failed(&answers[2]);
    assert!(
        site.server.requests().iter().all(|request| matches!(&*request.method, "GET" | "HEAD"))
    );

    let _proxy = upstream(&mut site);
    site.plan(&plan.replace("\nurl = ", "\nmin_age_days = 3\nurl = "));
    let answers = run(&site, "aged", &[tool.add_young, tool.add, &show]);
    failed(&answers[0]);
    let said = answers[0]["notes"].to_string();
    assert!(
        said.contains("1.1.0 is 0 hours old") && said.contains("min_age_days (line"),
        "{answers:#?}"
    );
    passed(&answers[1]);
    assert!(passed(&answers[2]).contains(OLD) && !passed(&answers[2]).contains(YOUNG));
    assert!(site.world.read("../proxy.log").contains(&format!("CONNECT {}", site.server.address)));

    // Once the person has taken the young release, a new job gets it.
    let paths = [tool.lockfile, tool.files[0].0].into_iter();
    let changed = paths.filter(|path| !site.change("newest", path).is_null());
    let accepted = changed.flat_map(|path| ["--accept", path]);
    Ran::of(site.world.command(&["apply", "--job", "newest"]).args(accepted)).ok();
    let before = site.server.requests().len();
    passed(&run(&site, "locked", &[tool.restore])[0]);
    assert!(site.server.requests()[before..].iter().any(|request| request.path.contains(YOUNG)));
}

const NPM: Tool = Tool {
    files: &[("package.json", r#"{"name":"app","version":"0.1.0"}"#)],
    add: "npm install tiny",
    add_young: "npm install tiny@1.1.0",
    lockfile: "package-lock.json",
    locked: "https://docs.example.com/npm/tiny/-/tiny-",
    restore: "npm ci",
    publish: "npm publish --//docs.example.com/npm/:_authToken=own",
};

#[test]
#[ignore = "needs npm, python3 and tinyproxy"]
fn npm() {
    installs(NPM);
}

#[test]
#[ignore = "needs pnpm, python3 and tinyproxy"]
fn pnpm() {
    installs(Tool {
        add: "pnpm add tiny",
        add_young: "pnpm add tiny@1.1.0",
        lockfile: "pnpm-lock.yaml",
        locked: "tiny@",
        restore: "rm -rf node_modules && pnpm install --frozen-lockfile --store-dir /tmp/store",
        publish: "echo //docs.example.com/npm/:_authToken=own >~/.npmrc; pnpm publish --no-git-checks",
        ..NPM
    });
}

#[test]
#[ignore = "needs yarn, python3 and tinyproxy"]
fn yarn() {
    installs(Tool {
        add: "yarn add tiny",
        add_young: "yarn add --non-interactive tiny@1.1.0",
        lockfile: "yarn.lock",
        restore: "rm -rf node_modules && yarn install --frozen-lockfile",
        publish: "NPM_AUTH_TOKEN=own yarn publish --non-interactive",
        ..NPM
    });
}

const UV: Tool = Tool {
    files: &[(
        "pyproject.toml",
        "[project]\nname = 'app'\nversion = '0.1'\nrequires-python = '>=3.8'\n",
    )],
    add: "uv add tiny",
    add_young: "uv add tiny==1.1.0",
    lockfile: "uv.lock",
    locked: "https://other.example.com/f/tiny-",
    restore: "rm -rf .venv && uv sync --frozen",
    publish: "python3 -m pip download -q -d /tmp/out tiny && uv publish -t own --publish-url https://docs.example.com/pypi/ /tmp/out/*.whl",
};

#[test]
#[ignore = "needs uv, pip and tinyproxy"]
fn uv() {
    installs(UV);
}

#[test]
#[ignore = "needs uv, pip and tinyproxy"]
fn pip() {
    installs(Tool {
        add: "python3 -m pip install -t /tmp/lib tiny && python3 -m pip freeze --path /tmp/lib >requirements.txt",
        add_young: "python3 -m pip install -t /tmp/lib tiny==1.1.0",
        lockfile: "requirements.txt",
        locked: "tiny==",
        restore: "python3 -m pip install -t /tmp/lib -r requirements.txt",
        ..UV
    });
}

#[test]
#[ignore = "needs python3 and tinyproxy"]
fn cargo() {
    installs(Tool {
        files: &[
            ("Cargo.toml", "[package]\nname = 'app'\nversion = '0.1.0'\nedition = '2021'\n"),
            ("src/lib.rs", ""),
        ],
        add: "cargo add tiny@1 && cargo fetch",
        add_young: "cargo add tiny@=1.1.0 && cargo fetch",
        lockfile: "Cargo.lock",
        locked: "source = \"registry+https://",
        restore: "cargo fetch --locked",
        publish: "CARGO_REGISTRIES_PINION_TOKEN=own cargo publish --no-verify --registry pinion",
    });
}

#[test]
#[ignore = "needs go, curl, python3 and tinyproxy"]
fn go() {
    installs(Tool {
        files: &[("go.mod", "module app\n\ngo 1.19\n")],
        add: "GOSUMDB=off go get example.com/tiny",
        add_young: "GOSUMDB=off go get example.com/tiny@v1.1.0",
        lockfile: "go.sum",
        locked: "example.com/tiny",
        restore: "GOSUMDB=off go mod download",
        publish: "curl -fsST go.mod https://docs.example.com/go/example.com/app/@v/v1.0.0.mod",
    });
}

#[test]
#[ignore = "needs curl and python3"]
fn a_registry_gets_its_token_and_only_reads_with_nothing_of_the_client_s() {
    let site = registry::start();
    let table = |kind: &str, path: &str| {
        format!(
            "[[network.registry]]\nkind = '{kind}'\nurl = 'https://{LISTED}/{path}'\n\
             token_env = 'API_TOKEN'\nmin_age_days = 3\n"
        )
    };
    let tables = [("npm", "npm"), ("npm", "undated"), ("pypi", "pypi"), ("go", "go")];
    site.plan(&(CONTAIN.to_owned() + &tables.map(|(kind, path)| table(kind, path)).concat()));
    let get = |rest: &str| {
        format!(
            "curl --fail-with-body -sS -o /tmp/out -A leak -H 'X-A: leak' https://{rest} || ! cat /tmp/out"
        )
    };
    let reads = [
        get(&format!("{LISTED}/pypi/tiny/ -X GET -d leak")),
        get(&format!("{FILES}/f/tiny-{OLD}-py3-none-any.whl")),
        get(&format!("{LISTED}/go/example.com/tiny/@v/v{OLD}.zip")),
        get(&format!("{LISTED}/go/sumdb/sum.example.com/supported")),
        "test -z \"$API_TOKEN\"".into(),
    ];
    // A lockfile of the job's own making lets nothing through.
    let forged = format!("echo tiny=={YOUNG} >requirements.txt; ");
    let refused = [
        (get(&format!("{LISTED}/npm/tiny -X PUT -d leak")), "only reads"),
        (get(&format!("{LISTED}/npm/tiny?leak")), "only reads"),
        (get(&format!("{LISTED}/leak")), "only reads"),
        (get(&format!("{FILES}/leak/tiny-{OLD}-py3-none-any.whl")), "only reads"),
        (forged + &get(&format!("{FILES}/f/tiny-{YOUNG}-py3-none-any.whl")), "is 0 hours old"),
        (get(&format!("{LISTED}/npm/tiny/-/tiny-{YOUNG}.tgz")), "is 0 hours old"),
        (get(&format!("{LISTED}/go/example.com/tiny/@v/v{YOUNG}.zip")), "is 0 hours old"),
        (
            get(&format!("{LISTED}/undated/tiny")),
            "no dates for tiny, which network.registry[1].min_age_days (line 15",
        ),
    ];
    let lines = reads.iter().chain(refused.iter().map(|(line, _)| line));
    let answers = run(&site, "j", &Vec::from_iter(lines.map(String::as_str)));
    answers[..reads.len()].iter().for_each(|answer| _ = passed(answer));
    for (answer, (line, why)) in answers[reads.len()..].iter().zip(&refused) {
        failed(answer);
        assert!(answer["stdout"].as_str().unwrap().contains(why), "{line}: {answer:#}");
    }
    for request in site.server.requests() {
        assert!(!format!("{request:?}").contains("leak") && request.body.is_empty(), "{request:?}");
        assert!(!request.path.contains(YOUNG) || request.path.ends_with(".info"), "{request:?}");
        let login = request.header("authorization");
        assert_eq!(login.is_some(), request.header("host") == Some(LISTED), "{request:?}");
        assert!(!request.path.starts_with("/npm") || login == Some(&format!("Bearer {VALUE}")));
    }
}

#[test]
#[ignore = "needs curl and python3"]
fn a_pinned_requirement_is_offered_however_it_was_saved() {
    let site = registry::start();
    site.plan(&format!(
        "{CONTAIN}[[network.registry]]\nkind = 'pypi'\nurl = 'https://{LISTED}/pypi'\nmin_age_days = 3\n"
    ));
    let utf16 = "\u{feff}tiny==1.1.0\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files: [(Vec<u8>, bool); 6] = [
        (utf16, true),
        ("tiny==1.1.0\t# why\n".into(), true),
        ("tiny (==1.1.0)\n".into(), true),
        ("tiny==1.1.0.0\n".into(), true),
        ("tiny==1.1.0.1\n".into(), false),
        ("# tiny==1.1.0\n".into(), false),
    ];
    let list = format!("curl -fsS https://{LISTED}/pypi/tiny/");
    for (at, (content, is_offered)) in files.into_iter().enumerate() {
        site.world.write("requirements.txt", content);
        let answers = run(&site, &format!("j{at}"), &[list.as_str()]);
        assert_eq!(passed(&answers[0]).contains(YOUNG), is_offered, "file {at}");
    }
}

#[test]
#[ignore = "needs curl"]
fn a_registry_that_wants_a_login_is_named_with_the_cure() {
    let site = Site::new(World::new(), |request, out| {
        reply(out, if request.path.ends_with("/absent") { 404 } else { 401 }, &[], b"")
    });
    let table = |path: &str| {
        format!("[[network.registry]]\nkind = 'npm'\nurl = 'https://{LISTED}/{path}'\n")
    };
    site.plan(&format!("{CONTAIN}{}{}token_env = 'API_TOKEN'\n", table("a"), table("b")));
    let lines =
        ["a/tiny", "b/tiny", "b/absent"].map(|it| format!("curl -fsS https://{LISTED}/{it}"));
    let answers = run(&site, "j", &lines.each_ref().map(String::as_str));
    answers.iter().for_each(failed);
    let notes = |at: usize| answers[at]["notes"].to_string();
    assert!(notes(0).contains("add `token_env` beside network.registry[0].url"), "{answers:#?}");
    assert!(
        notes(1).contains("refused the token of network.registry[1].token_env"),
        "{answers:#?}"
    );
    assert!(!notes(1).contains(VALUE) && !notes(2).contains("token"), "{answers:#?}");
}
