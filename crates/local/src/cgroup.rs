//! Which of a plan's limits go to a cgroup.

use pinion_error::Error;
use pinion_gate::plan::Limits;
use pinion_sandbox::{Cgroup, Resources};
use std::sync::Arc;

/// A job with the default limits does not pay for a cgroup.
fn wanted(limits: &Limits) -> Option<Resources> {
    let resources = Resources {
        memory_bytes: limits.memory_mb.map(|megabytes| megabytes.get() << 20),
        tasks: Some(limits.processes.get()),
        millicores: limits.cpus.map(|cores| cores.thousandths()),
    };
    let is_set = limits.memory_mb.is_some() || limits.cpus.is_some();
    (is_set || limits.processes != Limits::default().processes).then_some(resources)
}

/// Call it before the job's first cell starts.
pub(crate) fn prepare(limits: &Limits) {
    if wanted(limits).is_some() {
        Cgroup::find_a_place();
    }
}

pub(crate) fn create(limits: &Limits) -> Result<Option<Arc<Cgroup>>, Error> {
    wanted(limits).map_or(Ok(None), Cgroup::create)
}

/// The keys of `[limits]` that a cgroup enforces on this host, found by making one.
pub fn enforceable() -> Vec<&'static str> {
    let all = Resources { memory_bytes: Some(1 << 30), tasks: Some(1), millicores: Some(1000) };
    let got = Cgroup::create(all).ok().flatten().map(|it| it.enforced()).unwrap_or_default();
    let keys =
        [("memory_mb", got.memory_bytes), ("processes", got.tasks), ("cpus", got.millicores)];
    keys.into_iter().filter_map(|(key, limit)| limit.map(|_| key)).collect()
}
