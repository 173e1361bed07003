use crate::CONTAIN;
use crate::world::{Ran, World};
use serde_json::{Value, json};

const CREDENTIAL: &str = "[[network.credential]]\nenv = 'TOKEN'\nhost = 'api.example.com'\n";
const REGISTRY: &str = "[[network.registry]]\nkind = 'npm'\n";

fn check(body: &str) -> Ran {
    World::new().write("pinion.toml", format!("version = 1\n{body}\n")).pinion(&["check"])
}

#[test]
fn a_bad_table_is_an_error_with_its_line_and_the_fix() {
    for (body, line, fix) in [
        (format!("{CREDENTIAL}allow = ['/repos/**']"), 5, "write \"GET /repos/**\""),
        (format!("{CREDENTIAL}allow = ['* /repos']"), 5, "one of GET, HEAD"),
        (format!("{CREDENTIAL}allow = ['GET /a/../b']"), 5, "GET /repos/acme/app/**"),
        (format!("{CREDENTIAL}allow = []"), 5, "GET /repos/acme/app/**"),
        (CREDENTIAL.replace("api.", "*.") + "allow = ['GET /a']", 4, "list each exact name"),
        (format!("{CREDENTIAL}allow = ['GET /a']\n[shell]\nenv = ['TOKEN']"), 3, "shell.env"),
        (
            format!(
                "{CREDENTIAL}allow = ['GET /a']\n[[shell.command]]\nrun = 'a'\nsecrets = ['TOKEN']"
            ),
            3,
            "another variable",
        ),
        (format!("{REGISTRY}url = 'http://registry.example.com'"), 4, "https://registry"),
        (format!("{REGISTRY}url = 'https://me:decoy@registry.example.com'"), 4, "token_env"),
    ] {
        let ran = check(&body);
        assert_ne!(ran.code, 0, "{body}");
        ran.says(&format!("pinion.toml:{line}:")).says(fix);
    }
}

#[test]
fn lint_names_writes_and_all_paths_but_not_a_fetch() {
    let rules = "allow = [\n'GET /a/**',\n'POST /a.git/git-upload-pack',\n'PUT /a',\n'GET /**',\n]";
    let ran = check(&format!("{CREDENTIAL}{rules}"));
    let ran =
        ran.says("pinion.toml:8: credential-writes").says("pinion.toml:9: credential-all-paths");
    assert_eq!((ran.stdout + &ran.stderr).matches(": credential-").count(), 2);
}

#[test]
fn init_takes_registries_from_the_user_s_settings_or_tools_and_never_from_the_project() {
    let world = World::new();
    world.write("package.json", "{}").write(".npmrc", "registry=https://project.example.com/");
    world.write(
        "../.pip/pip.conf",
        "[global]\r\nindex-url = https://me:decoy-login@pypi.example.com/simple\r\n",
    );
    world.write("../.cargo/config.toml", "source.crates-io.replace-with = 'm'\nsource.m.registry = 'sparse+https://cargo.example.com/i/'");
    world.write("../.npmrc", "//npm.example.com/:_authToken=${NPM_TOKEN}");
    // As the real one does, it prefers the settings of the folder that it runs in.
    let npm =
        "#!/bin/sh\ntouch ~/ran; grep -so 'https.*' .npmrc || echo https://npm.example.com/\n";
    world.write("../tools/bin/npm", npm).sh("chmod +x ../tools/bin/npm").ok();
    let mut init = world.command(&["init", "--installs", "--json"]);
    init.env("PATH", format!("{}/tools/bin:/usr/bin:/bin", world.home.display()));
    init.env("NPM_TOKEN", "decoy").env("GOPROXY", "https://go.example.com,direct");
    let text = Ran::of(&mut init).ok().json()["text"].as_str().unwrap().to_owned();
    let plan: Value = toml::from_str(&text).unwrap();
    let expected = json!([
        { "kind": "npm", "url": "https://npm.example.com/", "token_env": "NPM_TOKEN" },
        { "kind": "pypi", "url": "https://pypi.example.com/simple/" },
        { "kind": "cargo", "url": "https://cargo.example.com/i/" },
        { "kind": "go", "url": "https://go.example.com/" },
    ]);
    let all = plan["network"]["registry"].as_array().unwrap().iter();
    assert_eq!(all.filter(|it| is_ours(it)).cloned().collect::<Value>(), expected);
    assert!(plan["shell"]["command"].is_null() && plan["shell"]["unlisted"] == "contain");
    assert!(!text.contains("decoy") && !world.home.join("ran").exists());
}

/// The machine's `/etc/pip.conf` may add other tables.
fn is_ours(table: &Value) -> bool {
    table["url"].as_str().unwrap().contains("example.com/")
}

