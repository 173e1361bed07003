//! What runs inside a cell. It has one thread, no environment and no secret.

mod confine;
mod filter;
mod init;
mod keeper;
mod mounts;
mod rename;
mod root;

use crate::protocol::INIT_NAME;
use crate::{Channel, sys};

/// The first thing that `main` does. In a cell's init it does not return.
pub fn become_init_if_asked() {
    if std::env::args_os()
        .next()
        .is_some_and(|name| name.as_encoded_bytes() == INIT_NAME.to_bytes())
    {
        if let Ok(channel) = sys::inherited_channel() {
            init::main(Channel::from(channel));
        }
        sys::exit(0);
    }
}
