//! Each colour comes with a word or a sign, so nothing is lost under `NO_COLOR`.

use ratatui_core::style::{Color, Modifier, Style};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = PLAIN.add_modifier(Modifier::BOLD);
pub const DIM: Style = PLAIN.add_modifier(Modifier::DIM);
/// The screen's own bars, and the cursor. A job's text carries no style.
pub const BAR: Style = PLAIN.add_modifier(Modifier::REVERSED);
pub const GOOD: Style = PLAIN.fg(Color::Green);
pub const BAD: Style = PLAIN.fg(Color::Red);
pub const ALERT: Style = BOLD.fg(Color::Yellow);
pub const ACCENT: Style = PLAIN.fg(Color::Cyan);

pub fn of_verdict(verdict: &str) -> Style {
    match verdict {
        "allow" | "approved" => GOOD,
        "block" => BAD.patch(BOLD),
        "ask" => ALERT,
        _ => ACCENT,
    }
}
