//! The egress proxy and the remote runner, on loopback.

use crate::Result;
use crate::measure::compare;
use crate::project::{Client, Project};
use pinion_test_tls::{Authority, reply};

pub fn proxy() -> Result<()> {
    let (authority, body) = (Authority::default(), vec![7; 200 << 20]);
    let server = authority.serve(&["files.example.com"], move |_, out| reply(out, 200, &[], &body));
    let (project, address) = (Project::empty()?, server.address);
    project.write("ca.pem", &authority.pem())?;
    let download = "curl -fsS --cacert ca.pem -o /dev/null https://files.example.com/big";
    project.plan(&format!(
        "version = 1\n[[shell.command]]\nrun = {download:?}\nhosts = ['files.example.com']\n\
         [network]\nresolve = {{ 'files.example.com' = '{address}' }}\n"
    ))?;
    let mut client = Client::open(project.pinion(&["calls"]))?;
    let direct = format!("{download} --connect-to files.example.com:443:{address}");
    compare(
        "200 MB download through a grant / direct",
        Some(1.3),
        11,
        &mut || client.run(download),
        &mut || project.sh(&direct),
    )
}

pub fn remote() -> Result<()> {
    Err("pending".into())
}
