//! Timing two things in turn, and printing their ratio.

use crate::Result;
use std::io::Write;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

/// Scaled work stops after this long, once it has had three rounds.
const SCALED_TIME: Duration = Duration::from_secs(20);

/// One timed run.
pub type Work<'a> = &'a mut dyn FnMut() -> Result<Duration>;

pub fn say(line: &str) {
    let _ = writeln!(std::io::stdout(), "{line}");
}

/// A command that fails is an error, never a fast run.
pub fn time(command: &mut Command) -> Result<Duration> {
    let started = Instant::now();
    let status = command.status()?;
    let elapsed = started.elapsed();
    if status.success() { Ok(elapsed) } else { Err(format!("{command:?}: {status}").into()) }
}

/// An agent reads a command's output, so both sides of a comparison write to a pipe.
pub fn time_with_pipes(command: &mut Command) -> Result<Duration> {
    let started = Instant::now();
    let output = command.stdout(Stdio::piped()).stderr(Stdio::piped()).output()?;
    let elapsed = started.elapsed();
    let failed = || format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr)).into();
    output.status.success().then_some(elapsed).ok_or_else(failed)
}

/// The size of a piece of work, times `PINION_BENCH_SCALE`.
pub fn scaled(size: usize) -> usize {
    let scale = std::env::var("PINION_BENCH_SCALE").ok().and_then(|it| it.parse::<usize>().ok());
    size * scale.unwrap_or(1).max(1)
}

pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times.get(times.len() / 2).copied().unwrap_or_default()
}

/// `target` is the ratio not to be passed, if there is one.
pub fn compare(
    name: &str,
    target: Option<f64>,
    rounds: usize,
    ours: Work<'_>,
    baseline: Work<'_>,
) -> Result<()> {
    let (mut our_times, mut base_times) = (Vec::new(), Vec::new());
    ours()?;
    baseline()?;
    let started = Instant::now();
    let has_time = |round: &usize| scaled(1) == 1 || *round < 3 || started.elapsed() < SCALED_TIME;
    for round in (0..rounds).take_while(has_time) {
        // Whichever runs second inherits the other's clean-up, so the order alternates.
        if round % 2 == 0 {
            our_times.push(ours()?);
            base_times.push(baseline()?);
        } else {
            base_times.push(baseline()?);
            our_times.push(ours()?);
        }
    }
    report(name, target, median(our_times), median(base_times));
    Ok(())
}

pub fn report(name: &str, target: Option<f64>, ours: Duration, baseline: Duration) {
    let ratio = ours.as_secs_f64() / baseline.as_secs_f64();
    let verdict = target.map(|most| {
        format!("  target {most:.2}: {}", if ratio <= most { "met" } else { "MISSED" })
    });
    let [ours, baseline] = [ours, baseline].map(|time| time.as_secs_f64() * 1000.0);
    say(&format!(
        "{name:<58} {ratio:>5.2}x {ours:>9.2} ms /{baseline:>9.2} ms{}",
        verdict.unwrap_or_default()
    ));
}

/// The most that a live process has had resident.
pub fn peak_megabytes(pid: u32) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no VmHWM")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}

/// Runs a command, and looks at its own process's peak every millisecond. That disturbs a timing.
pub fn watch_memory(command: &mut Command) -> Result<(ExitStatus, f64)> {
    let (mut child, mut peak) = (command.spawn()?, 0.0);
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok((status, peak));
        }
        peak = peak_megabytes(child.id()).unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// The peak of a command that must succeed.
pub fn peak_of_run(command: &mut Command) -> Result<f64> {
    let (status, peak) = watch_memory(command)?;
    if status.success() { Ok(peak) } else { Err(format!("{command:?}: {status}").into()) }
}

/// Prints the peak of one more run, which is not timed.
pub fn report_memory(command: &mut Command) -> Result<()> {
    say(&format!("  resident: {:.1} MB", peak_of_run(command)?));
    Ok(())
}
