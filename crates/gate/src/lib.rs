//! The gate: a pure function of a plan and a call. It does no I/O and never sees tool output.
//!
//! ```
//! use pinion_gate::{Call, Gate, Plan, Verdict};
//!
//! let plan = Plan::parse("version = 1\n[shell]\nallow = [\"pytest -q\"]\n")?;
//! let gate = Gate::new(plan, "/project");
//! assert_eq!(gate.decide(&Call::shell("pytest -q | tail -5")).verdict(), Verdict::Allow);
//! assert_eq!(gate.decide(&Call::shell("pytest -q; touch x")).verdict(), Verdict::Block);
//! # Ok::<(), pinion_gate::PlanError>(())
//! ```
//!
//! The documented items are the library's public interface. Items hidden from the documentation
//! serve Pinion's other crates and may change.

// Runs the page's examples as tests.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
struct LibraryPage;

mod call;
mod client_tool;
mod credentials;
mod decide;
#[doc(hidden)]
pub mod fence;
#[doc(hidden)]
pub mod hidden;
mod host;
#[doc(hidden)]
pub mod lint;
mod outside;
mod path;
mod permit;
#[doc(hidden)]
pub mod plan;
#[doc(hidden)]
pub mod secrets;
mod settings_files;
#[doc(hidden)]
pub mod shell;
#[doc(hidden)]
pub mod subtree;
#[doc(hidden)]
pub mod text;
mod verdict;

pub use call::Call;
#[doc(hidden)]
pub use call::{MAX_CALL_BYTES, Request, Tool, has_more_values};
#[doc(hidden)]
pub use client_tool::ClientTool;
#[doc(hidden)]
pub use decide::{Access, PLAN_FILE};
pub use decide::{Decision, Gate};
#[doc(hidden)]
pub use host::Host;
#[doc(hidden)]
pub use outside::Area;
#[doc(hidden)]
pub use path::{PathPattern, ProjectPath, glob};
pub use permit::Permit;
#[doc(hidden)]
pub use permit::{Action, Command, Grant, Keep};
pub use plan::{Plan, PlanError};
pub use verdict::{Reason, Refusal, Verdict};