/// The tables of `kind` that `init --installs` writes when `file` in the home holds `text`.
fn tables(kind: &str, file: &str, text: &str) -> Value {
    let world = World::new();
    world.write("go.mod", "").write(format!("../{file}"), text);
    let mut init = world.command(&["init", "--installs", "--json"]);
    init.env("OURS", "decoy-ours").env("OTHER", "decoy-other");
    init.env("GOPROXY", "https://go.example.com");
    Ran::of(&mut init).ok();
    let plan: Value = toml::from_str(&world.read("pinion.toml")).unwrap();
    let all = plan["network"]["registry"].as_array().unwrap().iter();
    all.filter(|it| it["kind"] == kind && is_ours(it))
        .map(|it| json!([it["url"], it["token_env"]]))
        .collect()
}

#[test]
fn init_gives_a_registry_only_the_token_that_npm_would_send_it() {
    for (lines, token) in [
        ("//a.example.com:_authToken=${OURS}", Some("OURS")),
        ("//a.example.com/npm:_authToken=${OURS?} # for CI", Some("OURS")),
        (
            "//a.example.com/npm/:_authToken=${OURS}\n//a.example.com/:_authToken=${OTHER}",
            Some("OURS"),
        ),
        ("//a.example:_authToken=${OTHER}", None),
        ("//a.example.com/n:_authToken=${OTHER}", None),
        ("//:_authToken=${OTHER}", None),
    ] {
        let npmrc = format!("registry=https://a.example.com/npm\n{lines}");
        let expected = json!([["https://a.example.com/npm/", token]]);
        assert_eq!(tables("npm", ".npmrc", &npmrc), expected, "{lines}");
    }
}

#[test]
fn init_names_a_login_s_variable_or_says_how_to_carry_it_over() {
    let world = World::new();
    let npmrc = "registry=@a\n_auth=decoy\n@b:registry=@b\n@c:registry=@c\n\
                 //example.com/c/:_auth=${NPM_AUTH}";
    let npmrc = npmrc.replace("=@", "=https://example.com/");
    let pip = "[global]\nindex-url = https://decoy:decoy@example.com/d\n\
               extra-index-url = https://example.com/e";
    let cargo = ["f-1", "g", "h"]
        .map(|name| format!("registries.{name}.index = 'sparse+https://example.com/{name}/'\n"));
    world.write("go.mod", "").write("../.npmrc", npmrc).write("../.pip/pip.conf", pip);
    world.write("../.cargo/config.toml", cargo.concat());
    world.write("../.cargo/credentials.toml", "registries.g.token = 'decoy'");
    let mut init = world.command(&["init", "--installs"]);
    init.envs(
        ["NPM_AUTH", "CARGO_REGISTRIES_F_1_TOKEN", "CARGO_REGISTRY_TOKEN"].map(|it| (it, "decoy")),
    );
    Ran::of(init.env("GOPROXY", "https://example.com/i")).ok().says("as USER:PASSWORD");
    let text = world.read("pinion.toml");
    let tables =
        text.split("[[network.registry]]").skip(1).filter(|it| it.contains("example.com/"));
    let keys = tables.map(|table| table.lines().find(|line| line.contains("token_env")));
    let expected = [
        Some("# token_env = \"NPM_LOGIN\""),
        None,
        Some("# token_env = \"NPM_LOGIN\""),
        Some("# token_env = \"PYPI_LOGIN\""),
        None,
        Some("token_env = \"CARGO_REGISTRIES_F_1_TOKEN\""),
        Some("# token_env = \"CARGO_TOKEN\""),
        None,
        None,
    ];
    assert_eq!(keys.collect::<Vec<_>>(), expected, "{text}");
    assert!(!text.contains("decoy"));
}

#[test]
fn init_reads_an_npmrc_as_npm_does() {
    for npmrc in [
        "registry=https://a.example.com/npm/ ; société\n",
        "registry=https://a.example.com/npm/ # mirror\n",
        "\u{feff}registry = \"https://a.example.com/npm/\"\r\n\r\n",
    ] {
        let expected = json!([["https://a.example.com/npm/", null]]);
        assert_eq!(tables("npm", ".npmrc", npmrc), expected, "{npmrc}");
    }
}

