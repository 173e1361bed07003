//! What `?` shows.

use crate::dialog::{Dialog, Hint};
use crate::draw::style::{ACCENT, BOLD, PLAIN};
use crate::draw::text::span;

const KEYS: [(&str, &[Hint]); 5] = [
    (
        "Everywhere",
        &[
            ("1 2 3 4, Tab", "Jobs, Calls, Waiting, Review"),
            ("j k, arrows", "down, up; also g G, PageUp, PageDown, Ctrl-U/D"),
            ("Enter, l", "from a list into its page; Esc or h goes back"),
            ("/", "filter a list (Esc clears it), or search a page"),
            ("q", "quit"),
        ],
    ),
    ("Jobs", &[("s  x  u", "sync with the project; stop; undo its last apply")]),
    ("Calls", &[("r  f", "rewind to before the call; fork from there")]),
    ("Waiting", &[("a  s  r", "allow for this job; save to the plan too; refuse")]),
    (
        "Review",
        &[
            ("y  n  Space", "accept, skip, toggle a file; in its page, a hunk"),
            ("a  d", "accept or skip the whole file"),
            ("m", "merge with your own edit"),
            ("A", "apply what is accepted, as it is shown"),
            ("r  u", "read the job again; undo its last apply"),
        ],
    ),
];

pub fn dialog() -> Dialog {
    Dialog::new("Keys", |page| {
        for (pane, keys) in KEYS {
            for (at, (key, does)) in keys.iter().enumerate() {
                let pane = if at == 0 { pane } else { "" };
                let gutters = [span(format!("{pane:12}"), BOLD), span(" ".repeat(12), PLAIN)];
                page.wrap(gutters, &[span(format!("{key:14}"), ACCENT), span(*does, PLAIN)]);
            }
        }
    })
}
