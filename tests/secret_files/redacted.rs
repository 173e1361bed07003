//! `files.redact`

use crate::world::{World, call};
use crate::{KEY, LEVELS, hook_allows, open, project, read};
use serde_json::json;

fn real(port: u16) -> String {
    format!("PORT={port}\nAPI_KEY={KEY}\n")
}

fn copy(port: u16) -> String {
    format!("PORT={port}\nAPI_KEY=pinion-API_KEY-stand-in\n")
}

fn with_env(ignored: &str, more: &str) -> World {
    let world = project(ignored, &format!("redact = ['**/.env']\n{more}"));
    world.write(".env", real(1));
    world
}

#[test]
fn the_job_gets_a_copy_that_follows_the_persons_saves() {
    for level in LEVELS {
        let world = with_env(".env", "");
        let mut job = open(&world, level);
        assert_eq!(job.output("cat .env"), copy(1));
        assert_eq!(job.call(&read(".env"))["text"], copy(1));
        let found = job.call(&call("search", json!({ "pattern": "API_KEY", "path": ".env" })));
        assert_eq!(found["text"], ".env:2:API_KEY=pinion-API_KEY-stand-in\n");
        assert!(!hook_allows(&world, ".env") && hook_allows(&world, "web/app"));

        for port in 2..6 {
            world.write(".env", real(port)).write("web/.env", real(port));
            assert_eq!(job.output("cat .env web/.env"), copy(port).repeat(2), "{level}");
        }
        world.sh("rm .env").ok();
        assert_eq!(job.output("ls -A | grep -c env; true"), "0\n");
        world.sh(&format!("printf '{}' >new; mv new .env", real(6))).ok();
        assert_eq!(job.output("cat .env"), copy(6));
        assert!(
            world.pinion(&["diff", "--json"]).ok().json()["changes"].as_array().unwrap().is_empty()
        );
        assert_eq!(world.sh("grep -rl decoy $PINION_STATE_DIR").stdout, "");
    }
}

#[test]
fn no_change_to_the_copy_lands() {
    let changes = ["echo B=1 >>.env", "rm .env", "ln -sf web/app .env", "chmod +x .env"];
    for (number, change) in changes.into_iter().enumerate() {
        let world = with_env(["", ".env"][number / 2], "");
        world.sh("git add . && git commit -qm more --allow-empty").ok();
        open(&world, LEVELS[number % 2]).output(&format!("{change}; echo new >web/app"));
        assert!(!world.pinion(&["diff", "--patch"]).stdout.contains(".env"), "{change}");
        world.pinion(&["apply", "--accept", "."]).ok();
        assert_eq!([world.read(".env"), world.read("web/app")], [real(1), "new\n".into()]);
        assert_eq!(world.sh("git status -s").stdout, " M web/app\n");
    }
    let world = with_env(".env", "");
    open(&world, LEVELS[0]).output("echo B=1 >>.env");
    world.pinion(&["apply", "--accept", ".env"]).says("never lands");
    assert_eq!(world.read(".env"), real(1));
}

#[test]
fn no_commit_of_the_copy_lands() {
    for route in [&["--commits"][..], &["--branch", "b"]] {
        let world = with_env(".env", "");
        let commit = "git -c user.name=Job -c user.email=job@example.com commit -qam more";
        open(&world, LEVELS[0]).output(&format!("git add -f .env; echo new >web/app; {commit}"));
        let apply = |answer: &[&str]| world.pinion(&[&["apply"], route, answer].concat());
        assert_ne!(apply(&["--accept", "."]).says("--skip .env").code, 0);
        apply(&["--skip", ".env"]).ok();
        let landed = world.sh("git log --all --format=%s --name-only").ok().says("more").stdout;
        assert!(!landed.contains(".env"), "{landed}");
        assert_eq!(world.read(".env"), real(1));
    }
}

#[test]
fn a_stand_in_is_held_under_another_name() {
    let commit = "git add -A; git -c user.name=Job -c user.email=job@example.com commit -qm more";
    for (level, route) in [(LEVELS[0], &["apply", "--commits"][..]), (LEVELS[1], &["apply"][..])] {
        let world = project("", "redact = ['app.json']");
        let real = json!({ "token": KEY }).to_string();
        world.write("app.json", &real).write("notes", "pinion-token-stand-in\n");
        world.sh("git add . && git commit -qm tracked").ok();
        // Neither gains a stand-in that this job was given.
        let controls = "echo more >>notes; echo pinion-other-stand-in >web/app";
        open(&world, level).output(&format!("mv app.json conf.json; {controls}; {commit}"));

        world.pinion(route).exits(1).says("conf.json").says("a stand-in from a redacted file");
        assert!(!world.exists("conf.json"));
        world.pinion(&[route, &["--skip", "conf.json"]].concat()).ok();
        assert!(!world.exists("conf.json") && world.read("notes").ends_with("more\n"));
        assert_eq!(world.read("web/app"), "pinion-other-stand-in\n");
        assert_eq!(world.read("app.json"), real);
    }
}

#[test]
fn the_jobs_own_version_stays_until_it_is_rewound() {
    for level in LEVELS {
        let world = with_env(".env", "");
        let mut job = open(&world, level);
        job.output("echo kept >web/app");
        job.output("echo B=1 >.env");
        world.write(".env", real(2));
        assert_eq!(job.output("cat .env"), "B=1\n");
        world.pinion(&["rewind", "2"]).ok();
        assert!(job.output("cat .env").ends_with("API_KEY=pinion-API_KEY-stand-in\n"));
        world.write(".env", real(3));
        assert_eq!(job.output("cat .env"), copy(3), "{level}");
        drop(job);
        world.pinion(&["fork", "twin"]).ok();
        assert_eq!(world.pinion(&["run", "--job", "twin", "--", "cat .env"]).ok().stdout, copy(3));
    }
}

#[test]
fn sync_takes_a_commit_that_changes_a_redacted_file() {
    let world = with_env("", "");
    world.sh("git add . && git commit -qm tracked").ok();
    let commit = "git -c user.name=Job -c user.email=job@example.com commit -qam own";
    open(&world, LEVELS[0]).output(&format!("echo new >web/app; {commit}"));
    world.write(".env", real(2)).sh("git commit -qam later").ok();
    world.pinion(&["sync"]).ok();
    let seen = open(&world, LEVELS[0]).output("git log -2 --format=%s; git status -s; cat .env");
    assert!(seen.starts_with("own\nlater\nPORT=") && !seen.contains(KEY), "{seen}");
}

#[test]
fn a_job_that_holds_still_keeps_its_copy() {
    let world = with_env(".env", "follow = false");
    let mut job = open(&world, LEVELS[0]);
    job.output("true");
    world.write(".env", real(2));
    assert_eq!(job.output("cat .env"), copy(1));
}

#[test]
fn a_link_brings_in_nothing_that_the_plan_does_not_show() {
    let world = with_env(".env", "hide = ['private']");
    world.write("../outside", "A=plain\n").write("private", "A=plain\n");
    world
        .sh("mkdir a b; ln -s ../.env web; ln -s ../../outside a/.env; ln -s ../private b/.env")
        .ok();
    assert_eq!(open(&world, LEVELS[0]).output("cat */.env"), copy(1));
}
