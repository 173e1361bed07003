//! The protocol of each kind of registry.

use super::protocol::{Protocol, Settings};
use super::{cargo, go, npm, pypi};
use pinion_gate::plan::{Registry, RegistryKind};

pub fn protocol_of(kind: RegistryKind) -> &'static dyn Protocol {
    match kind {
        RegistryKind::Npm => &npm::Npm,
        RegistryKind::Pypi => &pypi::Pypi,
        RegistryKind::Cargo => &cargo::Cargo,
        RegistryKind::Go => &go::Go,
    }
}

/// What points the job's tools at the registries.
pub(crate) fn settings(registries: &[Registry]) -> Vec<Settings> {
    let of_kind = |kind| {
        let own = registries.iter().filter(|entry| entry.kind == kind);
        let urls: Vec<_> = own.map(|entry| entry.url.url().as_str()).collect();
        urls.split_first().map(|(first, more)| protocol_of(kind).settings(first, more))
    };
    let kinds = [RegistryKind::Npm, RegistryKind::Pypi, RegistryKind::Cargo, RegistryKind::Go];
    kinds.into_iter().filter_map(of_kind).collect()
}
