//! Every key's name and kind of value, as plain data. A test holds this to the JSON Schema.

use crate::plan::remote::{check_context, check_image, check_name, check_quantity};
use crate::plan::values::{CommandLine, EnvName, Folder, HostPath, ToolName};
use crate::plan::{RegistryUrl, RequestRule};
use crate::{Host, PathPattern};
use pinion_error::Error;

/// A string in here is a sample of the value, for messages.
#[derive(Clone, Copy)]
pub enum Shape {
    Text(&'static str, fn(&str) -> Result<(), Error>),
    Number(&'static str),
    Cores,
    Port,
    PortOrSocket,
    Flag,
    Choice(&'static [&'static str]),
    List(&'static Shape),
    /// The keys, of which the first so many are required.
    Table(&'static [(&'static str, Shape)], usize),
    /// Hosts, each with an address.
    Addresses,
}

use Shape::{Addresses, Choice, Flag, List, Number, Port, PortOrSocket, Table, Text};

pub fn any(_: &str) -> Result<(), Error> {
    Ok(())
}

fn is<T: TryFrom<String, Error = Error>>(text: &str) -> Result<(), Error> {
    T::try_from(text.to_owned()).map(drop)
}

const PATHS: Shape = List(&Text("src", is::<PathPattern>));
const HOST_PATHS: Shape = List(&Text("~/.cargo", is::<HostPath>));
const COMMANDS: Shape = List(&Text("pytest -q", is::<CommandLine>));
const HOSTS: Shape = List(&Text("docs.example.com", is::<Host>));
const WORDS: Shape = List(&Text("/opt/gates/check", any));

pub const PLAN: Shape = Table(
    &[
        ("version", Number("1")),
        ("task", Text("Fix the failing test", any)),
        ("stage", Choice(&["read", "write", "dry-run", "execute"])),
        ("files", FILES),
        ("shell", SHELL),
        ("fetch", Table(&[("hosts", HOSTS)], 0)),
        ("network", NETWORK),
        ("limits", LIMITS),
        ("agent", AGENT),
        ("canary", Table(&[("intended", List(&Text("secret-input:.env", any)))], 0)),
        ("client", CLIENT),
        ("verify", List(&VERIFIER)),
        ("remote", REMOTE),
    ],
    1,
);

const FILES: Shape = Table(
    &[
        ("write", PATHS),
        ("delete", Flag),
        ("hide", PATHS),
        ("reveal", PATHS),
        ("redact", PATHS),
        ("outside", HOST_PATHS),
        ("cache", HOST_PATHS),
        ("follow", Flag),
        ("merge", Flag),
    ],
    0,
);

const CLIENT: Shape =
    Table(&[("tools", List(&Text("WebSearch", is::<ToolName>))), ("trust_repository", Flag)], 0);

const SHELL: Shape = Table(
    &[
        ("allow", COMMANDS),
        ("unlisted", Choice(&["block", "ask", "dry-run", "contain"])),
        ("env", List(&Text("CI", is::<EnvName>))),
        ("command", List(&COMMAND)),
    ],
    0,
);

const COMMAND: Shape = Table(
    &[
        ("run", Text("npm install", is::<CommandLine>)),
        ("cwd", Text("web", is::<Folder>)),
        ("hosts", HOSTS),
        ("secrets", List(&Text("NPM_TOKEN", is::<EnvName>))),
        ("unchanged", PATHS),
        ("dry_run", Flag),
        ("input", Flag),
    ],
    1,
);

const NETWORK: Shape = Table(
    &[
        ("hosts", HOSTS),
        ("unlisted", Choice(&["block", "ask"])),
        ("resolve", Addresses),
        ("ca_file", Text("/etc/company/ca.pem", is::<HostPath>)),
        ("proxy", Text("http://proxy.example.com:3128", any)),
        ("publish", List(&Port)),
        ("reach", List(&PortOrSocket)),
        ("registry", List(&REGISTRY)),
        ("credential", List(&CREDENTIAL)),
    ],
    0,
);

