//! Cells: sandboxes built from a list of mounts. Internal to Pinion; this crate knows no plan.
//!
//! A [`Cell`] is a copy of this program, started with an empty environment as PID 1 of new
//! namespaces. It builds its root, gives up its privileges, and then starts commands on request.
//! At [`Level::Landlock`] there are no namespaces, and a monitor stands in for them.

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
compile_error!(
    "Pinion's sandbox is made of Linux mechanisms, on x86-64 or AArch64. \
     On macOS or Windows, build and run it in a Linux virtual machine or in WSL 2."
);

mod cell;
mod cgroup;
mod channel;
mod inside;
mod pause;
mod process;
mod process_tree;
mod protocol;
mod spec;
#[allow(unsafe_code, reason = "the one home of system calls that have no safe wrapper")]
mod sys;
mod unlinked;
mod unmounted;
mod usage;

pub use cell::{Cell, Starting};
pub use cgroup::{Cgroup, Resources};
pub use channel::Channel;
pub use inside::become_init_if_asked;
pub use pause::Paused;
pub use pinion_error::Error;
pub use process::{Process, Streams};
pub use protocol::{Enforced, Exit, Program};
pub use spec::{Level, Mount, Spec};
pub use sys::Signals;
pub use unlinked::UnlinkedFile;
pub use usage::Usage;
