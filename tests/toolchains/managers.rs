//! Real tools that keep something outside the project. Packages come from folders made here, and a
//! script stands for a toolchain that a version manager would download.

use crate::machine::Machine;

const ON_PATH: &str = "PATH=$TOOLS/bin:/usr/bin:/bin:$PATH";

/// Makes `~/wheels/tiny-1-py3-none-any.whl`, with a module and a program.
const WHEEL: &str = r#"(mkdir -p ~/wheels/x; cd ~/wheels/x
    file tiny.py 'def main(): print("from tiny")'
    file tiny-1.dist-info/METADATA 'Metadata-Version: 2.1\nName: tiny\nVersion: 1'
    file tiny-1.dist-info/WHEEL 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any'
    file tiny-1.dist-info/entry_points.txt '[console_scripts]\ntiny = tiny:main'
    find * -type f -printf '%p,,\n' > ../RECORD; mv ../RECORD tiny-1.dist-info
    python3 -m zipfile -c ../tiny-1-py3-none-any.whl *; rm -r ~/wheels/x)"#;
const PYPROJECT: &str =
    r#"file pyproject.toml '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.9"'"#;
const TINY: &str = "python -c 'import tiny; tiny.main()'";

/// Makes `vendor/one.tgz` and `vendor/two.tgz`.
const TARBALLS: &str = r#"mkdir vendor; for n in one two; do
    file /$HOME/package/index.js "module.exports = 'from $n'"
    file /$HOME/package/package.json "{\"name\": \"$n\", \"version\": \"1.0.0\"}"
    tar -C ~ -czf vendor/$n.tgz package; done; rm -r ~/package
    file package.json '{"name": "app", "dependencies": {"one": "file:./vendor/one.tgz"}}'"#;

/// Installs a library `answer` in `~/opt/answer`, and writes a program that uses it.
const LIBRARY: &str = r#"p=~/opt/answer; mkdir -p $p/lib
    file $p/include/answer.h 'int answer(void);'
    echo 'int answer(void) { return 42; }' | cc -shared -fPIC -xc - -o $p/lib/libanswer.so
    file main.c '#include <answer.h>\n#include <stdio.h>\nint main(void) { printf("is %d", answer()); }'"#;

fn machine(profile: &str, set_up: &[&str]) -> Machine {
    Machine::new(&format!("{ON_PATH}\n{profile}"), &set_up.join("\n"))
}

/// Puts the wheel's module into the environment that `python` starts in.
fn install_with(python: &str) -> String {
    format!(
        "{python} -c 'import glob, site, zipfile; \
         zipfile.ZipFile(glob.glob(\"../../wheels/*\")[0]).extractall(site.getsitepackages()[0])'"
    )
}

#[test]
#[ignore = "needs poetry"]
fn poetry_finds_its_environment() {
    let own = r"echo -e '[tool.poetry]\npackage-mode = false' >> pyproject.toml";
    let set_up = [WHEEL, PYPROJECT, own, &install_with("poetry run python")];
    let machine = machine("export VIRTUALENV_NO_SEED=1", &set_up);
    machine.same(&format!("poetry run {TINY}"), "from tiny");
}

#[test]
#[ignore = "needs pipenv"]
fn pipenv_finds_its_environment() {
    let set_up = [WHEEL, "file Pipfile '[packages]'", &install_with("pipenv run python")];
    machine("export VIRTUALENV_NO_SEED=1", &set_up)
        .same(&format!("pipenv run {TINY}"), "from tiny");
}

#[test]
#[ignore = "needs pdm"]
fn pdm_finds_its_environment() {
    let create = "pdm config venv.in_project false; pdm venv create /usr/bin/python3";
    let set_up = [WHEEL, PYPROJECT, create, &install_with("pdm run python")];
    let machine = machine("export PDM_CHECK_UPDATE=false", &set_up);
    machine.same(&format!("pdm run {TINY}"), "from tiny");
}

