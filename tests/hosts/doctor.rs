//! `pinion doctor`

use crate::host::Host;
use serde_json::json;

#[test]
fn doctor_tries_each_mechanism() {
    let host = Host::new("no-namespaces");
    let healthy = host.world.pinion(&["doctor", "--json"]).ok().json();
    assert_eq!(healthy["levels"], json!(["namespaces", "landlock"]), "{healthy}");
    assert!(healthy["checks"].as_array().unwrap().iter().any(|check| check["name"] == "warden"));
    host.world.pinion(&["doctor"]).ok().says("ok    monitor");

    let report = host.pinion(&["doctor", "--json"]).exits(1).json();
    assert_eq!((&report["ok"], &report["levels"]), (&json!(false), &json!(["landlock"])));
    let check = &report["checks"][0];
    assert_eq!((&check["name"], &check["ok"]), (&json!("namespaces"), &json!(false)));
    assert!(check["cure"]["fix"].as_str().unwrap().contains("seccomp=unconfined"));
    host.pinion(&["doctor", "--sandbox", "landlock"]).ok().says("Only the weaker level");
    assert_eq!(host.sh("ls $PINION_STATE_DIR | grep -c doctor").stdout, "0\n");
}

#[test]
fn doctor_tells_what_a_poor_host_has() {
    Host::new("no-sandbox").pinion(&["doctor"]).exits(1).says("No level works");
    Host::new("on-overlay").pinion(&["doctor"]).ok().says("cannot hold a layer");
}
