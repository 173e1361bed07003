//! The person's terminal: taken over, painted, and given back after any exit.

use crate::keys::{Decoder, Key};
use pinion_sandbox::Signals;
use ratatui_core::buffer::{Buffer, Cell};
use ratatui_core::layout::Rect;
use ratatui_core::style::{Color, Modifier};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Signal, kill_current_process_group};
use rustix::stdio::{stdin, stdout};
use rustix::termios::{self, OptionalActions, QueueSelector, Termios};
use std::fmt::Write as _;
use std::io::{self, Write};
use std::time::Duration;
use unicode_width::UnicodeWidthStr;

/// The other screen, no cursor, no wrapping, and pastes marked as such.
const TAKE: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h";
const GIVE_BACK: &str = "\x1b[m\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l";
/// How long the rest of an escape sequence may take.
const WITHIN_A_KEY: Duration = Duration::from_millis(40);

pub enum Input {
    Nothing,
    /// There are none if only the size has changed.
    Keys(Vec<Key>),
    /// A signal asked for it, or the terminal is gone.
    End,
}

pub struct Terminal {
    /// As they were found.
    modes: Termios,
    signals: Signals,
    decoder: Decoder,
    /// Empty if it is not known.
    shown: Buffer,
    has_colour: bool,
}

impl Terminal {
    pub fn open() -> io::Result<Self> {
        use Signal as S;
        let signals = Signals::catch(&[S::INT, S::QUIT, S::TERM, S::HUP, S::WINCH, S::CONT])?;
        let modes = termios::tcgetattr(stdin())?;
        // A release build aborts on a panic, and drops nothing.
        let (report, found) = (std::panic::take_hook(), modes.clone());
        std::panic::set_hook(Box::new(move |panic| {
            give_back(&found);
            report(panic);
        }));
        let has_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let (decoder, shown) = Default::default();
        let mut terminal = Self { modes, signals, decoder, shown, has_colour };
        terminal.take().map(|()| terminal)
    }

    /// Waits for keys, but no longer than `patience`.
    pub fn wait(&mut self, patience: Duration) -> io::Result<Input> {
        let patience = if self.decoder.is_within_a_key() { WITHIN_A_KEY } else { patience };
        let mut fds = [
            PollFd::from_borrowed_fd(stdin(), PollFlags::IN),
            PollFd::new(&self.signals, PollFlags::IN),
        ];
        match poll(&mut fds, Timespec::try_from(patience).ok().as_ref()) {
            Ok(0) => {
                return Ok(self
                    .decoder
                    .give_up()
                    .map_or(Input::Nothing, |it| Input::Keys(vec![it])));
            }
            Err(Errno::INTR) => return Ok(Input::Nothing),
            ready => ready?,
        };
        let mut bytes = [0; 4096];
        let keys = match self.signals.next() {
            Some(Signal::WINCH | Signal::CONT) => vec![Key::Redraw],
            Some(_) => return Ok(Input::End),
            None => match rustix::io::read(stdin(), &mut bytes) {
                Ok(length @ 1..) => self.decoder.feed(&bytes[..length]),
                Err(Errno::AGAIN | Errno::INTR) => Vec::new(),
                _ => return Ok(Input::End),
            },
        };
        if keys.contains(&Key::Suspend) {
            give_back(&self.modes);
            kill_current_process_group(Signal::TSTP)?;
        }
        if keys.contains(&Key::Suspend) || keys.contains(&Key::Redraw) {
            self.take()?;
        }
        Ok(Input::Keys(keys))
    }

    /// Runs `work`, on the ordinary screen if it `may_prompt`. What is typed meanwhile is dropped,
    /// as it answers nothing that comes after.
    pub fn while_busy<T>(&mut self, may_prompt: bool, work: impl FnOnce() -> T) -> io::Result<T> {
        if may_prompt {
            give_back(&self.modes);
        }
        let result = work();
        termios::tcflush(stdin(), QueueSelector::IFlush)?;
        self.decoder = Decoder::default();
        self.take().map(|()| result)
    }

    /// Writes the rows that differ from those shown.
    pub fn draw(&mut self, draw: impl FnOnce(&mut Buffer)) -> io::Result<()> {
        let area = match termios::tcgetwinsize(stdout()) {
            Ok(size) if size.ws_col > 0 && size.ws_row > 0 => {
                Rect::new(0, 0, size.ws_col.min(1000), size.ws_row.min(500))
            }
            _ => Rect::new(0, 0, 80, 24),
        };
        let (mut next, mut out) = (Buffer::empty(area), String::new());
        draw(&mut next);
        let width = usize::from(area.width);
        let mut before = self.shown.content.chunks(width).filter(|_| self.shown.area == area);
        for (y, row) in next.content.chunks(width).enumerate() {
            if before.next() != Some(row) {
                paint(&mut out, y, row, self.has_colour);
            }
        }
        self.shown = next;
        write(&out)
    }

    fn take(&mut self) -> io::Result<()> {
        let mut raw = self.modes.clone();
        raw.make_raw();
        termios::tcsetattr(stdin(), OptionalActions::Now, &raw)?;
        self.shown = Buffer::default();
        write(TAKE)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        give_back(&self.modes);
    }
}

/// A terminal that is gone needs nothing back.
fn give_back(modes: &Termios) {
    let _ = write(GIVE_BACK);
    let _ = termios::tcsetattr(stdin(), OptionalActions::Drain, modes);
}

fn write(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes()).and_then(|()| out.flush())
}

/// Terminals disagree about the width of some characters. The cursor is placed again after each
/// that a job could have chosen, so none can push the rest of its row aside.
fn paint(out: &mut String, y: usize, row: &[Cell], has_colour: bool) {
    let _ = write!(out, "\x1b[{};1H\x1b[m\x1b[K", y + 1);
    let look = |cell: &Cell| (if has_colour { cell.fg } else { Color::Reset }, cell.modifier);
    let end = row.iter().rposition(|cell| *cell != Cell::EMPTY).map_or(0, |last| last + 1);
    let (mut x, mut current) = (0, look(&Cell::EMPTY));
    while let Some(cell) = row[..end].get(x) {
        if look(cell) != current {
            current = look(cell);
            out.push_str(&attributes(current));
        }
        out.push_str(cell.symbol());
        x += cell.symbol().width().max(1);
        if !cell.symbol().is_ascii() && cell.symbol() != "─" && x < end {
            let _ = write!(out, "\x1b[{}G", x + 1);
        }
    }
    out.push_str("\x1b[m");
}

/// Only the theme's own colours are used, so light and dark terminals both read well.
fn attributes((colour, modifier): (Color, Modifier)) -> String {
    let modifiers = [(Modifier::BOLD, ";1"), (Modifier::DIM, ";2"), (Modifier::REVERSED, ";7")];
    let set = modifiers.into_iter().filter(|(it, _)| modifier.contains(*it)).map(|(_, code)| code);
    let colour = match colour {
        Color::Red => ";31",
        Color::Green => ";32",
        Color::Yellow => ";33",
        Color::Cyan => ";36",
        _ => "",
    };
    format!("\x1b[0{}{colour}m", set.collect::<String>())
}
