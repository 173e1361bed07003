//! The screen, and the log's reports, on a very large state.

use crate::Result;
use crate::measure::{compare, peak_megabytes, peak_of_run, say, scaled, time};
use crate::project::{Client, Project};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use serde_json::json;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::process::Child;
use std::time::{Duration, Instant};

const JOBS: usize = 1000;
const CALLS: usize = 100_000;
const FILES: usize = 10_000;
const IDLE: Duration = Duration::from_secs(30);
const PATIENCE: Duration = Duration::from_secs(300);

pub fn all() -> Result<()> {
    let [jobs, calls, files] = [JOBS, CALLS, FILES].map(scaled);
    let (empty, large) = (Project::tracked(20)?, large_state()?);
    let mut running = Client::open(large.pinion(&["calls", "--job", "running"]))?;
    running.run("true")?;
    let first_frame = |project, wanted| {
        let started = Instant::now();
        let mut screen = Screen::open(project)?;
        // The key bar is the last row that is drawn.
        screen.await_text(&[wanted, "quit"])?;
        Ok(started.elapsed())
    };
    compare(
        &format!("first frame, {jobs} jobs, {calls} calls, {files} files / empty"),
        Some(10.0),
        21,
        &mut || first_frame(&large, "Job running"),
        &mut || first_frame(&empty, "no jobs"),
    )?;

    let mut screen = Screen::open(&large)?;
    screen.await_text(&[&format!(" of {jobs}"), &format!(" {files} ")])?;
    screen.report_idle("jobs")?;
    for (pane, keys, wanted) in [("review", "j4", files), ("calls", "1j2", calls)] {
        let started = Instant::now();
        screen.terminal.write_all(keys.as_bytes())?;
        screen.await_text(&[&format!(" of {wanted} ")])?;
        say(&format!("  {pane} of {wanted} opens in {} ms", started.elapsed().as_millis()));
        screen.report_idle(pane)?;
    }
    say(&format!("  resident: {:.1} MB (target 100)", peak_megabytes(screen.child.id())?));

    for flags in [&["--blocked"][..], &["--html", "-"]] {
        let peak = peak_of_run(large.pinion(&["log", "--job", "long"]).args(flags))?;
        say(&format!("log {} of {calls} calls: {peak:.1} MB resident (target 100)", flags[0]));
    }
    Ok(())
}

/// With the one that the caller runs, there are [`JOBS`] jobs, scaled. A tenth have changed a file.
fn large_state() -> Result<Project> {
    let project = Project::tracked(20)?;
    for number in 3..scaled(JOBS) {
        let command = if number % 10 == 0 { "echo changed > src/0/0/0.txt" } else { "true" };
        time(&mut project.pinion(&["run", "--", command]))?;
    }
    let call = |number: usize| match number % 20 {
        0 => json!({ "tool": "run_shell", "args": { "command": format!("seq {}", number % 300) } }),
        1 | 2 => json!({ "tool": "read_file", "args": { "path": format!("/outside/{number}") } }),
        _ => json!({ "tool": "read_file", "args": { "path": "pinion.toml" } }),
    };
    let calls = project.scratch().join("calls.jsonl");
    fs::write(
        &calls,
        (0..scaled(CALLS)).map(|number| format!("{}\n", call(number))).collect::<String>(),
    )?;
    time(project.pinion(&["calls", "--job", "long"]).arg(calls))?;
    let fill = format!("mkdir new && cd new && seq {} | split -l 20 -a 4", scaled(FILES) * 20);
    time(&mut project.pinion(&["run", "--job", "wide", "--", &fill]))?;
    Ok(project)
}

/// `pinion ui` on a pseudo-terminal of 160 by 50.
struct Screen {
    child: Child,
    terminal: File,
}

impl Screen {
    fn open(project: &Project) -> Result<Self> {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let terminal = File::from(openpt(flags)?);
        unlockpt(&terminal)?;
        let size = rustix::termios::Winsize { ws_row: 50, ws_col: 160, ws_xpixel: 0, ws_ypixel: 0 };
        rustix::termios::tcsetwinsize(&terminal, size)?;
        let side = ioctl_tiocgptpeer(&terminal, flags)?;
        let child = project.pinion(&["ui"]).stdin(side.try_clone()?).stdout(side).spawn()?;
        Ok(Self { child, terminal })
    }

    /// Reads until `is_enough` says so of all that came, or for `patience`.
    fn read(&mut self, patience: Duration, is_enough: impl Fn(&str) -> bool) -> Result<bool> {
        let (started, mut shown, mut piece) = (Instant::now(), String::new(), vec![0; 65536]);
        while let Some(left) =
            patience.checked_sub(started.elapsed()).filter(|_| !is_enough(&shown))
        {
            let mut terminal = [PollFd::new(&self.terminal, PollFlags::IN)];
            if poll(&mut terminal, Some(&Timespec::try_from(left)?))? > 0 {
                let length = self.terminal.read(&mut piece)?;
                shown += &String::from_utf8_lossy(&piece[..length]);
            }
        }
        Ok(is_enough(&shown))
    }

    fn await_text(&mut self, all: &[&str]) -> Result<()> {
        let came = self.read(PATIENCE, |shown| all.iter().all(|text| shown.contains(text)))?;
        came.then_some(()).ok_or_else(|| format!("the screen never showed {all:?}").into())
    }

    fn report_idle(&mut self, pane: &str) -> Result<()> {
        self.read(IDLE / 6, |_| false)?;
        let before = self.processor_seconds()?;
        self.read(IDLE, |_| false)?;
        let share = 100.0 * (self.processor_seconds()? - before) / IDLE.as_secs_f64();
        say(&format!("  idle on {pane}: {share:.2}% of a core (target 1)"));
        Ok(())
    }

    /// Of all its threads, in user mode and in the kernel.
    fn processor_seconds(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/stat", self.child.id()))?;
        let fields = status.rsplit(") ").next().unwrap_or_default().split(' ');
        let ticks =
            fields.skip(11).take(2).map(str::parse::<f64>).sum::<std::result::Result<f64, _>>()?;
        Ok(ticks / rustix::param::clock_ticks_per_second() as f64)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
