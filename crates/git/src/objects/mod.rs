//! The person's objects: showing them to a job, keeping them from `git gc`, reading and writing them.

mod commit;
mod edit;
mod keep;
mod pack;
mod shown;
mod store;
mod tree;

pub use commit::Commit;
pub use edit::{Edit, Objects};
pub use keep::{keep_objects, kept_folder};
pub use shown::{Placement, Shown, object_folders};
pub use store::Store;
pub use tree::{Change, changes};
