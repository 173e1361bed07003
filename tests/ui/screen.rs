//! The real binary on a pseudo-terminal, read through an independent terminal emulator.

use crate::world::{World, eventually};
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};
use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// A terminal that a test looks at and types on.
pub trait Seat {
    fn shown(&self) -> vt100::Screen;

    fn keys(&self, keys: &str) -> &Self;

    fn text(&self) -> String {
        let shown = self.shown();
        shown.rows(0, shown.size().1).map(|row| format!("{}\n", row.trim_end())).collect()
    }

    /// Waits until the screen is as `fits` wants it.
    #[track_caller]
    fn until(&self, what: &str, fits: impl Fn(&str) -> bool) -> &Self {
        let started = Instant::now();
        while !fits(&self.text()) {
            assert!(started.elapsed().as_secs() < 90, "never {what:?}:\n{}", self.text());
            std::thread::sleep(Duration::from_millis(20));
        }
        self
    }

    #[track_caller]
    fn sees(&self, wanted: &str) -> &Self {
        self.until(wanted, |text| text.contains(wanted))
    }

    #[track_caller]
    fn loses(&self, unwanted: &str) -> &Self {
        self.until(&format!("without {unwanted}"), |text| !text.contains(unwanted))
    }
}

pub struct Screen {
    child: Child,
    terminal: File,
    emulator: Arc<Mutex<vt100::Parser>>,
    /// Every byte that was written to the terminal.
    written: Arc<Mutex<Vec<u8>>>,
}

impl Screen {
    /// At 80 by 24.
    pub fn open(world: &World, args: &[&str]) -> Self {
        Self::of(world.command(args))
    }

    pub fn of(mut command: Command) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let terminal = File::from(openpt(flags).unwrap());
        unlockpt(&terminal).unwrap();
        let side = || ioctl_tiocgptpeer(&terminal, flags).unwrap();
        let child = command.stdin(side()).stdout(side()).stderr(side()).spawn().unwrap();
        let emulator = Arc::new(Mutex::new(vt100::Parser::new(24, 80, 0)));
        let screen = Self { child, terminal, emulator, written: Arc::default() };
        let (emulator, written) = (screen.emulator.clone(), screen.written.clone());
        let (mut output, mut piece) = (screen.terminal.try_clone().unwrap(), [0; 65536]);
        std::thread::spawn(move || {
            while let Ok(length @ 1..) = output.read(&mut piece) {
                written.lock().unwrap().extend(&piece[..length]);
                emulator.lock().unwrap().process(&piece[..length]);
            }
        });
        screen
    }

    pub fn resize(&self, columns: u16, rows: u16) -> &Self {
        self.emulator.lock().unwrap().screen_mut().set_size(rows, columns);
        let size = Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
        tcsetwinsize(&self.terminal, size).unwrap();
        self.signal(Signal::WINCH)
    }

    pub fn signal(&self, signal: Signal) -> &Self {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self
    }

    pub fn written(&self) -> String {
        String::from_utf8_lossy(&self.written.lock().unwrap()).into()
    }

    pub fn is_as_found(&self) -> bool {
        let (shown, modes) = (self.shown(), tcgetattr(&self.terminal).unwrap().local_modes);
        !(shown.alternate_screen() || shown.hide_cursor() || shown.bracketed_paste())
            && modes.contains(LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG)
    }

    /// Waits for its end, after which the terminal must be as it was found.
    #[track_caller]
    pub fn exits(&mut self, code: i32) -> &Self {
        eventually("the screen ends", || self.child.try_wait().unwrap().is_some());
        assert_eq!(self.child.wait().unwrap().code(), Some(code), "{}", self.text());
        eventually("the terminal is given back", || self.is_as_found());
        self
    }
}

impl Seat for Screen {
    fn shown(&self) -> vt100::Screen {
        self.emulator.lock().unwrap().screen().clone()
    }

    fn keys(&self, keys: &str) -> &Self {
        (&self.terminal).write_all(keys.as_bytes()).unwrap();
        self
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
