//! Reading as much as an untrusted host cares to send.

use super::{Hit, Rule};
use crate::facts::Facts;
use crate::ir::{Kind, Node};
use crate::report::Severity;
use crate::words::one_of;

pub(crate) const RULE: Rule = Rule {
    id: "unbounded-reply",
    severity: Severity::Advisory,
    summary: "A reply from a runner or a model-named host is read whole",
    fix: "read at most a fixed number of bytes, and fail past it",
    test: "a reply one byte over the cap is an error",
    check,
};

fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let untrusted =
        facts.requests.iter().filter(|r| r.carries_command() || facts.model_url(r).is_some());
    let unbounded = untrusted.filter_map(|request| {
        let whole = |read: &Node| {
            read.is(Kind::Attr)
                && one_of(read.text(), "read text content json arrayBuffer")
                && !(read.text() == "read" && read.parent().arg(0).exists())
                && !read.parent().is(Kind::Attr)
        };
        let read =
            request.call.uses().into_iter().chain([request.call]).map(Node::parent).find(whole)?;
        let capped = request.call.function().mentions("max limit cap truncat*");
        (!capped).then(|| {
            Hit::new(read, "this reads a reply of any size into memory", vec![request.call])
        })
    });
    unbounded.collect()
}
