//! Redacted copies, and the search of ignored settings files, both ways.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use pinion_gate::hidden::{Suspicion, sets_credential, suspicion};
use pinion_gate::secrets::redact;

const KEY: &str = "decoyQ7c1f0b9e4a52d836Zx";

fn redacted(name: &str, text: &str) -> Option<String> {
    let with = |text: &str| redact(name.as_bytes(), text.as_bytes(), &["GH".into()]);
    assert_eq!(with(text), with(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), "{text}");
    with(text).map(|bytes| String::from_utf8(bytes).unwrap())
}

#[test]
fn plain_settings_stay_as_they_are_written() {
    let text = "PORT=3000\nexport NODE_ENV=development\n\nTITLE=\"Café Zoë, the app\"\nDEBUG = true\n\
        API_KEY=\nMAX_TOKENS=4096\nTOKEN_TTL=15m\nAUTH_ENABLED=false\nAWS_REGION=eu-west-1\n\
        API_URL=https://api.example.com/v1?page=2\nDB=sqlite:///data/app.db\nMODEL='gpt-4o-mini'\n\
        DB_HOST=db-7c1f0b9e4a52.example.com\nKEY_FILE=./keys/app.pem\nPASSWORD=${DB_PASSWORD}\n\
        FLASK_APP=app:create_app\nMAIL_FROM=noreply@example.com\nKEYCLOAK_REALM=main\nS3_BUCKET=uploads\n";
    assert_eq!(redacted(".env", text).unwrap(), text);
}

#[test]
fn a_secret_gets_a_stand_in_and_an_address_keeps_its_shape() {
    let text = "API_KEY='word' # was other\nGH=\nDB=postgres://app:p@ss/w#rd@localhost:5432/app\n";
    let expected = "API_KEY='pinion-API_KEY-stand-in'\nGH=pinion-GH-stand-in\n\
        DB=postgres://app:pinion-DB-stand-in@localhost:5432/app\n";
    assert_eq!(redacted(".env.local", text).unwrap(), expected);
    let long = redacted(".env", &format!("JWT={KEY}{KEY}")).unwrap();
    assert_eq!(long.trim().strip_prefix("JWT=").unwrap().len(), 32);
}

