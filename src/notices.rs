//! Telling the person, while a job runs, of a host that it wants and of a port that moved.
//!
//! A job can print anything, so neither kind of alert goes with its output: the bell has no words,
//! and the desktop's notice goes over a bus that no cell reaches.

use crate::print;
use pinion_fs::{SearchPath, locked};
use pinion_gate::Host;
use pinion_job::Executor;
use pinion_job::approvals::hosts::{host_of, lacks_host};
use pinion_local::Session;
use pinion_store::{Site, log};
use serde_json::Value;
use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

const LOOK_EVERY: Duration = Duration::from_millis(200);
/// A job can make up names without end.
const MAX_ALERTS: usize = 20;
/// A connection's line names its event within this many bytes.
const LINE_START: usize = 200;

/// Whether words may go to standard error too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Screen {
    Shared,
    /// A client draws on it, or reads it.
    Taken,
}

/// Follows a job's log until it is dropped, and alerts once for each host.
#[must_use = "alerts stop when this is dropped"]
pub struct HostAlerts(Arc<Mutex<Follower>>);

struct Follower {
    site: Site,
    job: String,
    screen: Screen,
    /// The end of the last whole line that was read.
    offset: u64,
    told: HashSet<Host>,
}

impl HostAlerts {
    pub fn start(site: Site, job: &str, screen: Screen) -> Self {
        let mut follower =
            Follower { site, job: job.into(), screen, offset: 0, told: HashSet::new() };
        follower.offset = follower.log().metadata().map_or(0, |log| log.len());
        let follower = Arc::new(Mutex::new(follower));
        let weak = Arc::downgrade(&follower);
        // Without a thread, the last look still tells.
        let _ = pinion_job::spawn_soon(move || {
            loop {
                std::thread::sleep(LOOK_EVERY);
                let Some(follower) = weak.upgrade() else { return };
                locked(&follower).look();
            }
        });
        Self(follower)
    }
}

impl Drop for HostAlerts {
    fn drop(&mut self) {
        locked(&self.0).look();
    }
}

impl Follower {
    fn log(&self) -> PathBuf {
        self.site.jobs().join(&self.job).join(log::FILE)
    }

    fn look(&mut self) -> Option<()> {
        let mut log = File::open(self.log()).ok()?;
        log.seek(SeekFrom::Start(self.offset)).ok()?;
        let (mut log, mut line) = (BufReader::new(log), Vec::new());
        while log.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
            self.offset += line.len() as u64;
            // Most lines are calls and their output, which need no parsing.
            if String::from_utf8_lossy(&line[..line.len().min(LINE_START)]).contains("connection")
                && let Ok(event) = serde_json::from_slice::<Value>(&line)
                && let Some(host) = host_of(&event).filter(|_| lacks_host(&event))
                && self.told.len() < MAX_ALERTS
                && self.told.insert(host.clone())
            {
                self.alert(&host, event["verdict"] == "ask");
            }
            line.clear();
        }
        Some(())
    }

    fn alert(&self, host: &Host, waits: bool) {
        let (job, state) = (&self.job, if waits { "waits for" } else { "was refused" });
        let (news, remedy) = (
            format!("job {job} {state} the host {host}"),
            format!("pinion approve --host {host} --job {job}"),
        );
        // A refusal is explained when its command has ended.
        if waits && self.screen == Screen::Shared {
            print::note(format_args!("pinion: {news}; to allow it, in another terminal: {remedy}"));
        }
        let _ =
            File::options().write(true).open("/dev/tty").and_then(|mut it| it.write_all(b"\x07"));
        self.notify_desktop(&format!("Pinion: {news}"), &format!("To allow it: {remedy}"));
    }

    fn notify_desktop(&self, title: &str, text: &str) -> Option<()> {
        const BUS: &str = "DBUS_SESSION_BUS_ADDRESS";
        let bus = std::env::var_os(BUS)?;
        let program = SearchPath::outside(&self.site.root).find("notify-send")?;
        let mut command = Command::new(program);
        command.args(["--app-name=Pinion", "--", title, text]).env_clear().env(BUS, bus);
        command.current_dir("/").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = command.spawn().ok()?;
        std::thread::Builder::new().spawn(move || child.wait()).ok().map(drop)
    }
}

/// Says which port stands in for each published one that was taken.
pub fn mention_moved_ports(session: &Session) {
    let (job, gate) = (session.record(), session.gate());
    let plan = gate.plan();
    if plan.network.publish.is_empty() {
        return;
    }
    let events = log::entries(job.dir()).into_iter().flatten().flatten();
    let published = events.filter(|event| event["event"] == "publish");
    let latest: BTreeMap<u64, u64> =
        published.filter_map(|it| Some((it["port"].as_u64()?, it["at"].as_u64()?))).collect();
    for port in plan.network.publish.iter().map(|port| u64::from(port.get())) {
        if let Some(at) = latest.get(&port).filter(|at| **at != port) {
            print::note(format_args!(
                "pinion: port {port} is taken, so the job's port {port} is published at 127.0.0.1:{at}"
            ));
        }
    }
}
