//! Real clients through a grant, against repositories on loopback.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod site;
mod world;

use pinion_test_tls::reply;
use serde_json::json;
use site::{Site, failed, granted, passed};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};
use world::{Ran, World, eventually, shell};

const CONTAIN: &str = "[shell]\nunlisted = \"contain\"\n";

/// Serves the folder that `script` fills.
fn repository(script: &str) -> Site {
    let world = World::new();
    world.sh(&format!("set -e; mkdir ../served; cd ../served\n{script}")).ok();
    let served = world.home.join("served");
    Site::new(world, move |request, out| {
        let path = served.join(&request.path.split('?').next().unwrap()[1..]);
        let (path, kind) = match path.is_dir() {
            true => (path.join("index.html"), "Content-Type: text/html"),
            false => (path, "Content-Type: application/octet-stream"),
        };
        match std::fs::read(path) {
            Ok(body) => reply(out, 200, &[kind], &body),
            Err(_) => reply(out, 404, &[], b""),
        }
    })
}

struct Tinyproxy(Child);

impl Tinyproxy {
    /// Starts one that may reach only the site's server, and names it in the site's plan.
    fn before(site: &mut Site) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let (port, server) = (address.port(), site.server.address.port());
        let config =
            format!("Listen 127.0.0.1\nPort {port}\nConnectPort {server}\nBasicAuth me decoy\n");
        let home = &site.world.home;
        std::fs::write(home.join("tinyproxy.conf"), config).unwrap();
        let log = std::fs::File::create(home.join("tinyproxy.log")).unwrap();
        let mut command = site.world.bare("tinyproxy");
        command.args(["-d", "-c", "../tinyproxy.conf"]).stdout(log).stderr(Stdio::null());
        let proxy = Self(command.spawn().unwrap());
        eventually("tinyproxy listens", || TcpStream::connect(address).is_ok());
        site.network += &format!("proxy = \"http://me:decoy@{address}\"\n");
        proxy
    }
}

impl Drop for Tinyproxy {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// `line` reaches nothing without a grant. With one it passes and `check` then prints `it works`,
/// in the job `direct` and in another behind tinyproxy.
fn only_by_grant(site: &mut Site, files: &str, line: &str, check: &str) {
    let plan = format!("[files]\nwrite = [\".\"]\n{files}\n{CONTAIN}");
    failed(&site.plan(&plan).calls("ungranted", &[shell(line)])[0]);
    assert_eq!(site.server.connections(), 0);

    let works = |site: &Site, job| {
        let world = site.plan(&(plan.clone() + &granted(line)));
        let answers = world.calls(job, &[shell(line), shell(check)]);
        passed(&answers[0]);
        assert!(answers[0]["denied_hosts"].as_array().is_none_or(Vec::is_empty), "{answers:#?}");
        assert!(passed(&answers[1]).contains("it works"), "{answers:#?}");
    };
    works(site, "direct");
    let _upstream = Tinyproxy::before(site);
    works(site, "upstream");
    let log = std::fs::read_to_string(site.world.home.join("tinyproxy.log")).unwrap();
    assert!(log.contains(&format!("CONNECT {}", site.server.address)), "{log}");
}

#[track_caller]
fn is_held(site: &Site, lockfile: &str) {
    let change = site.change("direct", lockfile);
    assert!(change["class"] == "sensitive" && change["held"] == true, "{change}");
    site.world.pinion(&["apply", "--job", "direct"]).exits(1);
    assert!(!site.world.exists(lockfile));
}

#[test]
#[ignore = "needs curl and tinyproxy"]
fn curl() {
    let mut site = repository("echo it works > page");
    only_by_grant(&mut site, "", "curl -fsS -o got https://docs.example.com/page", "cat got");
}

#[test]
#[ignore = "needs curl"]
fn a_grant_opens_no_other_host_name_or_way() {
    let site = repository("echo it works > page");
    let lines = [
        "curl -fsS https://other.example.com/page".to_owned(),
        "curl -fsS --connect-to ::docs.example.com:443 https://other.example.com/page".into(),
        "curl -fsS http://docs.example.com/page".into(),
        format!("curl -fsSk --noproxy '*' https://{}/page", site.server.address),
    ];
    let plan: String = lines.iter().map(|line| granted(line)).collect();
    let answers = site.plan(&plan).calls("j", &lines.each_ref().map(|line| shell(line)));
    answers.iter().for_each(failed);
    assert_eq!(answers[0]["denied_hosts"], json!(["other.example.com"]));
    assert!(site.log("j").contains("the TLS server name is other.example.com"));
    assert_eq!(site.server.connections(), 0);
    site.world.sh(&lines[3]).ok().says("it works");
}

#[test]
#[ignore = "needs curl"]
fn try_opens_the_hosts_that_the_person_names() {
    let site = repository("echo it works > page");
    let world = site.plan("");
    let line = "curl -fsS https://docs.example.com/page";
    let denied = world.pinion(&["try", "--host", "other.example.com", "--", line]);
    assert_ne!(denied.says("--host docs.example.com").code, 0);
    assert_ne!(world.pinion(&["try", "--", line]).code, 0);
    assert_eq!(site.server.connections(), 0);
    world.pinion(&["try", "--host", "docs.example.com", "--", line]).ok().says("it works");
}

#[test]
#[ignore = "needs tinyproxy"]
fn git_clone() {
    let mut site = repository(
        "git init -q source; cd source; echo it works > file; git add file
        git -c user.name=Test -c user.email=test@example.com commit -qm start
        git clone -q --bare . ../tiny.git; git -C ../tiny.git update-server-info",
    );
    only_by_grant(&mut site, "", "git clone -q https://docs.example.com/tiny.git", "cat tiny/file");
}

#[test]
#[ignore = "needs pip and tinyproxy"]
fn pip_install() {
    let mut site = repository(
        r#"mkdir -p simple/tiny tiny-1.0.dist-info; echo 'print("it works")' > tiny.py
        cd tiny-1.0.dist-info; touch RECORD
        printf 'Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n' > METADATA
        printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > WHEEL
        cd ..; wheel=tiny-1.0-py3-none-any.whl
        python3 -m zipfile -c $wheel tiny.py tiny-1.0.dist-info
        echo "<!DOCTYPE html><a href='/$wheel'>$wheel</a>" > simple/tiny/index.html"#,
    );
    let line = "python3 -m pip install --disable-pip-version-check --retries 0 --target vendor \
        --index-url https://docs.example.com/simple tiny";
    only_by_grant(&mut site, "", line, "python3 vendor/tiny.py");
}

const NPM: &str = "npm install --registry https://docs.example.com --no-audit \
    --no-update-notifier --fetch-retries 0";

fn npm_repository() -> Site {
    repository(
        r#"mkdir package; echo 'console.log("it works")' > package/index.js
        echo '{"name":"tiny","version":"1.0.0"}' > package/package.json; tar czf tiny.tgz package
        echo '{"name":"tiny","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"tiny",
          "version":"1.0.0","dist":{"tarball":"https://docs.example.com/tiny.tgz"}}}}' > tiny"#,
    )
}