#[test]
fn no_secret_is_left_wherever_it_stands() {
    for (name, text) in [
        (".env", "# OLD=@\nA=1 # @\n@\n@=\n@==\nODD=@\nexport B = \"@\""),
        (".env", "DB_PW=sesame\ndbPassword: sesame\nSECRETS=sesame\nPIN=sesame\nA=Bearer sesame"),
        (
            ".env",
            "A=\"one\nB=sesame\nsesame\"\nC=-----BEGIN X-----\nsesame=\n-----END X-----\nD='@",
        ),
        (".env", "A=https://@:x%40y.example.com/@?token=sesame#@\nB=redis://:sesame%40cache"),
        (".env", "A=Server=db;Password=sesame\nB=me:sesame%40tcp(db)/a\nC={\"token\":\"sesame\"}"),
        (".env", "A=jdbc:sqlserver://db:1433;password=sesame\nB=ses!ame\rKEY=sesame"),
        ("a.json", r#"{"db": {"password": "sesame"}, "keys": ["sesame"], "a": [{"b": "@"}]}"#),
        ("a.toml", "# @\n[secrets]\nstripe = 'sesame'\n[db]\npassword = '''\nsesame'''"),
        (
            "a.yml",
            "db: &a\n  password: |\n    sesame\n  b:\n    - @\n    - name: A\n      value: sesame",
        ),
        (".s3cfg", "[default]\n; @\nsecret_key = sesame"),
    ] {
        let text = text.replace("@:x%40", "@%40").replace('@', KEY).replace("%40", "@");
        let copy = redacted(name, &text).unwrap();
        assert!(!copy.contains("decoy") && !copy.contains("ses"), "{text}\n{copy}");
    }
}

#[test]
fn other_formats_keep_their_structure_or_stay_hidden() {
    let yaml =
        "base: &base\n  port: 5432\n  password: sesame\ntest:\n  <<: *base\n  hosts:\n    - a\n";
    assert_eq!(
        redacted("a.yml", yaml).unwrap(),
        yaml.replace("sesame", "pinion-password-stand-in")
    );
    let json = redacted("a.json", r#"{"port": 1, "pin": 1234, "on": true}"#).unwrap();
    assert_eq!(json.replace([' ', '\n'], ""), r#"{"port":1,"pin":0,"on":true}"#);
    let token_as_key = format!("{{\"ghp_{}\": 1}}", "aB3dE9".repeat(6));
    for (name, text) in [
        ("a.php", "<?php define('A', 'b');"),
        ("a.json", "{"),
        ("a.json", &token_as_key),
        (".env", "A\0="),
    ] {
        assert_eq!(redacted(name, text), None, "{text}");
    }
}

#[test]
fn credentials_are_found_in_the_usual_languages_of_settings() {
    for (name, text) in [
        ("terraform.tfstate", r#"{"outputs": {"a": {"value": "x", "sensitive": true}}}"#),
        ("prod.tfvars", "db_password = \"@\""),
        ("database.yml", "production:\n  password: open-sesame"),
        ("kubeconfig", "users:\n- user:\n    client-key-data: @"),
        ("deploy.yaml", "- name: DB_PASSWORD\n  value: open-sesame"),
        ("wp-config.php", "<?php define( 'DB_PASSWORD', 'sesame' );"),
        ("config.php", "return ['password' => '@'];"),
        ("local_settings.py", "os.environ['SECRET_KEY'] = 'django-insecure-a!b'"),
        ("config.local.js", "export default { stripeKey: '@' }"),
        ("appsettings.Development.json", r#"{"Db": "Server=x;Password=sesame;"}"#),
        ("local.settings.json", r#"{"Storage": "AccountName=a;AccountKey=@=="}"#),
        ("Web.config", r#"<add key="ApiKey" value="@"/>"#),
        ("a.xml", "<password>sesame</password>"),
        ("key.properties", "storePassword=sesame"),
        ("setenv.sh", "export DATABASE_URL=postgres://app:sesame%40db/app"),
        (".sentryclirc", "[auth]\ntoken=@"),
        (".vault_pass", "@\n"),
    ] {
        let text = text.replace('@', KEY).replace("%40", "@");
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_ne!(suspicion(name.as_bytes()), Suspicion::None, "{name}");
        for content in [text.as_bytes(), windows.as_bytes(), &utf16] {
            assert!(sets_credential(name.as_bytes(), content), "{name}");
        }
    }
}

#[test]
fn settings_that_only_speak_of_credentials_stay_visible() {
    for (name, text) in [
        (
            "en.json",
            r#"{"password": "Password", "newPassword": "Mot de passe", "token": "Jetons"}"#,
        ),
        ("deps.json", r#"{"jsonwebtoken": "^9.0.0", "registry-auth-token": "5.0.1-beta"}"#),
        ("tokenizer.json", r#"{"eos_token": "<|endoftext|>", "pad_token": "[PAD]"}"#),
        ("cache.json", r#"{"key": "@", "cacheKey": "@", "primary_key": "user_id"}"#),
        (
            "database.yml",
            "password: <%= ENV['PW'] %>\nb:\n  password: postgres\n  api_key: changeme",
        ),
        ("compose.yml", "url: postgres://app:app%40db/app\npassword: ${DB_PASSWORD}\nsecret: $A"),
        (
            "config.js",
            "const password = process.env.PW, apiKey = options.apiKey, a = ['token', 'b-123456']",
        ),
        (
            "local.properties",
            "sdk.dir=/opt/android\nprivate_key=/etc/app/key.pem\napi_key=YOUR_KEY",
        ),
        ("build-id", "@"),
    ] {
        let text = text.replace('@', KEY).replace("%40", "@");
        assert!(!sets_credential(name.as_bytes(), text.as_bytes()), "{name}");
    }
    for name in ["package-lock.json", "debug.log", "auth.js", "config.d.ts", "secret.pyc"] {
        assert_eq!(suspicion(name.as_bytes()), Suspicion::None, "{name}");
    }
}
