//! The egress proxy and the remote runner, on loopback.

use crate::Result;
use crate::measure::{compare, say, scaled};
use crate::project::{Client, PLAN, Project};
use pinion_test_tls::{Authority, reply};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

pub fn proxy() -> Result<()> {
    let megabytes = scaled(200);
    let (authority, body) = (Authority::default(), vec![7; megabytes << 20]);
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
        &format!("{megabytes} MB download through a grant / direct"),
        Some(1.3),
        11,
        &mut || client.run(download),
        &mut || project.sh(&direct),
    )?;
    client.report_memory()
}

/// Ends the runner, however the benchmark ends.
pub struct Runner {
    process: Child,
    server: Project,
}

pub fn with_token(mut command: Command) -> Command {
    command.env("PINION_RUNNER_TOKEN", "a-token-for-the-benchmark-only-0123");
    command
}

impl Runner {
    /// Gives `project` a plan that names it.
    pub fn start(project: &Project) -> Result<Self> {
        let server = Project::empty()?;
        server.sh("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=runner \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE -keyout tls.key -out tls.crt")?;
        let key = server.pinion(&["runner", "keygen"]).stdout(Stdio::piped()).output()?.stdout;
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string();
        let serve = [
            "runner",
            "serve",
            "--tls-cert",
            "tls.crt",
            "--tls-key",
            "tls.key",
            "--listen",
            &address,
        ];
        let most = scaled(256).to_string();
        let process = with_token(server.pinion(&serve)).args(["--max-jobs", &most]).spawn()?;
        let runner = Self { process, server };
        (0..500)
            .find(|_| {
                TcpStream::connect(&address).map_err(|_| sleep(Duration::from_millis(10))).is_ok()
            })
            .ok_or("the runner did not start")?;
        // The default, for as many more jobs as start at once.
        let patience = scaled(20);
        project.plan(&format!(
        "{PLAN}[limits]\nfetch_seconds = {patience}\n[network]\nca_file = {:?}\n[remote]\nurl = 'https://{address}'\nkey = '{}'\ntoken_env = 'PINION_RUNNER_TOKEN'\n",
        runner.server.root.join("tls.crt"),
        String::from_utf8(key)?.trim(),
    ))?;
        Ok(runner)
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub fn remote() -> Result<()> {
    let project = Project::tracked(200)?;
    project.grow()?;
    let _runner = Runner::start(&project)?;
    let open = || Client::open(with_token(project.pinion(&["calls", "--remote"])));
    let (mut there, mut here) = (open()?, Client::open(project.pinion(&["calls"]))?);
    compare(
        &format!("warm remote call, {} files / warm local call", project.count_files()?),
        Some(3.0),
        500,
        &mut || there.run("true"),
        &mut || here.run("true"),
    )?;
    there.report_memory()?;
    drop(there);

    // Here only the number of jobs grows.
    project.sh("git rm -rq --ignore-unmatch filler")?;
    let jobs = scaled(50);
    let mut clients = (0..jobs).map(|_| open()).collect::<Result<Vec<_>>>()?;
    let answered = std::thread::scope(|scope| {
        let threads: Vec<_> = clients
            .iter_mut()
            .map(|client| scope.spawn(|| client.run("echo x > file").is_ok()))
            .collect();
        threads.into_iter().filter_map(|thread| thread.join().ok()).filter(|&passed| passed).count()
    });
    say(&format!("remote jobs at once: {answered} of {jobs} answered"));
    Ok(())
}