#[test]
#[ignore = "needs npm and tinyproxy"]
fn npm_install() {
    let mut site = npm_repository();
    site.world.write("package.json", r#"{"dependencies":{"tiny":"1.0.0"}}"#);
    only_by_grant(&mut site, "", NPM, "node -e 'require(\"tiny\")'");
    is_held(&site, "package-lock.json");
}

#[test]
#[ignore = "needs npm"]
fn a_global_install_lands_nowhere() {
    let site = npm_repository();
    let installed = site.world.home.join("tools/lib/node_modules/tiny");
    let line = format!("{NPM} --global --prefix ~/tools tiny && node '{}'", installed.display());
    let answers = site.plan(&granted(&line)).calls("j", &[shell(&line)]);
    assert!(passed(&answers[0]).contains("it works"));
    site.world.pinion(&["apply", "--job", "j"]).ok();
    assert!(!site.world.home.join("tools").exists());
    site.world.sh(&format!("{NPM} --offline --global --prefix ~/tools ../served/tiny.tgz")).ok();
    assert!(installed.exists());
}

#[test]
#[ignore = "needs node and tinyproxy"]
fn the_fetch_of_node() {
    let mut site = repository("echo it works > page");
    let script = "console.log(await (await fetch('https://docs.example.com/page')).text())";
    site.world.write("get.mjs", script);
    only_by_grant(&mut site, "", "node get.mjs > got", "cat got");
}

#[test]
#[ignore = "needs cargo and tinyproxy"]
fn cargo_fetch() {
    let mut site = repository(
        r#"mkdir -p ti/ny tiny-1.0.0/src; echo '// it works' > tiny-1.0.0/src/lib.rs
        printf '[package]\nname = "tiny"\nversion = "1.0.0"\n' > tiny-1.0.0/Cargo.toml
        tar czf tiny.crate tiny-1.0.0; sum=$(sha256sum tiny.crate | cut -c-64)
        echo '{"dl":"https://docs.example.com/{crate}.crate"}' > config.json
        echo '{"name":"tiny","vers":"1.0.0","deps":[],"features":{},"cksum":"'$sum'"}' > ti/ny/tiny"#,
    );
    let manifest = "[package]\nname = \"app\"\nedition = \"2021\"\n\
        [dependencies]\ntiny = { version = \"1\", registry = \"local\" }\n";
    let config = "registries.local.index = \"sparse+https://docs.example.com/\"\nnet.retry = 0\n";
    site.world.write("Cargo.toml", manifest).write(".cargo/config.toml", config);
    site.world.write("src/lib.rs", "");
    let sysroot = Ran::of(std::process::Command::new("rustc").args(["--print", "sysroot"])).ok();
    let sysroot = sysroot.stdout.trim();
    let line = format!("PATH='{sysroot}/bin':$PATH cargo fetch");
    let check = "cat ~/.cargo/registry/src/*/tiny-1.0.0/src/lib.rs";
    only_by_grant(&mut site, &format!("outside = [{sysroot:?}]"), &line, check);
    is_held(&site, "Cargo.lock");
}

#[test]
#[ignore = "needs a JDK and tinyproxy"]
fn java() {
    let mut site = repository("echo it works > page");
    let source = r#"class Get { public static void main(String[] args) throws Exception {
        java.net.URI.create("https://docs.example.com/page").toURL().openStream()
            .transferTo(System.out); } }"#;
    site.world.write("Get.java", source).sh("javac Get.java").ok();
    only_by_grant(&mut site, "", "java -cp . Get > got", "cat got");
}
