//! What works where there are no namespaces, or no room for an overlay, and what is refused.

use crate::host::Host;
use crate::world::{Ran, call, shell};
use serde_json::json;
use std::fs;

#[test]
fn a_landlocked_job_works_on_a_copy_and_applies() {
    let host = Host::landlock();
    host.write("src/a.txt", "old\n");
    host.plan("files.write = ['src']");
    let answers = host.calls(&[
        call("write_file", json!({ "path": "src/run.sh", "text": "echo new >src/a.txt\n" })),
        shell("chmod +x src/run.sh && src/run.sh && echo h >~/h && echo t >$TMPDIR/t && mktemp"),
        call("read_file", json!({ "path": "src/a.txt" })),
    ]);
    assert_eq!(answers[1]["exit_code"], 0, "{answers:?}");
    assert_eq!(answers[2]["text"], "new\n");
    assert_eq!(host.run("cat ~/h $TMPDIR/t >/dev/stdout").ok().stdout, "h\nt\n");
    assert!(host.read("src/a.txt") == "old\n" && !host.home.join("h").exists());

    let enforced = host.enforced();
    assert_eq!((&enforced["level"], &enforced["view"]), (&json!("landlock"), &json!("copy")));
    assert!(enforced["landlock"].as_u64().unwrap() >= 3);
    assert_eq!(enforced["limits"]["processes"], "watched");
    host.pinion(&["apply", "--job", "j"]).ok();
    assert_eq!(host.read("src/a.txt"), "new\n");
    host.sh("test -x src/run.sh").ok();
}

