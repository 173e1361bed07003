//! Data flow within one file: what a name is bound to, and where a value came from.

mod bindings;
mod trace;
mod value;

pub(crate) use bindings::{Bindings, How, bind};
pub(crate) use trace::Step;
pub(crate) use value::Setting;
