//! The screen: jobs, their calls, what waits for a person, and review by hunk.
//!
//! One thread reads keys, catches up with the jobs in short slices, and draws. A second counts
//! changes. All text reaches the terminal through `draw::text`, which makes it harmless.
//!
//! Internal to Pinion: the interface may change in any release.

mod action;
mod app;
mod dialog;
mod draw;
mod help;
mod job_list;
mod keys;
mod panes;
mod terminal;

pub use action::ApplyMode;
pub use app::Start;

use app::App;
use pinion_error::{Context, Error};
use std::path::PathBuf;
use std::time::{Duration, Instant};
use terminal::{Input, Terminal};

/// Ages count seconds.
const REDRAW: Duration = Duration::from_secs(1);

/// Shows the screen until the person leaves. Gives the conclusion of their last apply, if any.
///
/// Standard input and output must be a terminal, and no other thread may have started yet.
pub fn show(home: PathBuf, state: PathBuf, start: Start) -> Result<Option<String>, Error> {
    let mut terminal = Terminal::open().context("take over the terminal")?;
    let mut app = App::new(home, state, start)?;
    let mut drawn: Option<Instant> = None;
    loop {
        let (has_news, patience) = app.refresh();
        if has_news || drawn.is_none_or(|then| then.elapsed() >= REDRAW) {
            terminal.draw(|screen| app.draw(screen)).context("draw the screen")?;
            drawn = Some(Instant::now());
        }
        let keys = match terminal.wait(patience).context("read the keyboard")? {
            Input::Nothing => continue,
            Input::Keys(keys) => keys,
            Input::End => return Ok(app.into_conclusion()),
        };
        drawn = None;
        for (at, &key) in keys.iter().enumerate() {
            // What one key brings up is on the screen before the next can answer it.
            if at > 0 && !(keys[at - 1].is_passing() && key.is_passing()) {
                terminal.draw(|screen| app.draw(screen)).context("draw the screen")?;
            }
            let Some(action) = app.press(key) else { continue };
            terminal.draw(|screen| app.draw(screen)).context("draw the screen")?;
            let flow = terminal.while_busy(action.may_prompt(), || app.act(action));
            if flow.context("take over the terminal")?.is_break() {
                return Ok(app.into_conclusion());
            }
            break;
        }
    }
}
