//! Real tools in a job with no network, and after one approval.

use crate::site::{Site, failed, passed};
use crate::world::{World, client::Client, shell};
use crate::{OPEN, listed};
use pinion_test_tls::reply;
use serde_json::json;

const WHEEL: &str = "demo-1.0-py3-none-any.whl";

/// A tool that tries again would make the agent wait, so its attempts are counted.
fn refused_then_approved(line: &str, attempts: usize, expected: &str) {
    let site = Site::new(World::new(), |request, out| match &*request.path {
        "/demo" => {
            let versions = json!({ "1.0.0": { "name": "demo", "version": "1.0.0" } });
            let page =
                json!({ "name": "demo", "dist-tags": { "latest": "1.0.0" }, "versions": versions });
            reply(out, 200, &["Content-Type: application/json"], page.to_string().as_bytes())
        }
        "/simple/demo/" => {
            let page = format!("<!DOCTYPE html><a href=\"/{WHEEL}\">{WHEEL}</a>");
            reply(out, 200, &["Content-Type: text/html"], page.as_bytes())
        }
        _ => reply(out, 404, &[], b""),
    });
    let world = site.plan(OPEN);
    let mut client = Client::open(world, &["--job", "j"]);
    let answer = client.call(&shell(line));
    failed(&answer);
    assert_eq!(answer["denied_hosts"], json!(["docs.example.com"]));
    assert_eq!(crate::events(world, "connection").len(), attempts, "{answer:#}");
    assert_eq!(listed(world)[0]["host"], "docs.example.com");
    assert_eq!(site.server.connections(), 0);

    world.pinion(&["approve", "--host", "docs.example.com"]).ok();
    assert!(passed(&client.call(&shell(line))).contains(expected));
}

#[test]
#[ignore = "needs curl"]
fn curl() {
    refused_then_approved("curl -fsS https://docs.example.com/demo", 1, "1.0.0");
}

#[test]
#[ignore = "needs npm"]
fn npm() {
    let line = "npm view --registry https://docs.example.com/ demo version";
    refused_then_approved(line, 1, "1.0.0");
}

#[test]
#[ignore = "needs python3 with pip"]
fn pip() {
    let line = "python3 -m pip index versions --index-url https://docs.example.com/simple/ demo";
    refused_then_approved(line, 3, "demo (1.0)");
}

#[test]
#[ignore = "needs node"]
fn node() {
    let line =
        "node -e \"fetch('https://docs.example.com/demo').then(r => r.text()).then(console.log)\"";
    refused_then_approved(line, 1, "1.0.0");
}

#[test]
#[ignore = "needs curl and node"]
fn the_jobs_own_servers_are_not_behind_the_proxy() {
    let script = "const server = require('http').createServer((_, out) => out.end('own '));
        server.listen(8123, '0.0.0.0', async () => {
          for (const name of ['localhost', '0.0.0.0', '127.0.0.2']) {
            const url = `http://${name}:8123/`;
            process.stdout.write(await (await fetch(url)).text());
            const run = require('util').promisify(require('child_process').execFile);
            process.stdout.write((await run('curl', ['-fsS', url])).stdout);
          }
          process.exit();
        });";
    let world = World::new();
    let answer = &world.write("own.js", script).plan(OPEN).calls("j", &[shell("node own.js")])[0];
    assert_eq!(passed(answer), "own ".repeat(6));
}