#[test]
#[ignore = "needs pip"]
fn pip_installs_from_the_folder_that_its_settings_name() {
    let settings =
        r#"file ~/.config/pip/pip.conf "[global]\nno-index = true\nfind-links = $HOME/wheels""#;
    machine("", &[WHEEL, PYPROJECT, settings]).same(
        "d=$(mktemp -d); python3 -m pip install -q --target $d tiny && PYTHONPATH=$d $d/bin/tiny",
        "from tiny",
    );
}

#[test]
#[ignore = "needs uv"]
fn a_program_that_uv_installed_runs() {
    let install = "uv tool install -q --offline --python /usr/bin/python3 ~/wheels/*.whl";
    machine("PATH=~/.local/bin:$PATH", &[WHEEL, install]).same("tiny", "from tiny");
}

#[test]
#[ignore = "needs pipx"]
fn a_program_that_pipx_installed_runs() {
    let install = "pipx install -q --python /usr/bin/python3 --pip-args=--no-index ~/wheels/*.whl";
    machine("PATH=~/.local/bin:$PATH", &[WHEEL, install]).same("tiny", "from tiny");
}

#[test]
#[ignore = "needs pre-commit"]
fn a_commit_runs_a_hook_from_pre_commits_cache() {
    let set_up = r#"git config --global user.name Dev; git config --global user.email dev@example.com
        (git init -q ~/hooks; cd ~/hooks; program ./ok.sh hooked
         file .pre-commit-hooks.yaml '- {id: ok, name: ok, entry: ok.sh, language: script, always_run: true}'
         git add -A; git commit -qm hooks)
        file .pre-commit-config.yaml "repos: [{repo: $HOME/hooks, rev: '$(git -C ~/hooks rev-parse HEAD)', hooks: [{id: ok}]}]"
        git init -q; git add -A; git commit -qm start; pre-commit install --install-hooks; rm -rf ~/hooks"#;
    machine("", &[set_up]).same("git commit -q --allow-empty -m next 2>&1", "Passed");
}

#[test]
#[ignore = "needs pnpm"]
fn pnpm_keeps_its_store() {
    let machine = machine("", &[TARBALLS, "pnpm install --offline"]);
    let add = "pnpm add --offline ./vendor/two.tgz >&2 && node -p 'require(\"two\")'";
    machine.same(
        &format!("{add} && pnpm remove two >&2 && pnpm store path && ls -A node_modules"),
        "from two",
    );
}

#[test]
#[ignore = "needs yarn"]
fn yarn_reads_packages_from_its_global_cache() {
    let set_up = [TARBALLS, "touch yarn.lock; YARN_ENABLE_TELEMETRY=0 yarn install"];
    machine("", &set_up).same("yarn node -p 'require(\"one\")'", "from one");
}

#[test]
#[ignore = "needs npm"]
fn npm_follows_a_linked_package_to_its_own_sibling() {
    let set_up = r#"file ../base/package.json '{"name": "base", "version": "1.0.0"}'
        file ../base/index.js 'module.exports = "from base"'
        file ../lib/package.json '{"name": "lib", "dependencies": {"base": "file:../base"}}'
        file ../lib/index.js 'module.exports = require("base")'
        file package.json '{"scripts": {"test": "node -p \\"require(process.argv[1])\\" lib"}}'
        (cd ../lib; npm install --offline; npm link --offline); npm link --offline lib"#;
    machine("export NPM_CONFIG_PREFIX=~/.npm-global", &[set_up]).same("npm -s test", "from base");
}

/// The system's Chromium stands where the library would put its download.
fn browser(package: &str, executable: &str, options: &str) {
    let set_up = format!(
        r#"file package.json '{{"devDependencies": {{"{package}": "*"}}}}'
        mkdir node_modules; ln -s $TOOLS/node/node_modules/{package} node_modules
        exe=$(node -p 'require("{package}"){executable}.executablePath()')
        file $exe '#!/bin/sh\nexec /usr/bin/chromium "$@"'; chmod +x $exe
        file t.js 'require("{package}"){executable}.launch({options}).then(async browser => {{
          console.log("is", await (await browser.newPage()).evaluate("6 * 7")); await browser.close() }})'"#
    );
    machine("", &[&set_up]).same("node t.js", "is 42");
}

