//! Connections whose TLS the proxy ends, on loopback.

use crate::Result;
use crate::measure::{compare, peak_megabytes, say, scaled, time};
use crate::project::{Client, PLAN, Project, installed};
use pinion_test_tls::{Authority, reply};
use serde_json::{Map, Value, json};
use std::path::Path;

pub fn all() -> Result<()> {
    download()?;
    install()
}

fn download() -> Result<()> {
    let megabytes = scaled(200);
    let (authority, body) = (Authority::default(), vec![7; megabytes << 20]);
    let server = authority.serve(&["files.example.com"], move |_, out| reply(out, 200, &[], &body));
    let (project, address) = (Project::empty()?, server.address);
    project.write("ca.pem", &authority.pem())?;
    project.plan(&format!(
        "{PLAN}[network]\nca_file = {:?}\nresolve = {{ 'files.example.com' = '{address}' }}\n\
         [[network.credential]]\nenv = 'TOKEN'\nhost = 'files.example.com'\nallow = ['GET /big']\n",
        project.root.join("ca.pem")
    ))?;
    let mut command = project.pinion(&["calls"]);
    command.env("TOKEN", "a-token-for-the-benchmark-only-0123");
    let mut client = Client::open(command)?;
    let download =
        "curl -fsS -o /dev/null -H \"Authorization: $TOKEN\" https://files.example.com/big";
    let direct = format!("{download} --cacert ca.pem --connect-to files.example.com:443:{address}");
    compare(
        &format!("{megabytes} MB download with a credential / direct"),
        Some(1.5),
        11,
        &mut || client.run(download),
        &mut || project.sh(&direct),
    )?;
    let peak = peak_megabytes(client.child.id())?;
    say(&format!("peak memory of its supervisor: {peak:.0} MB  target 50"));
    Ok(())
}

/// The name `localhost` leads to the registry without the proxy too.
fn install() -> Result<()> {
    let packages = scaled(200);
    let npm = installed("npm").ok_or("npm is not installed")?;
    let (mut project, authority) = (Project::empty()?, Authority::default());
    project.path += &format!(":{}", npm.parent().unwrap_or(Path::new("/")).display());
    project.sh(&format!(
        "mkdir -p ../served/package && cd ../served && for n in $(seq {packages}); do \
         echo '{{\"name\":\"p'$n'\",\"version\":\"1.0.0\"}}' >package/package.json; \
         head -c 30000 /dev/urandom | base64 >package/index.js; tar czf p$n-1.0.0.tgz package; done"
    ))?;
    let served = project.root.join("../served");
    let server = authority.serve(&["localhost"], move |request, out| {
        let name = request.path.rsplit('/').next().unwrap_or_default();
        if name.ends_with(".tgz") {
            return reply(out, 200, &[], &std::fs::read(served.join(name))?);
        }
        let host = request.header("host").unwrap_or_default();
        let dist = json!({ "tarball": format!("https://{host}/{name}/-/{name}-1.0.0.tgz") });
        let versions = json!({ "1.0.0": { "name": name, "version": "1.0.0", "dist": dist } });
        let index =
            json!({ "name": name, "dist-tags": { "latest": "1.0.0" }, "versions": versions });
        reply(out, 200, &["Content-Type: application/json"], index.to_string().as_bytes())
    });
    let (address, port) = (server.address, server.address.port());
    let wanted: Map<_, _> = (1..=packages).map(|n| (format!("p{n}"), Value::from("1"))).collect();
    project.write("package.json", &json!({ "dependencies": wanted }).to_string())?;
    project.write("ca.pem", &authority.pem())?;
    project.plan(&format!(
        "{PLAN}[network]\nca_file = {:?}\nresolve = {{ localhost = '{address}' }}\n\
         [[network.registry]]\nkind = 'npm'\nurl = 'https://localhost:{port}/'\n",
        project.root.join("ca.pem")
    ))?;
    let line = format!(
        "unset no_proxy NO_PROXY; work=$(mktemp -d) && cp package.json $work && cd $work && \
         npm install --silent --no-audit --no-update-notifier --cache $work/cache \
         --registry https://localhost:{port}/ && test -d node_modules/p{packages} && rm -r $work"
    );
    let mut client = Client::open(project.pinion(&["calls"]))?;
    let mut direct = project.command("/bin/bash", &["-c", &line]);
    direct.env("npm_config_cafile", project.root.join("ca.pem"));
    compare(
        &format!("npm install of {packages} packages from a registry / direct"),
        Some(1.2),
        5,
        &mut || client.run(&line),
        &mut || time(&mut direct),
    )?;
    client.report_memory()
}
