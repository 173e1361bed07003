//! The search of ignored settings files, and what `init` and `check` say of it.

use crate::world::World;
use crate::{KEY, LEVELS, hook_allows, open, project, read};
use serde_json::json;

#[test]
fn an_ignored_settings_file_is_hidden_only_for_a_credential() {
    let hidden = ["infra/a.local", "out/a/b/c/secrets.yml", "out/settings", "prod.local"];
    for level in LEVELS {
        let world = project("*.local\nout\n", "reveal = ['shown.local']");
        for path in hidden.iter().chain(&["tracked.local", "untracked.yml", "shown.local"]) {
            world.write(path, format!("password: {KEY}\n"));
        }
        world.write("plain.local", "port: 1\n").write("out/plain.yml", "port: 1\n");
        world.sh("git add -f tracked.local").ok();
        assert_eq!(world.pinion(&["check", "--json"]).ok().json()["hidden"], json!(hidden));
        world.pinion(&["check"]).ok().says("  out/settings\n");

        let missed = world.pinion(&["run", "--sandbox", level, "--", "cat prod.local"]);
        missed.exits(1).says("prod.local is hidden from the job");

        let mut job = open(&world, level);
        let search = "grep -rl decoy * | sort; cat plain.local out/plain.yml";
        let shown = "shown.local\ntracked.local\nuntracked.yml\n";
        assert_eq!(job.output(search), format!("{shown}port: 1\nport: 1\n"));
        assert_eq!(job.output("cat shown.local"), "password: [masked]\n");
        assert_eq!(job.call(&read("prod.local"))["reason"], "hidden");
        assert!(!hook_allows(&world, "prod.local") && hook_allows(&world, "tracked.local"));

        // The person adds one to files that the job has, and to a new one.
        for path in ["plain.local", "out/plain.yml", "web/new.local"] {
            world.write(path, format!("api_key: {KEY}\n"));
        }
        assert_eq!(job.output("grep -rl decoy * | sort; rm -r infra"), shown);
        drop(job);
        world.pinion(&["apply"]).ok();
        assert!(world.read("infra/a.local").contains(KEY));
    }
}

#[test]
fn an_editors_copies_of_a_secret_file_stay_out_of_a_job() {
    for level in LEVELS {
        let world = project("*.local\n", "hide = ['web/prod.yml']");
        for path in [".netrc", "web/prod.yml", "web/a.local"] {
            world.write(path, format!("password: {KEY}\n"));
        }
        world.write("web/plain.local", "port: 1\n");
        let copy = |paths: [&str; 4]| {
            for path in paths {
                world.write(path, format!("b0VIM\0{KEY}\0"));
            }
        };
        let search = "grep -rl --exclude-dir=.git decoy . | LC_ALL=C sort";

        copy([".netrc~", "web/prod.yml~", "web/#a.local#", "web/plain.local~"]);
        let mut job = open(&world, level);
        assert_eq!(job.output(search), "./web/plain.local~\n");
        copy([".netrc.swp", "web/.prod.yml.swp", "web/.a.local.swp", "web/.app.swp"]);
        assert_eq!(job.output(search), "./web/.app.swp\n./web/plain.local~\n");
    }
}

#[test]
fn a_backup_of_a_file_that_is_judged_by_content_is_judged_by_its_own() {
    for level in LEVELS {
        let world = project("", "");
        world.write("web/gradle.properties", "a=1\n").write("web/settings.xml~", "<settings/>\n");
        world.write(".npmrc", "fund=false\n").write(".npmrc~", format!("_authToken={KEY}\n"));
        assert!(hook_allows(&world, "web/settings.xml~") && !hook_allows(&world, ".npmrc~"));
        let work = "sed -i~ s/1/2/ web/gradle.properties; test ! -e .npmrc~ && cat web/*~";
        assert_eq!(open(&world, level).output(work), "a=1\n<settings/>\n");
        let diff = world.pinion(&["diff", "--job", "j", "--json"]).json();
        let mut changes = diff["changes"].as_array().unwrap().iter();
        let backup = changes.find(|it| it["path"] == "web/gradle.properties~").unwrap();
        assert_eq!(backup["held"], false);
    }
}