const REGISTRY: Shape = Table(
    &[
        ("kind", Choice(&["npm", "pypi", "cargo", "go"])),
        ("url", Text("https://registry.example.com/", is::<RegistryUrl>)),
        ("token_env", Text("NPM_TOKEN", is::<EnvName>)),
        ("min_age_days", Number("3")),
    ],
    2,
);

const CREDENTIAL: Shape = Table(
    &[
        ("env", Text("GH_TOKEN", is::<EnvName>)),
        ("host", Text("api.example.com", is::<Host>)),
        ("allow", List(&Text("GET /repos/acme/app/**", is::<RequestRule>))),
    ],
    3,
);

const LIMITS: Shape = Table(
    &[
        ("command_seconds", Number("600")),
        ("job_seconds", Number("43200")),
        ("ask_seconds", Number("300")),
        ("output_bytes", Number("32768")),
        ("fetch_seconds", Number("20")),
        ("fetch_bytes", Number("2097152")),
        ("processes", Number("1024")),
        ("disk_mb", Number("20480")),
        ("memory_mb", Number("4096")),
        ("cpus", Shape::Cores),
    ],
    0,
);

const AGENT: Shape = Table(
    &[
        ("steps", Number("200")),
        ("seconds", Number("3600")),
        ("tokens", Number("2000000")),
        ("stall", Number("4")),
        ("on_block", Choice(&["stop", "continue"])),
        ("done_when", COMMANDS),
    ],
    0,
);

const VERIFIER: Shape = Table(
    &[
        ("name", Text("config", any)),
        ("when", Choice(&["start", "apply"])),
        ("run", WORDS),
        ("probe", WORDS),
    ],
    3,
);

const REMOTE: Shape = Table(
    &[
        ("url", Text("https://runner.example.com", any)),
        ("key", Text("ed25519:...", any)),
        ("token_env", Text("PINION_RUNNER_TOKEN", is::<EnvName>)),
        ("kubernetes", KUBERNETES),
    ],
    0,
);

const KUBERNETES: Shape = Table(
    &[
        ("image", Text("example.com/pinion-runner:1", check_image)),
        ("namespace", Text("agents", check_name)),
        ("context", Text("staging", check_context)),
        ("cpu", Text("2", check_quantity)),
        ("memory", Text("4Gi", check_quantity)),
        ("runtime_class", Text("kata", check_name)),
        ("start_seconds", Number("300")),
    ],
    1,
);

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::Value;

    fn agree(shape: &Shape, schema: &Value, all: &Value) {
        if let Some(name) = schema["$ref"].as_str() {
            return agree(shape, all.pointer(&name[1..]).unwrap(), all);
        }
        if let Some(options) = schema["anyOf"].as_array() {
            return agree(shape, &options[0], all);
        }
        let is = |kind: &str| assert!(schema["type"].to_string().contains(kind), "{schema}");
        match shape {
            Text(..) => is("string"),
            Number(_) | Port | PortOrSocket => is("integer"),
            Shape::Cores => is("number"),
            Flag => is("boolean"),
            Addresses => is("object"),
            Choice(names) => {
                let options = schema["oneOf"].as_array();
                let listed = options.map(|all| all.iter().map(|o| o["const"].clone()).collect());
                assert_eq!(listed.unwrap_or(schema["enum"].clone()), Value::from(*names));
            }
            List(entry) => agree(entry, &schema["items"], all),
            Table(keys, required) => {
                assert_eq!(keys.len(), schema["properties"].as_object().unwrap().len());
                assert_eq!(*required, schema["required"].as_array().map_or(0, Vec::len));
                keys.iter().for_each(|(key, shape)| agree(shape, &schema["properties"][key], all));
            }
        }
    }

    #[test]
    fn the_layout_is_the_schema() {
        let schema = crate::plan::schema();
        agree(&PLAN, &schema, &schema);
    }
}
