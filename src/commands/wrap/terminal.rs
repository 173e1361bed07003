//! Putting the terminal back after a client that had no time to.

use std::io::{IsTerminal, Write, stdout};

/// Each does nothing to a terminal that is in its usual state.
const RESETS: [&str; 8] = [
    // Output that is held back, and the scrolling region, whose reset moves the cursor.
    "\x1b[?2026l\x1b7\x1b[r\x1b8",
    // The other screen. The cursor is saved, as leaving restores it.
    "\x1b7\x1b[?1049l",
    // Reports of the mouse, the focus and the colour scheme.
    "\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1004l\x1b[?2031l",
    // Bracketed paste, and the modes of the cursor keys and the keypad.
    "\x1b[?2004l\x1b[?1l\x1b>",
    // The keyboard protocols of kitty and xterm.
    "\x1b[<u\x1b[>4m",
    // Colours, and wrapping at the line's end.
    "\x1b[0m\x1b[?7h",
    // The cursor's shape and visibility.
    "\x1b[0 q\x1b[?25h",
    "\r\n",
];

pub fn restore() {
    let mut terminal = stdout();
    if terminal.is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb") {
        // The terminal may be gone.
        let _ = terminal.write_all(RESETS.concat().as_bytes()).and_then(|()| terminal.flush());
    }
}
