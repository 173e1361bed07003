//! Data flow: what a value can be, and where it came from.

mod trace;
mod value;

pub(crate) use trace::Step;
pub(crate) use value::Setting;
