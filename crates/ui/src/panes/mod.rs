//! The four panes.

mod calls;
mod jobs;
mod review;

mod waiting;
mod wording;

pub use calls::Calls;
pub use jobs::Jobs;
pub use review::Review;
pub use waiting::Waiting;

use crate::dialog::{Hint, Reaction};
use crate::draw::split::Split;
use crate::job_list::JobList;
use crate::keys::Key;
use ratatui_core::buffer::Buffer;
use ratatui_core::layout::Rect;

pub trait Pane {
    fn split(&mut self) -> &mut Split;

    /// Takes in what has happened, and says whether it looks different now.
    fn refresh(&mut self, job_list: &JobList) -> bool;

    /// Whether it has more to read at once.
    fn is_catching_up(&self) -> bool {
        false
    }

    /// Lists its entries again, under the split's filter.
    fn filter(&mut self, job_list: &JobList);

    /// Scrolls its page to the next row that holds `wanted`, if there is one.
    fn find(&mut self, wanted: &str) -> bool {
        self.split().find(wanted).is_some()
    }

    fn press(&mut self, key: Key, job_list: &JobList) -> Reaction;

    fn hints(&self) -> Vec<Hint>;

    fn draw(&mut self, screen: &mut Buffer, area: Rect, job_list: &JobList);
}