#[test]
#[ignore = "needs playwright and chromium"]
fn playwright_finds_its_browser() {
    browser("playwright-core", ".chromium", r#"{channel: "chromium"}"#);
}

#[test]
#[ignore = "needs puppeteer and chromium"]
fn puppeteer_finds_its_browser() {
    browser("puppeteer", "", r#"{pipe: true, args: ["--no-sandbox"]}"#);
}

#[test]
#[ignore = "needs mise"]
fn mise_keeps_its_global_choice_and_its_trust() {
    let set_up = r#"program ~/.local/share/mise/installs/ruby/3.3.0/bin/ruby 'managed $GREETING'
        file ~/.config/mise/config.toml '[tools]\nruby = "3.3.0"'
        file mise.toml '[env]\nGREETING = "and trusted"'; mise trust; mise reshim"#;
    machine("export MISE_OFFLINE=1; PATH=~/.local/share/mise/shims:$PATH", &[set_up])
        .same("ruby --version", "managed and trusted");
}

#[test]
#[ignore = "needs rbenv"]
fn rbenv_takes_the_version_from_a_folder_above() {
    let set_up = "program ~/.rbenv/versions/3.1/bin/ruby global; file ~/.rbenv/version 3.1
        program ~/built/ruby/bin/ruby linked; ln -s ~/built/ruby ~/.rbenv/versions/3.3
        file ../.ruby-version 3.3; rbenv rehash";
    machine("PATH=~/.rbenv/shims:$PATH", &[set_up]).same("ruby --version", "linked");
}

#[test]
#[ignore = "needs direnv"]
fn direnv_remembers_what_was_allowed() {
    machine("", &["file .envrc 'export GREETING=allowed'; direnv allow"])
        .same("direnv exec . printenv GREETING", "allowed");
}

#[test]
#[ignore = "needs ruby and bundler"]
fn bundler_finds_a_users_gem_and_one_by_path() {
    let set_up = r#"for n in tiny near; do file ../$n/lib/$n.rb "puts 'from $n'"
          file ../$n/$n.gemspec "Gem::Specification.new('$n', '1') { _1.summary = _1.author = 'x'; _1.files = ['lib/$n.rb'] }"
        done
        (cd ../tiny; gem build -q; gem install --local --user-install -N *.gem); rm -r ../tiny
        file Gemfile 'gem "tiny"\ngem "near", path: "../near"'; bundle install --local"#;
    machine("", &[set_up])
        .same("bundle exec ruby -e '%w[tiny near].each { require _1 }'", "from tiny\nfrom near");
}

#[test]
#[ignore = "needs maven"]
fn maven_finds_a_parent_in_the_repository_that_its_settings_name() {
    let set_up = r#"id='<groupId>example</groupId><artifactId>parent</artifactId><version>1</version>'
        file ~/jars/example/parent/1/parent-1.pom "<project><modelVersion>4.0.0</modelVersion>$id<packaging>pom</packaging></project>"
        file ~/.m2/settings.xml "<settings><localRepository>$HOME/jars</localRepository></settings>"
        file pom.xml "<project><modelVersion>4.0.0</modelVersion><parent>$id</parent><artifactId>app</artifactId></project>""#;
    // Java takes the home from the list of users.
    machine("export MAVEN_OPTS=\"-Duser.home=$HOME -XX:TieredStopAtLevel=1\"", &[set_up])
        .same("mvn -B -o -q validate && echo valid", "valid");
}

#[test]
#[ignore = "needs go"]
fn go_finds_a_moved_module_cache_and_a_workspace_above() {
    let set_up = r#"m=example.com/tiny; v=~/proxy/$m/@v
        file ~/x/$m@v1.0.0/go.mod "module $m"; file ~/x/$m@v1.0.0/a.go 'package tiny\nconst N = 40'
        file $v/v1.0.0.mod "module $m"; file $v/v1.0.0.info '{"Version": "v1.0.0"}'
        (cd ~/x; python3 -c 'import glob, sys, zipfile; z = zipfile.ZipFile(sys.argv[1], "w"); [z.write(f) for f in glob.glob("*/*/*")]; z.close()' $v/v1.0.0.zip)
        file ../near/go.mod 'module example.com/near\ngo 1.19'; file ../near/a.go 'package near\nconst N = 2'
        file go.mod 'module app\ngo 1.19'; go env -w GOMODCACHE=$HOME/modules GOSUMDB=off
        GOPROXY=file://$HOME/proxy go get $m@v1.0.0; rm -r ~/proxy ~/x
        file ../go.work 'go 1.19\nuse ./app\nuse ./near'
        file main.go 'package main\nimport ("example.com/near"; "example.com/tiny")\nfunc main() { println("is", tiny.N + near.N) }'"#;
    machine("", &[set_up]).same("go run . 2>&1", "is 42");
}

#[test]
#[ignore = "needs cargo"]
fn cargo_finds_a_member_of_another_workspace_and_its_target_folder() {
    let rust =
        std::env::var("PINION_TEST_RUST").unwrap_or(env!("CARGO").replace("/bin/cargo", "/bin"));
    let set_up = r#"file ../other/Cargo.toml '[workspace]\nmembers = ["near"]\npackage.version = "1.0.0"'
        file ../other/near/Cargo.toml '[package]\nname = "near"\nversion.workspace = true'
        file ../other/near/src/lib.rs 'pub const N: u8 = 42;'
        file Cargo.toml '[package]\nname = "app"\nedition = "2021"\n[dependencies]\nnear.path = "../other/near"'
        file src/main.rs 'fn main() { println!("is {}", near::N) }'; cargo build -q"#;
    machine(&format!("PATH={rust}:$PATH; export CARGO_TARGET_DIR=~/built"), &[set_up])
        .same("cargo run 2>&1 | grep -v Finished", "is 42");
}

#[test]
#[ignore = "needs cmake"]
fn cmake_rebuilds_against_the_prefix_in_its_cache() {
    let set_up = r#"file CMakeLists.txt 'cmake_minimum_required(VERSION 3.10)\nproject(app C)
        find_library(ANSWER answer)\nfind_path(HEADERS answer.h)\nadd_executable(app main.c)
        target_include_directories(app PRIVATE ${HEADERS})\ntarget_link_libraries(app ${ANSWER})'
        cmake -B build -DCMAKE_PREFIX_PATH=$p"#;
    machine("", &[LIBRARY, set_up])
        .same("cmake --build build --clean-first >&2 && build/app", "is 42");
}

#[test]
#[ignore = "needs pkg-config"]
fn pkg_config_leads_to_a_whole_prefix() {
    let set_up = r#"file $p/lib/pkgconfig/answer.pc "Name: answer\nDescription: x\nVersion: 1
Cflags: -I$p/include\nLibs: -L$p/lib -Wl,-rpath,$p/lib -lanswer""#;
    machine("export PKG_CONFIG_PATH=~/opt/answer/lib/pkgconfig", &[LIBRARY, set_up]).same(
        "d=$(mktemp -d); cc main.c $(pkg-config --cflags --libs answer) -o $d/a && $d/a",
        "is 42",
    );
}

#[test]
#[ignore = "needs ccache"]
fn ccache_hits() {
    let set_up = "file a.c 'int a;'; touch -d yesterday a.c; ccache cc -c a.c";
    machine("", &[set_up]).same(
        "ccache -z >&2; ccache cc -c a.c; ccache --print-stats | grep ^direct_cache_hit",
        "\t1",
    );
}

#[test]
#[ignore = "needs conan"]
fn conan_installs_from_its_cache() {
    let set_up = r#"file ~/.conan2/profiles/default '[settings]\nos=Linux'
        file ~/tiny/conanfile.py 'from conan import ConanFile\nclass Tiny(ConanFile): name, version = "tiny", "1.0"'
        conan create -nr ~/tiny; rm -r ~/tiny; file conanfile.txt '[requires]\ntiny/1.0'"#;
    machine("", &[set_up])
        .same("conan install -nr -of $(mktemp -d) . && echo installed", "installed");
}
