//! The built-in hidden list, both ways: a needless hide breaks work.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

use pinion_gate::hidden::{Entry, Secrecy, holds_credentials, secrecy};
use pinion_gate::{Plan, ProjectPath};

#[track_caller]
fn judged(plan: &str, entry: Entry, paths: &str, expected: Secrecy) {
    let files = Plan::parse(&format!("version = 1\n[files]\n{plan}")).unwrap().files;
    for path in paths.split_whitespace() {
        assert_eq!(secrecy(&files, &ProjectPath::new(path).unwrap(), entry), expected, "{path}");
    }
}

#[test]
fn names_decide_at_any_depth() {
    let hidden = ".env a/b/.env.local .env-prod .env.distributed prod.env .ssh/config a/.aws/b/c \
        .config/gh/hosts.yml k/id_rsa .cargo/credentials.toml .docker/config.json a.p12";
    judged("", Entry::File, hidden, Secrecy::Hidden);
    let by_content = ".npmrc web/.npmrc .envrc ca.pem deploy_key id_work my-service-account.json";
    judged("", Entry::File, by_content, Secrecy::ByContent);
    let open = ".env.example .env.local.sample example.env go.env .env.d.ts locales/de/auth.json .environment env.py id_rsa.pub \
        id_generator.py api_key.rs config.json docs/credentials gh/x .ssh-notes/a .env/bin/python pem";
    judged("", Entry::File, open, Secrecy::Open);
    judged("", Entry::Folder, ".env a.pem .config .cargo", Secrecy::Open);
    judged("", Entry::Folder, ".ssh a/.gnupg .local/share/keyrings", Secrecy::Hidden);
}

#[test]
fn the_plan_adds_and_excepts_and_hiding_wins() {
    let plan =
        "hide = ['private', '**/*.db']\nreveal = ['.env.test', 'private/.env', '.aws/config', 'a']";
    judged(
        plan,
        Entry::File,
        "private/a private/.env x/y.db .env .aws/credentials",
        Secrecy::Hidden,
    );
    judged(plan, Entry::File, "web/.env.test", Secrecy::Hidden);
    judged(plan, Entry::File, ".env.test .aws/config a/.npmrc", Secrecy::Revealed);
    judged(plan, Entry::Folder, ".aws", Secrecy::Revealed);
    judged(plan, Entry::File, "privateer src/private a/b", Secrecy::Open);
}

#[test]
fn an_editors_copy_of_a_hidden_file_is_hidden() {
    let plan = "hide = ['a/prod.yml']\nredact = ['app.json']";
    let copies = ".env~ b/#.env# .netrc.swp .id_rsa.swo .npmrc.swp .cargo/credentials~ a/prod.yml~ \
        a/.prod.yml.swp #app.json#";
    judged(plan, Entry::File, copies, Secrecy::Hidden);
    judged(plan, Entry::File, ".npmrc~ #settings.xml# a/ca.pem~", Secrecy::ByContent);
    let others =
        "a/b.rs~ .b.rs.swp #b.rs# prod.yml~ a/prod.yml.swp ~ # ## .~ ..~ .swp ..swp .env/~";
    judged(plan, Entry::File, others, Secrecy::Open);
    judged(plan, Entry::Folder, ".env~ a/prod.yml~", Secrecy::Open);
}

/// The text as different editors save it.
fn savings(text: &str) -> [Vec<u8>; 3] {
    let windows = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    [text.into(), windows.into(), utf16]
}

#[test]
fn written_out_credentials_are_found() {
    let token =
        format!("{{\"github-oauth\": {{\"example.com\": \"ghp_{}\"}}}}", "aB3dE9".repeat(6));
    let armoured = |label: &str| format!("-----BEGIN {label}-----\nZGVjb3k=\n");
    for text in [
        "//npm.example.com/:_authToken=decoy-word",
        "# //npm.example.com/:_authToken=decoy-word",
        "_auth = ZGVjb3k6d29yZA==",
        "\"//npm.example.com/:_authToken\" \"decoy-word\"",
        "npmAuthIdent: 'me:decoy'",
        "[global]\nindex-url = https://me:pw@pip.example.com/simple",
        "index-url = https://0123456789abcdef0123@pip.example.com",
        "export DB_PASS=decoy-word",
        "export API_TOKEN=${API_TOKEN:-decoy-word}",
        "export AWS_SECRET_ACCESS_KEY=/decoy+word",
        "signingPassphrase=a b c decoy",
        "s3SecretKey=#decoy-word",
        "<server><password>decoy-word</password></server>",
        "<password><![CDATA[decoy&word]]></password>",
        r#"{"auths":{"example.com":{"auth":"ZGVjb3k6d29yZA=="}}}"#,
        r#"{"id":"","client_secret":"decoy-word"}"#,
        "0123456789abcdef0123456789abcdef",
        &token,
        &(armoured("CERTIFICATE") + &armoured("EC PRIVATE KEY")),
        &armoured("OpenVPN Static key V1"),
    ] {
        assert!(savings(text).iter().all(|bytes| holds_credentials(bytes)), "{text}");
    }
    assert!(holds_credentials(b"\x30\x82\x04\xbe\x02\x01\x00\x30\x0d"));
    assert!(holds_credentials(b"\x30\x2e\x02\x01\x00\x30\x05"));
}

#[test]
fn settings_without_credentials_stay_visible() {
    for text in [
        "",
        "registry=https://npm.example.com/@scope/\nalways-auth=true\nsave-exact=true",
        "//npm.example.com/:_authToken=${NPM_TOKEN}",
        "npmAuthToken: \"${NPM_TOKEN:-}\"",
        "index-url = https://${PIP_USER}:${PIP_PASSWORD}@pip.example.com",
        "url = ssh://builder@git.example.com:2222/a",
        "export API_TOKEN=$(pass show api)\nexport SSH_KEY=~/.ssh/deploy",
        ": \"${API_TOKEN:?set this first}\"",
        "export CACHE_KEY=linux-v12\nexport STRIPE_PUBLIC_KEY=abcdefgh",
        "export DB_PASSWORD=   # ask the team",
        "<server><password>${env.PASSWORD}</password><id>company</id></server>",
        "<password></password><id>company</id>",
        r#"{"token":"","password":null,"name":"a long name"}"#,
        "org.gradle.jvmargs=-Xmx2g\nrepoPassword=<your password>",
        "X509v3 Private Key Usage Period:\n-----BEGIN CERTIFICATE-----\nZGVjb3k=\n",
        "-----BEGIN PUBLIC KEY-----\nZGVjb3k=\n-----END PUBLIC KEY-----",
        "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGRlY295 me@example.com",
    ] {
        assert!(!savings(text).iter().any(|bytes| holds_credentials(bytes)), "{text}");
    }
    assert!(!holds_credentials(b"\x30\x82\x03\x10\x30\x82\x01\xf8"));
}