#[test]
fn modes_and_times_inside_come_out_as_without_a_sandbox() {
    let host = Host::landlock();
    host.plan("");
    let line = "set -e; mkdir -p d/e; echo >d/f; echo >d/g; ln -s f d/l; chmod -R go-rx d; chmod 751 d/l
        touch -d '2001-02-03 04:05:06.789' d/f d/g d/e; touch -h -d 2002-01-01 d/l; chown -h $(id -u) d/l
        ./probe lchmod d/g; cp -a d copy; tar cf $HOME/d.tar d; mkdir x; tar xpf $HOME/d.tar -C x
        install -m 640 -p d/f i; sed -i s/a/b/ d/f; ! chmod 600 missing 2>&1
        stat -c '%n %a %y' copy/* x/d/* i; stat -c %a d/f";
    assert_eq!(host.run(line).ok().stdout, host.sh(line).ok().stdout);
}

fn toolchains_and_caches(host: &Host) {
    host.at_home(".tool/lib/data", "toolchain\n");
    host.at_home(".tool/.env", "TOKEN=decoy");
    host.at_home(".cargo/credentials.toml", "token = 'decoy'");
    host.at_home(".cargo/.package-cache", "");
    host.at_home(".cargo/registry/old", "cached\n");
    host.plan("files.outside = ['~/.tool']\nfiles.cache = ['~/.cargo']");
    let answers = host.calls(&[
        shell("echo lock >~/.cargo/.package-cache && echo added >~/.cargo/registry/new"),
        shell("cat ~/.tool/lib/data ~/.cargo/registry/{old,new} ~/.cargo/credentials.toml ~/.tool/.env"),
        shell("echo spoilt >~/.cargo/registry/old; echo spoilt >~/.tool/lib/data"),
    ]);
    assert_eq!(answers[1]["stdout"], "toolchain\ncached\nadded\n", "{answers:?}");
    let on_host = host.sh("cat ~/.tool/lib/data ~/.cargo/registry/* ~/.cargo/.package-cache");
    assert_eq!(on_host.stdout, "toolchain\ncached\n");
}

fn dry_runs(host: &Host) {
    host.write("a", "a").write("dir/b", "b").write("same", "same");
    host.plan("");
    host.run("echo job >own").ok();
    let line = "cat own && echo >>a && rm -r dir own && mkdir dir && echo >new && touch same";
    let answer = host.pinion(&["run", "--job", "j", "--dry-run", "--json", "--", line]).ok().json();
    let changes = answer["would_change"].as_array().unwrap().iter();
    let changes: Vec<_> =
        changes.map(|it| format!("{} {}", it["kind"], it["path"]).replace('"', "")).collect();
    assert_eq!(changes, ["modified a", "deleted dir/b", "added new", "deleted own"]);
    assert_eq!(host.run("cat a dir/b own; test ! -e new").ok().stdout, "abjob\n");
}

fn bundles(host: &Host) {
    host.plan("").git_init();
    host.run("echo >new && git add new && git commit -qm inside").ok();
    host.pinion(&["diff", "--job", "j", "--bundle", "../out.bundle"]).ok();
    host.sh("git fetch -q ../out.bundle main && git log -1 --format='%s %an' FETCH_HEAD")
        .ok()
        .says("inside Test");
}

fn linked_worktrees(host: &Host) {
    host.plan("").git_init();
    host.sh("mv $PWD ../main && cd ../main && git worktree add -qb side ../project").ok();
    host.run("echo >new && git add new && git commit -qm inside").ok();
    host.pinion(&["diff", "--job", "j", "--bundle", "../out.bundle"]).ok();
    assert_eq!(host.sh("git log --format=%s").stdout, "start\n");
    host.sh("git fetch -q ../out.bundle side && git log -1 --format=%s FETCH_HEAD")
        .ok()
        .says("inside");
}

fn verifiers(host: &Host) {
    host.write("src/state", "old\n").write("src/gone/file", "").write("src/kept", "");
    let judge =
        r#"cd "$PINION_TREE/src" && grep -q good "$0" && test ! -e gone -a -e kept && ! touch x"#;
    host.plan(&format!(
        "files.write = ['src']\nfiles.delete = true\n\
         [[verify]]\nname = 'first'\nwhen = 'start'\nrun = ['grep', 'old', '$PINION_TREE/src/state']\n\
         [[verify]]\nname = 'judge'\nwhen = 'apply'\n\
         run = ['sh', '-c', '{judge}', '$PINION_TREE/src/state']"
    ));
    host.run("echo bad >src/state; rm -r src/gone").ok();
    host.pinion(&["apply", "--job", "j"]).exits(1).says("judge");
    assert_eq!(host.read("src/state"), "old\n");
    host.run("echo good >src/state").ok();
    host.pinion(&["apply", "--job", "j"]).ok();
    assert!(host.read("src/state") == "good\n" && !host.exists("src/gone"));
}

macro_rules! on_both_hosts {
    ($($name:ident),*) => {
        mod landlock {
            $(#[test] fn $name() { super::$name(&super::Host::landlock()) })*
        }
        mod state_on_an_overlay {
            $(#[test] fn $name() { super::$name(&super::Host::new("on-overlay")) })*
        }
    };
}
on_both_hosts!(toolchains_and_caches, dry_runs, bundles, linked_worktrees, verifiers);

#[test]
fn on_an_overlay_the_job_keeps_its_path_and_a_grant_shares_its_cache() {
    let host = Host::new("on-overlay");
    host.at_home(".cargo/credentials.toml", "token = 'decoy'");
    host.plan("files.cache = ['~/.cargo']\n[[shell.command]]\nrun = 'cat ~/.cargo/*; pwd'\nhosts = ['example.com']");
    let answers = host.calls(&[shell("echo added >~/.cargo/new"), shell("cat ~/.cargo/*; pwd")]);
    assert_eq!(answers[1]["stdout"], format!("added\n{}\n", host.project.display()));
    let enforced = host.enforced();
    assert_eq!((&enforced["view"], &enforced["layers"]), (&json!("copy"), &json!("memory")));
}

#[test]
fn the_landlock_level_refuses_what_needs_namespaces() {
    let host = Host::landlock();
    for key in ["network.reach", "network.publish"] {
        host.plan(&format!("{key} = [61999]"));
        host.pinion(&["run", "--", "true"]).exits(125).says(&format!("{key} needs namespaces"));
    }
    host.plan(
        "[[shell.command]]\nrun = 'touch one'\nhosts = ['example.com']\n\
         [[shell.command]]\nrun = 'touch two'\nsecrets = ['TOKEN']\n\
         [[shell.command]]\nrun = 'touch three'\nunchanged = ['probe']",
    );
    for line in ["touch one", "touch two"] {
        let mut command = host.command(&["run", "--job", "j", "--", line]);
        Ran::of(command.env("TOKEN", "decoy-value")).exits(125).says("needs namespaces");
    }
    host.pinion(&["wrap", "claude"]).exits(125).says("`namespaces`");
    host.run("touch three").ok();
    assert_eq!(host.run("ls").stdout, "pinion.toml\nprobe\nthree\n");
}

#[test]
fn a_job_keeps_its_level() {
    let host = Host::landlock();
    host.plan("").run("true").ok();
    let args = ["run", "--job", "j", "--sandbox", "namespaces", "--", "true"];
    host.pinion(&args).exits(125).says("made at the landlock level");
}

#[test]
fn a_link_left_in_the_private_home_leads_the_host_nowhere() {
    let host = Host::landlock();
    host.at_home(".cargo/config.toml", "");
    let target = host.base.join("target");
    fs::create_dir(&target).unwrap();
    host.plan("files.cache = ['~/.cargo']");
    host.run(&format!("rm -r ~/.cargo && ln -s {} ~/.cargo", target.display())).ok();
    host.run("test -L ~/.cargo").ok();
    assert_eq!(fs::read_dir(target).unwrap().count(), 0);
}

#[test]
fn review_reads_a_base_revision() {
    let mut host = Host::landlock();
    let flawed = "import requests\nrequests.get('https://example.com')\n";
    host.write("old.py", flawed).git_init().write("new.py", flawed);
    let ran = host.pinion(&["review", "--base", "HEAD"]).exits(1).says("new.py");
    assert!(!ran.stdout.contains("old.py"));
    host.level = None;
    host.pinion(&["review", "--base", "HEAD"]).exits(2).says("--sandbox landlock");
}
