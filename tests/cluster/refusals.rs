//! A start that cannot succeed names its cause and cure, runs nothing, and leaves nothing.

use crate::site::{IMAGE, OPEN, Site, folder, logged_in};
use crate::world::Ran;

#[track_caller]
fn refused(site: &Site, login: &str, cause: &str, cure: &str) {
    let command = site.world.command(&["run", "--remote", "--", "echo it ran"]);
    let ran = Ran::of(&mut logged_in(command, login)).exits(125).says(cause).says(cure);
    assert_eq!((&*ran.stdout, site.world.pinion(&["jobs", "--json"]).stdout.trim()), ("", "[]"));
}

#[test]
fn no_cluster_an_expired_login_or_a_missing_right() {
    let site = Site::new("logins");
    let down = std::fs::read_to_string(folder().join("expired")).unwrap().replace("6443", "6444");
    std::fs::write(folder().join("down"), down).unwrap();
    refused(&site, "down", "refused", "that the cluster is up");
    refused(&site, "expired", "could not make the Job", "log in to the cluster again");
    refused(&site, "stranger", "cannot create resource \"jobs\"", "deploy/kubernetes.yaml");
    let doctor = |login| Ran::of(&mut logged_in(site.world.command(&["doctor"]), login)).exits(1);
    doctor("expired").says("FAIL  cluster").says("log in");

    site.kubectl(
        r#"patch role pinion-client --type=json -p '[{"op": "remove", "path": "/rules/1"}]'"#,
    )
    .ok();
    refused(&site, "client", "cannot create resource \"secrets\"", "deploy/kubernetes.yaml");
    doctor("client").says("you may not create secrets\n");
    site.becomes_empty();
}

#[test]
fn an_image_that_is_absent_or_lacks_pinion() {
    let site = Site::new("images");
    site.plan(OPEN, "image = 'localhost/absent:1'\nstart_seconds = 15");
    refused(&site, "client", "the image cannot be had", "check remote.kubernetes.image");
    site.plan(OPEN, "image = 'localhost/tools:1'");
    refused(&site, "client", "the Pod ended", "`pinion runner image` adds it");
    site.becomes_empty();
}

#[test]
fn a_pod_that_cannot_be_scheduled_or_is_not_admitted() {
    let site = Site::new("policy");
    site.plan(OPEN, &format!("{IMAGE}\ncpu = '4000'\nstart_seconds = 8"));
    refused(&site, "client", "Insufficient cpu", "lower remote.kubernetes.cpu");
    site.plan(OPEN, IMAGE);
    site.kubectl("label --overwrite namespace policy pod-security.kubernetes.io/enforce=baseline")
        .ok();
    refused(&site, "client", "violates PodSecurity", "use a namespace that admits it");
    site.becomes_empty();
}
