//! The Job and the Secret, as the API server gets them.

use super::identity::Identity;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use pinion_gate::plan::Kubernetes;
use serde_json::{Value, json};

pub(super) const PORT: u16 = 8443;
/// On the Job, its Pod and its Secret, with the Job's name.
pub(super) const LABEL: &str = "pinion/runner";
const KEYS: &str = "/run/pinion/keys";
const CEILING: &str = "/run/pinion/ceiling";
const STATE: &str = "/var/lib/pinion";
const USER: u32 = 1000;
/// After `start_seconds`, for the client to read the project and open its job.
const SECONDS_TO_OPEN: u64 = 120;
/// An ended Job stays so long, for the client to read why.
const SECONDS_KEPT: u64 = 10;

pub(super) fn serve_command() -> Vec<String> {
    let line = format!(
        "pinion runner serve --once --listen=0.0.0.0:{PORT} --key={KEYS}/runner.key \
         --tls-cert={KEYS}/tls.crt --tls-key={KEYS}/tls.key --token-file={KEYS}/token \
         --ceiling={CEILING}/ceiling.toml --ceiling-optional"
    );
    line.split(' ').map(Into::into).collect()
}

fn labels(name: &str) -> Value {
    json!({ "app.kubernetes.io/name": "pinion-runner", LABEL: name })
}

/// Its deadline is short, so that it goes soon if no client ever comes. `job` is Pinion's name for it.
pub(super) fn job(cluster: &Kubernetes, name: &str, job: &str, command: &[String]) -> Value {
    let mut container = json!({
        "name": "runner",
        "image": cluster.image,
        "command": command,
        "env": [{ "name": "PINION_STATE_DIR", "value": format!("{STATE}/state") }],
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [
            { "name": "state", "mountPath": STATE },
            { "name": "keys", "mountPath": KEYS },
            { "name": "ceiling", "mountPath": CEILING },
        ],
        "securityContext": {
            "procMount": "Unmasked",
            "seccompProfile": { "type": "Unconfined" },
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": { "drop": ["ALL"] },
        },
    });
    if let Some(cpu) = &cluster.cpu {
        container["resources"]["requests"]["cpu"] = json!(cpu);
    }
    if let Some(memory) = &cluster.memory {
        container["resources"]["limits"]["memory"] = json!(memory);
        container["resources"]["requests"]["memory"] = json!(memory);
    }
    let pod = json!({
        "hostUsers": false,
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 5,
        "runtimeClassName": cluster.runtime_class,
        "securityContext": {
            "runAsNonRoot": true, "runAsUser": USER, "runAsGroup": USER, "fsGroup": USER,
        },
        "containers": [container],
        "volumes": [
            { "name": "state", "emptyDir": {} },
            { "name": "keys", "secret": { "secretName": name, "defaultMode": 0o440 } },
            { "name": "ceiling", "configMap": { "name": "pinion-ceiling", "optional": true } },
        ],
    });
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": { "name": name, "labels": labels(name), "annotations": { "pinion/job": job } },
        "spec": {
            "backoffLimit": 0,
            "activeDeadlineSeconds": cluster.start_seconds.get() + SECONDS_TO_OPEN,
            "ttlSecondsAfterFinished": SECONDS_KEPT,
            "template": { "metadata": { "labels": labels(name) }, "spec": pod },
        },
    })
}

/// The Job owns it, so the cluster removes the two together.
pub(super) fn secret(name: &str, job_uid: &Value, identity: &Identity) -> Value {
    let owner = json!({ "apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": job_uid });
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": { "name": name, "labels": labels(name), "ownerReferences": [owner] },
        "data": {
            "runner.key": STANDARD.encode(&identity.signing_key),
            "tls.crt": STANDARD.encode(identity.tls.cert.pem()),
            "tls.key": STANDARD.encode(identity.tls.signing_key.serialize_pem()),
            "token": STANDARD.encode(&identity.token),
        },
    })
}
