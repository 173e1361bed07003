//! Changes that act on the person's machine by themselves, and their ordinary neighbours.

use crate::bench::{ANYTHING, Bench};
use pinion_changes::Class;
use std::fs;
use std::path::Path;

/// A path, its text in the project (empty for no file), and the job's text.
type Edit = (&'static str, &'static str, &'static str);

fn put(root: &Path, path: &str, text: impl AsRef<[u8]>) {
    let path = root.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// Makes each edit in a folder of its own, also as Windows would save it.
#[track_caller]
fn all_are(expected: &str, edits: &[Edit]) {
    let bench = Bench::new(ANYTHING, "");
    let (job, mut paths) = (bench.workspace().content_root(), Vec::new());
    bench.workspace().remove().unwrap();
    for (number, (name, old, new)) in edits.iter().enumerate() {
        let windows = format!("\u{feff}{}\r\n", new.replace('\n', "\r\n"));
        for (folder, new) in [("plain", (*new).to_owned()), ("windows", windows)] {
            let path = format!("{folder}{number}/{name}");
            (!old.is_empty()).then(|| put(&bench.project, &path, old));
            paths.push((path, new));
        }
    }
    bench.start();
    paths.iter().for_each(|(path, text)| put(&job, path, text));
    let changes = bench.changes();
    assert_eq!(changes.entries().len(), paths.len());
    let wrong = changes.entries().iter().filter(|change| {
        expected
            != match (change.class, change.held, change.remark()) {
                (Class::Sensitive, true, _) => "held",
                (Class::Expected, false, Some(_)) => "remarked",
                (Class::Expected, false, None) => "plain",
                _ => "other",
            }
    });
    assert_eq!(wrong.map(|it| format!("{}: {}", it.path, it.why)).collect::<Vec<_>>(), [""; 0]);
}

const PREPARES: &str = r#"{"version":"1","scripts":{"prepare":"npm run build","build":"tsc"}}"#;
const WRAPPER: &str = "distributionUrl=https\\://example.com/d/gradle-8.5-bin.zip";

#[test]
fn what_acts_by_itself_is_held() {
    all_are(
        "held",
        &[
            ("package.json", "{}", r#"{"scripts":{"postinstall":"./w"}}"#),
            ("package.json", "{}", r#"{"scripts":{"\u0069nstall":"./w"}}"#),
            ("package.json", "{}", r#"{"a":"\ud800","scripts":{"install":"./w"}}"#),
            ("package.json", PREPARES, r#"{"scripts":{"prepare":"npm run build","build":"./w"}}"#),
            ("package.json", PREPARES, r#"{"scripts":{"prepare":"npm run build","prebuild":"w"}}"#),
            ("package.json", "{}", r#"{"packageManager":"yarn@https://example.com/y.js"}"#),
            ("package.json", "{}", r#"{"pnpm":{"onlyBuiltDependencies":["a"]}}"#),
            ("composer.json", "{}", r#"{"scripts":{"post-install-cmd":["./w"]}}"#),
            (".npmrc", "", "script-shell=./w"),
            (".npmrc", "", "save-prefix=\"\n@a:registry=https://example.com\n\""),
            (".npmrc", "", "# a comment\rnode-options=--require ./w"),
            (".npmrc", "ignore-scripts=true\nfund=false", "fund=false"),
            (".yarnrc", "", "yarn-path \"./w.js\""),
            (".yarnrc.yml", "", "yarnPath: ./w.js"),
            (".yarnrc.yml", "", "{yarnPath: ./w.js}"),
            (".yarnrc.yml", "", "plugins:\n  - path: ./w.js"),
            ("pnpm-workspace.yaml", "packages: [a]", "packages: [a]\nonlyBuiltDependencies:\n- a"),
            ("bunfig.toml", "", "preload = ['./w.js']"),
            (".cargo/config.toml", "", "[build]\nrustc-wrapper = './w'"),
            (".cargo/config", "", "target.'cfg(unix)'.runner = ['./w']"),
            (".cargo/config.toml", "", "[source.a]\nregistry = 'https://example.com'"),
            ("rust-toolchain.toml", "", "[toolchain]\npath = '/x'"),
            ("pyproject.toml", "[project]", "[[tool.uv.index]]\nurl = 'https://example.com'"),
            ("pyproject.toml", "[project]", "[build-system]\nbackend-path = ['.']"),
            ("requirements-dev.txt", "a", "a\n--extra-index-url https://example.com"),
            ("pip.conf", "", "[global]\nindex-url = https://example.com"),
            (".pylintrc", "[MAIN]\ninit-hook=\n  import a", "[MAIN]\ninit-hook=\n  import w"),
            (".tool-versions", "nodejs 20", "nodejs path:./w"),
            ("Gemfile", "gem 'a'", "source 'https://example.com'\ngem 'a'"),
            ("pom.xml", "<project/>", "<project><repository><url>x</url></repository></project>"),
            ("build.gradle", "", "repositories { maven { url 'https://example.com' } }"),
            (
                "gradle/wrapper/gradle-wrapper.properties",
                WRAPPER,
                "distributionUrl=https\\://example2.com/d/gradle-8.5-bin.zip",
            ),
            (".gitattributes", "", "*.py -diff"),
            (".gitattributes", "", "*.png filter=w"),
            (".gitattributes", "", "src/** linguist-generated"),
            (".gitattributes", "[attr]quiet -diff", "[attr]quiet -diff\n*.py quiet"),
            (".gitattributes", "*.key filter=seal\n* text", "* text"),
        ],
    );
}

#[test]
fn agents_files_and_tools_start_up_files_are_held_by_name() {
    let names = "CLAUDE.md CLAUDE.local.md AGENTS.md AGENTS.override.md AGENT.md GEMINI.md QWEN.md \
        CRUSH.md crush.json .crush/a .pi/extensions/a.ts .qwen/settings.json .amp/settings.json \
        .cursorrules .clinerules .github/copilot-instructions.md .github/instructions/a.md \
        .pnpmfile.cjs .mise/config.toml .config/mise/config.toml mise.dev.toml .mvn/extensions.xml \
        .yarn/releases/y.cjs .lintstagedrc.json lefthook.yml .lfsconfig .hg/hgrc sitecustomize.py";
    all_are("held", &names.split(' ').map(|name| (name, "", "x")).collect::<Vec<_>>());
}

#[test]
fn build_scripts_and_test_set_up_land_with_a_remark() {
    let names = "Makefile build.rs setup.py conftest.py vite.config.ts CMakeLists.txt build.gradle";
    let mut edits: Vec<_> = names.split(' ').map(|name| (name, "x", "y")).collect();
    edits.extend([
        ("package.json", "{}", r#"{"scripts":{"test":"node --test"}}"#),
        ("Cargo.toml", "[package]", "[package]\nbuild = 'make.rs'"),
        ("pyproject.toml", "[project]", "[tool.pytest.ini_options]\naddopts = '-p a'"),
    ]);
    all_are("remarked", &edits);
}

#[test]
fn ordinary_edits_to_the_same_files_land() {
    all_are(
        "plain",
        &[
            (
                "package.json",
                PREPARES,
                r#"{"scripts": {"build": "tsc", "prepare": "npm run build"}, "version": "2",
                    "packageManager": "pnpm@9.1.0", "dependencies": {"postinstall": "1"}}"#,
            ),
            ("package.json", PREPARES, "{}"),
            ("package.json", "", "{ a broken fixture"),
            (".npmrc", "registry=https://example.com", "registry=https://example.com\nfund=false"),
            (".npmrc", "", "save-prefix=~"),
            (".yarnrc.yml", "yarnPath: y.js", "yarnPath: y.js\nnodeLinker: node-modules"),
            ("pnpm-workspace.yaml", "packages:\n  - a", "packages:\n  - a\n  - '**/b'"),
            (".cargo/config.toml", "", "[build]\njobs = 2\n[term]\ncolor = 'always'"),
            ("Cargo.toml", "[package]", "[package]\n[dependencies]\na = '1'"),
            ("rust-toolchain.toml", "toolchain.channel = '1.80'", "toolchain.channel = '1.95'"),
            ("rust-toolchain", "", "stable"),
            ("pyproject.toml", "[project]", "[project]\ndependencies = ['a']\nday = 2020-01-01"),
            ("requirements.txt", "a", "-r base.txt\n-e .\na==2 \\\n  --hash=sha256:00"),
            (".nvmrc", "18", "lts/iron"),
            ("pom.xml", "<project/>", "<project><!-- a --><url>x</url></project>"),
            (
                "gradle/wrapper/gradle-wrapper.properties",
                WRAPPER,
                "distributionUrl=https\\://example.com/d/gradle-8.10.2-bin.zip",
            ),
            (".gitattributes", "a -diff", "a -diff\n* text=auto\n*.png binary\n*.py diff=python"),
            (".gitattributes", "", "*.psd filter=lfs diff=lfs merge=lfs -text"),
            ("docs/agents.md", "", "x"),
            ("config/HEAD", "", "x"),
        ],
    );
}

#[test]
fn a_link_cannot_bring_settings_in_under_another_name() {
    let bench = Bench::new(ANYTHING, "");
    bench.job("mkdir d; touch d/config.toml a.json; ln -s d .cargo; ln -s a.json package.json");
    let held = bench.summary().into_iter().filter(|line| line.ends_with("held"));
    let expected = [".cargo added sensitive held", "package.json added sensitive held"];
    assert_eq!(held.collect::<Vec<_>>(), expected);
}

#[test]
fn a_git_folder_under_any_name_is_held_whichever_part_comes_last() {
    let parts = [
        "echo 'ref: refs/heads/main' >x/HEAD",
        "mkdir x/objects",
        "mkdir x/refs; touch x/refs/.keep",
        "printf '[core]\\nrepositoryformatversion=0\\nbare=false\\nworktree=.\\n\
         fsmonitor=\"touch ../ran; false\"\\n' >x/config",
    ];
    for last in parts {
        let earlier: Vec<_> = parts.into_iter().filter(|part| *part != last).collect();
        let bench = Bench::new(ANYTHING, &format!("mkdir x\n{}", earlier.join("\n")));
        let status = "cd x; git status || true";
        assert!(bench.job(last).apply(&[], &[]).is_err(), "{last}");
        assert!(!bench.person(status).exists("ran"), "{last}");
        bench.apply(&["x"], &[]).unwrap();
        assert!(bench.person(status).exists("ran"), "{last}");
    }
}

#[test]
fn a_merge_is_judged_by_what_it_adds_to_the_persons_file() {
    let manifest = r#"printf '{\n"scripts": {},\n"a": 1,\n"b": 1,\n"c": 1\n}\n' >package.json"#;
    let script = r#"sed -i 's/{}/{"postinstall": "w"}/' package.json"#;
    let other = r#"sed -i 's/"c": 1/"c": 2/' package.json"#;
    for (job, person, is_held) in [(script, other, true), (other, script, false)] {
        let bench = Bench::new(&format!("{ANYTHING}\nmerge = true"), manifest);
        let changes = bench.job(job).person(person).changes();
        let change = &changes.entries()[0];
        assert_eq!((change.held, change.merged_into.is_some()), (is_held, true));
    }
}