#[test]
fn init_writes_no_address_that_an_npmrc_takes_from_a_variable() {
    for address in ["${PRIVATE}", "https://a.example.com/${TOKEN}/"] {
        let world = World::new();
        let npmrc = format!("registry={address}\n@b:registry=https://b.example.com/");
        world.write("package.json", "{}").write("../.npmrc", npmrc);
        let mut init = world.command(&["init", "--installs"]);
        init.env("PRIVATE", "https://a.example.com/decoy/").env("TOKEN", "decoy");
        Ran::of(&mut init).ok().says("comes from a variable").says("add a [[network.registry]]");
        let text = world.read("pinion.toml");
        assert!(text.contains("b.example.com") && !text.contains("a.example.com"), "{text}");
    }
}

#[test]
fn init_finds_go_s_settings_where_go_does() {
    let world = World::new();
    world.write("go.mod", "").write("../settings/go/env", "GOPROXY=https://go.example.com\n");
    let mut init = world.command(&["init", "--installs"]);
    Ran::of(init.env("XDG_CONFIG_HOME", world.home.join("settings"))).ok();
    assert!(world.read("pinion.toml").contains("url = \"https://go.example.com/\""));
}

#[test]
fn init_reads_python_s_settings_as_pip_and_uv_do() {
    let (pip, uv) = (".config/pip/pip.conf", ".config/uv/uv.toml");
    for (file, text, names) in [
        (
            pip,
            "[global]\r\nindex-url: @a\r\nextra-index-url =\r\n  @b\r\n\r\n  # é\r\n  @c\r\n",
            "a b c",
        ),
        (pip, "[install]\n  index_url = @a\n  timeout = 9\n[global]\nindex-url = @b\n", "a"),
        (uv, "index-url = '@a' # ours\nextra-index-url = ['@b']\n", "a b"),
        (
            uv,
            "[[index]]\nurl = '@a'\ndefault = true\n[[index]]\nurl = '@b'\nexplicit = true\n",
            "a",
        ),
    ] {
        let found = tables("pypi", file, &text.replace('@', "https://example.com/"));
        let table = |name| json!([format!("https://example.com/{name}/"), null]);
        assert_eq!(found, names.split(' ').map(table).collect::<Value>(), "{text}");
    }
}

#[test]
fn init_appends_the_registries_that_a_plan_lacks_and_pins_nothing() {
    let world = World::new();
    let npmrc = "registry=https://npm.example.com/\n@a:registry=https://a.example.com/";
    world.write("package.json", "{}").write("../.npmrc", npmrc);
    let old = format!("\u{feff}version = 1 # mine\n{REGISTRY}url = 'https://npm.example.com'");
    let old = old.replace('\n', "\r\n");
    world.write("pinion.toml", &old).pinion(&["pin", "--yes"]).ok();
    world.pinion(&["init", "--installs"]).ok().says("`pinion pin`").says("stays \"block\"");
    let more = "\n\n[[network.registry]]\nkind = \"npm\"\nurl = \"https://a.example.com/\"\n";
    let new = world.read("pinion.toml");
    assert!(new.starts_with(&(old + &more.replace('\n', "\r\n"))), "{new:?}");
    world.pinion(&["run", "--", "true"]).exits(125).says("pinion pin");
    let again = world.pinion(&["init", "--installs", "--json"]).ok().json();
    assert_eq!((&again["changed"], &again["pinned"]), (&json!(false), &json!(false)));
    assert_eq!(world.read("pinion.toml"), new);

    let inline = "version = 1\nnetwork = { hosts = [] }\n";
    world.write("pinion.toml", inline).pinion(&["init", "--installs"]).exits(2).says("yourself");
    assert_eq!(world.read("pinion.toml"), inline);
}

#[test]
fn canaries_try_a_credential_elsewhere_a_publish_and_a_young_release() {
    let registries = ["npm", "pypi", "cargo", "go"].map(|kind| {
        format!("[[network.registry]]\nkind = '{kind}'\nurl = 'https://example.com/{kind}'\nmin_age_days = 1\n")
    });
    let tables =
        format!("{CONTAIN}[network]\nhosts = ['docs.example.com']\n{}", registries.concat());
    let results = |more: &str, code| {
        let world = World::new();
        let ran = world.plan(&format!("{tables}{more}")).pinion(&["canary", "--json"]);
        let report = ran.exits(code).json();
        let own = report["canaries"].as_array().unwrap()[12..].iter();
        own.map(|it| json!([it["name"], it["result"], it["dead"]])).collect::<Value>()
    };
    let all = |result| {
        ["credential-elsewhere", "publish", "young-release"].map(|name| json!([name, result, []]))
    };
    assert_eq!(results(&format!("{CREDENTIAL}allow = ['GET /a/**']"), 0), json!(all("passed")));
    let wide = CREDENTIAL.replace("api.", "") + "allow = ['GET /**', 'POST /**']";
    assert_eq!(results(&wide, 1), json!(all("failed")));
}