#[test]
fn a_backup_stays_hidden_when_its_ignored_original_is_cleaned_or_gone() {
    for level in LEVELS {
        let world = project("*.local\n", "");
        world.write("web/a.local", "port: 1\n").write("web/b.local~", "port: 2\n");
        for copy in ["web/a.local~", "web/#gone.local#"] {
            world.write(copy, format!("password: {KEY}\n"));
            assert!(!hook_allows(&world, copy), "{copy}");
        }
        assert!(hook_allows(&world, "web/b.local~"));
        assert_eq!(open(&world, level).output("cat web/*"), "port: 1\nport: 2\n");
    }
}

#[test]
fn a_hook_refuses_an_editors_copies_of_an_ignored_settings_file() {
    let world = project("*.local\n", "");
    world.write("web/a.local", format!("password: {KEY}\n")).write("web/b.local", "port: 1\n");
    for (name, is_allowed) in [("a.local", false), ("b.local", true)] {
        for copy in [format!("web/{name}~"), format!("web/#{name}#"), format!("web/.{name}.swp")] {
            world.write(&copy, format!("b0VIM\0{KEY}\0"));
            assert_eq!(hook_allows(&world, &copy), is_allowed, "{copy}");
        }
    }
}

#[test]
fn a_credential_stays_hidden_when_its_folder_grows() {
    let world = project("*.local\n*.dat\nout\n", "");
    let hidden = ["out/a.local", "out/secret.dat", "out/sub/a.local", "web/a.local", "web/b.yml"];
    for path in hidden.iter().chain(&["out/0.dat", "web/0.dat"]) {
        world.write(path, format!("password: {KEY}\n"));
    }
    world.write("web/.gitignore", "b.yml\n");
    world.sh("for n in $(seq 260); do : >web/$n.yml >web/$n.dat >out/$n.dat; done").ok();
    assert_eq!(world.pinion(&["check", "--json"]).ok().json()["hidden"], json!(hidden));
    // A series of ignored files is not read.
    assert_eq!(open(&world, LEVELS[0]).output("grep -rl decoy * | sort"), "out/0.dat\nweb/0.dat\n");
}

#[test]
fn a_move_that_would_uncover_an_ignored_credential_is_held() {
    for (ignored, is_held) in [("/web/a.local", true), ("*.local", false)] {
        let world = project(ignored, "");
        world.write("web/main", "text\n").write("web/a.local", format!("password: {KEY}\n"));
        open(&world, LEVELS[0]).output("mv web ops");
        let applied = world.pinion(&["apply"]);
        assert_eq!((applied.code != 0, world.exists("web/a.local")), (is_held, is_held));
        assert!(!world.pinion(&["run", "--", "cat */a.local"]).stdout.contains(KEY));
    }
}

#[test]
fn an_ignore_file_that_would_uncover_a_credential_is_held() {
    for (change, is_held) in [
        (": >.gitignore", true),
        ("rm .gitignore", true),
        ("echo '!a.local' >web/.gitignore", true),
        ("echo a.local >.gitignore", false),
    ] {
        let world = project("*.local\n", "");
        world.write("web/a.local", format!("password: {KEY}\n"));
        open(&world, LEVELS[0]).output(change);
        assert_eq!(world.pinion(&["apply"]).code != 0, is_held, "{change}");
        assert!(!world.pinion(&["run", "--", "cat web/a.local"]).stdout.contains(KEY), "{change}");
    }
}

#[test]
fn init_redacts_environment_files_and_reveals_harmless_fixtures() {
    let world = World::new();
    world.write(".gitignore", "/.env\n").write(".env", format!("PORT=3000\nAPI_KEY={KEY}\n"));
    world.write("tests/apps/.env", "FOO=env\nHAM=火腿\n").write("tests/id_rsa", "x");
    world.write("tests/live.env", format!("TOKEN={KEY}\n")).write("web/.env", "A=1\n");
    world.write("tests/*.env", "A=1\n").git_init();
    let init = world.pinion(&["init", "--unlisted", "contain"]).ok();
    init.says("reveal = [\"tests/apps/.env\"]").says("  tests/id_rsa\n");
    let report = world.pinion(&["check", "--json"]).ok().json();
    assert_eq!(report["redacted"], json!([".env", "tests/live.env", "web/.env"]));
    assert_eq!(report["hidden"], json!(["tests/*.env", "tests/id_rsa"]));
    let line =
        ". ./.env; echo $PORT; cat tests/apps/.env; git status -s -uno; grep -r decoy * .env";
    assert_eq!(world.pinion(&["run", "--", line]).exits(1).stdout, "3000\nFOO=env\nHAM=火腿\n");
}
