//! A registry of all four kinds. Its package `tiny` has an old release and one of today.

use crate::site::{LISTED, Site};
use crate::world::World;
use pinion_test_tls::reply;
use serde_json::{Value, json};
use std::path::Path;

/// Only the registry's metadata names this host.
pub const FILES: &str = "other.example.com";
pub const OLD: &str = "1.0.0";
pub const YOUNG: &str = "1.1.0";

const PACK: &str = r#"
set -e; mkdir ../served; cd ../served
for v in 1.0.0 1.1.0; do
  mkdir -p package tiny-$v/src wheel/tiny-$v.dist-info example.com/tiny@v$v
  echo '{"name":"tiny","version":"'$v'"}' >package/package.json
  tar czf tiny-$v.tgz package; sha1sum <tiny-$v.tgz | head -c 40 >$v.sha1
  printf '[package]\nname = "tiny"\nversion = "%s"\n' $v >tiny-$v/Cargo.toml; touch tiny-$v/src/lib.rs
  tar czf tiny-$v.crate tiny-$v
  (cd wheel; d=tiny-$v.dist-info; touch tiny.py $d/RECORD
   printf 'Metadata-Version: 2.1\nName: tiny\nVersion: %s\n' $v >$d/METADATA
   printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >$d/WHEEL
   python3 -m zipfile -c ../tiny-$v-py3-none-any.whl tiny.py $d)
  echo 'module example.com/tiny' | tee v$v.mod >example.com/tiny@v$v/go.mod
  echo 'package tiny' >example.com/tiny@v$v/tiny.go
  python3 -c 'import sys, zipfile; z = zipfile.ZipFile(sys.argv[1], "w"); [z.write(it) for it in sys.argv[2:]]; z.close()' v$v.zip example.com/tiny@v$v/*
done"#;

pub fn start() -> Site {
    let world = World::new();
    world.sh(PACK).ok();
    let (served, now) = (world.home.join("served"), world.sh("date -u +%FT%TZ").stdout);
    Site::new(world, move |request, out| {
        let host = request.header("host").unwrap();
        let name = request.path.rsplit('/').next().unwrap();
        if host == LISTED && name.ends_with(".zip") {
            return reply(out, 302, &[&format!("Location: https://{FILES}/go/{name}")], b"");
        }
        match (metadata(&served, &request.path, now.trim()), std::fs::read(served.join(name))) {
            (Some((kind, text)), _) => {
                reply(out, 200, &[&format!("Content-Type: {kind}")], text.as_bytes())
            }
            (None, Ok(file)) => reply(out, 200, &[], &file),
            (None, Err(_)) => reply(out, 404, &[], b""),
        }
    })
}

fn metadata(served: &Path, path: &str, now: &str) -> Option<(&'static str, String)> {
    let date = |version: &str| if version == OLD { "2020-01-01T00:00:00Z" } else { now };
    let sum = |name: &str| pinion_fs::sha256(&std::fs::read(served.join(name)).unwrap());
    let each = |describe: &dyn Fn(&str) -> Value| [OLD, YOUNG].map(describe);
    let document = match path {
        "/npm/tiny" | "/undated/tiny" => {
            let [old, young] = each(&|version| {
                let tarball = format!("https://{LISTED}/npm/tiny/-/tiny-{version}.tgz");
                let shasum =
                    std::fs::read_to_string(served.join(format!("{version}.sha1"))).unwrap();
                let dist = json!({ "tarball": tarball, "shasum": shasum });
                json!({ "name": "tiny", "version": version, "dist": dist })
            });
            let time = path.starts_with("/npm").then(|| json!({ OLD: date(OLD), YOUNG: now }));
            json!({
                "name": "tiny", "dist-tags": { "latest": YOUNG }, "time": time,
                "versions": { OLD: old, YOUNG: young },
            })
        }
        "/pypi/tiny/" => {
            let files = each(&|version| {
                let name = format!("tiny-{version}-py3-none-any.whl");
                json!({
                    "filename": name, "url": format!("https://{FILES}/f/{name}"),
                    "hashes": { "sha256": sum(&name) }, "upload-time": date(version),
                })
            });
            let page = json!({ "meta": { "api-version": "1.0" }, "name": "tiny", "files": files });
            return Some(("application/vnd.pypi.simple.v1+json", page.to_string()));
        }
        "/cargo/config.json" => json!({
            "dl": format!("https://{FILES}/c/{{crate}}-{{version}}.crate"),
            "api": format!("https://{LISTED}"),
        }),
        "/cargo/ti/ny/tiny" => {
            let [old, young] = each(&|version| {
                json!({
                    "name": "tiny", "vers": version, "deps": [], "features": {}, "yanked": false,
                    "cksum": sum(&format!("tiny-{version}.crate")), "pubtime": date(version),
                })
            });
            return Some(("text/plain", format!("{old}\n{young}\n")));
        }
        "/go/example.com/tiny/@v/list" => {
            return Some(("text/plain", format!("v{OLD}\nv{YOUNG}\n")));
        }
        "/go/sumdb/sum.example.com/supported" => json!({}),
        _ => {
            let version = path.strip_prefix("/go/example.com/tiny/@v/v")?.strip_suffix(".info")?;
            json!({ "Version": format!("v{version}"), "Time": date(version) })
        }
    };
    Some(("application/json", document.to_string()))
}
