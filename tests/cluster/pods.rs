//! What a command finds in its Pod, and Pinion's own use inside one.

use crate::site::{IMAGE, NODE, OPEN, Site, soon};
use crate::world::{Ran, shell};
use serde_json::{Value, json};
use std::io::Write;
use std::process::Stdio;

#[test]
fn a_command_finds_no_token_key_api_server_or_other_runner() {
    let site = Site::new("walls");
    let mut calls = site.client(&["calls", "--remote", "--job", "other"]);
    let mut other = calls.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    writeln!(other.stdin.as_mut().unwrap(), "{}", shell("touch src/up")).unwrap();
    assert!(soon(|| site.world.pinion(&["diff", "--job", "other"]).stdout.contains("src/up")));
    let (pod, address) = (site.pod("other", ".metadata.name"), site.pod("other", ".status.podIP"));

    let look = format!(
        "test -s /run/pinion/keys/token && echo token; grep -rqs 'PRIVATE K[E]Y' /run /var/lib && echo key
         test -e /run/secrets/kubernetes.io -o -e /var/run/secrets/kubernetes.io && echo account
         (: </dev/tcp/{NODE}/6443) 2>/dev/null && echo api
         (: </dev/tcp/{address}/8443) 2>/dev/null && echo runner; echo end"
    );
    site.world.write("look.sh", &look);
    let bare = site.kubectl(&format!("exec -i {pod} -- bash <look.sh")).ok();
    assert_eq!(bare.stdout, "token\nkey\napi\nrunner\nend\n");
    let confined = Ran::of(&mut site.client(&["run", "--remote", "--", "bash look.sh"])).ok();
    assert_eq!(confined.stdout, "end\n");
    drop(other.stdin.take());
    other.wait().unwrap();
    site.becomes_empty();
}

fn logs_of_pod(site: &Site, name: &str, mut spec: Value) -> String {
    spec["restartPolicy"] = "Never".into();
    site.create(
        &json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": name }, "spec": spec }),
    );
    let phase = || site.kubectl(&format!("get pod {name} -o 'jsonpath={{.status.phase}}'")).stdout;
    assert!(
        soon(|| ["Succeeded", "Failed"].contains(&&*phase())),
        "{:#?}",
        site.kubectl("describe pods")
    );
    let logs = site.kubectl(&format!("logs {name}")).ok().stdout;
    site.kubectl(&format!("delete pod {name}")).ok();
    logs
}

#[test]
fn doctor_in_a_plain_pod_prints_the_settings_that_work() {
    let site = Site::new("doctor");
    let env = [json!({ "name": "PINION_STATE_DIR", "value": "/tmp/state" })];
    let mut container = json!({
        "name": "c", "image": "localhost/runner:1", "command": ["pinion", "doctor"], "env": env,
        "volumeMounts": [{ "name": "tmp", "mountPath": "/tmp" }],
    });
    let volumes = [json!({ "name": "tmp", "emptyDir": {} })];
    let said =
        logs_of_pod(&site, "plain", json!({ "containers": [&container], "volumes": volumes }));
    let settings = said.lines().skip_while(|line| line.trim() != "spec:").take(9);
    site.world.write("../spec", settings.map(|line| format!("{line}\n")).collect::<String>());
    let read = "{ printf '          %s\\n' 'apiVersion: v1' 'kind: Pod' 'metadata: {name: x}'; cat ../spec; } |
        kubectl create --dry-run=client --validate=false -o 'jsonpath={.spec}' -f -";
    assert!(said.contains("FAIL  namespaces"), "{said}");
    let mut spec = site.admin(read).ok().json();
    container["securityContext"] = spec["containers"][0]["securityContext"].take();
    (spec["containers"], spec["volumes"]) = (json!([container]), json!(volumes));
    let said = logs_of_pod(&site, "cured", spec);
    assert!(said.contains("ok    namespaces") && said.contains("ok    overlay"), "{said}");

    Ran::of(&mut site.client(&["doctor"])).ok().says("ok    rights").says("ok    image");
    site.becomes_empty();
}

#[test]
fn a_client_in_a_pod_uses_its_service_account_and_needs_no_port_forward() {
    let site = Site::new("within");
    let no_forward = r#"[{"op": "test", "path": "/rules/3/resources/0", "value": "pods/portforward"}, {"op": "remove", "path": "/rules/3"}]"#;
    site.kubectl(&format!("patch role pinion-client --type=json -p '{no_forward}'")).ok();
    Ran::of(&mut site.client(&["run", "--remote", "--", "true"]))
        .exits(125)
        .says("pods/portforward");

    let script = "mkdir /tmp/app && cd /tmp/app && echo \"$PLAN\" >../plan &&
        PATH=$PATH:/k8s/bin pinion run --remote --plan ../plan -- 'echo ran on $HOSTNAME'";
    let plan = format!("version = 1\n{OPEN}\n[remote.kubernetes]\n{IMAGE}");
    // The test's cluster has no Services.
    let env =
        [("PLAN", &*plan), ("KUBERNETES_SERVICE_HOST", NODE), ("KUBERNETES_SERVICE_PORT", "6443")];
    let container = json!({
        "name": "c", "image": "localhost/runner:1", "command": ["bash", "-c", script],
        "env": env.map(|(name, value)| json!({ "name": name, "value": value })),
        "volumeMounts": [{ "name": "k8s", "mountPath": "/k8s", "readOnly": true }],
    });
    let volumes = [json!({ "name": "k8s", "hostPath": { "path": "/k8s" } })];
    let spec = json!({ "serviceAccountName": "pinion-client", "containers": [container], "volumes": volumes });
    let said = logs_of_pod(&site, "client", spec);
    assert!(said.contains("ran on "), "{said}");
    site.becomes_empty();
}
