//! The `[remote]` table: a runner that is there, or a cluster that makes one for each job.

use super::{Bound, EnvName};
use pinion_error::Error;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The runner that `--remote` uses: `url`, `key` and `token_env`, or else `kubernetes`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Remote {
    pub url: Option<String>,
    /// The runner's public key, as `pinion runner keygen` prints it.
    pub key: Option<String>,
    /// The variable that holds the runner's token.
    pub token_env: Option<EnvName>,
    pub kubernetes: Option<Kubernetes>,
}

/// One Kubernetes Job for each job, made with the user's `kubectl`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Kubernetes {
    /// It has Pinion and the project's tools.
    pub image: String,
    /// The context's own by default.
    pub namespace: Option<String>,
    /// The kubeconfig's current one by default.
    pub context: Option<String>,
    /// Each Pod's request, such as "500m".
    pub cpu: Option<String>,
    /// Each Pod's request and limit, such as "4Gi".
    pub memory: Option<String>,
    pub runtime_class: Option<String>,
    /// How long a Pod may take to be scheduled, pulled and started.
    #[serde(default = "five_minutes")]
    pub start_seconds: Bound,
}

fn five_minutes() -> Bound {
    Bound(300)
}

impl Remote {
    /// For a person, unescaped.
    pub fn describe(&self) -> String {
        let Some(cluster) = &self.kubernetes else {
            let token = self.token_env.as_deref().unwrap_or_default();
            return format!("{}, sent ${token}", self.url.as_deref().unwrap_or_default());
        };
        format!(
            "Kubernetes Jobs of the image {}, in the namespace {} of the context {}",
            cluster.image,
            cluster.namespace.as_deref().unwrap_or("(current)"),
            cluster.context.as_deref().unwrap_or("(current)"),
        )
    }
}

fn require(holds: bool, what: &str, sample: &str) -> Result<(), Error> {
    let refusal =
        || Error::new(format!("this is not {what}")).with_help(format!("write it like {sample}"));
    holds.then_some(()).ok_or_else(refusal)
}

fn is_word(text: &str, max_bytes: usize, allowed: impl Fn(char) -> bool) -> bool {
    text.len() <= max_bytes
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(allowed)
}

pub fn check_image(text: &str) -> Result<(), Error> {
    let holds = is_word(text, 512, |c| c.is_ascii_alphanumeric() || "./:@_-".contains(c));
    require(holds, "the name of an image", "\"example.com/pinion-runner:1\"")
}

pub(super) fn check_name(text: &str) -> Result<(), Error> {
    let holds = is_word(text, 253, |c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.'));
    require(holds, "a name that Kubernetes takes", "\"build-agents\", in lower case")
}

pub(super) fn check_context(text: &str) -> Result<(), Error> {
    let holds = (1..=512).contains(&text.len()) && !text.contains(char::is_control);
    require(holds, "the name of a context", "one that `kubectl config get-contexts` lists")
}

pub(super) fn check_quantity(text: &str) -> Result<(), Error> {
    let (number, unit) =
        text.split_at(text.find(|c| !matches!(c, '0'..='9' | '.')).unwrap_or(text.len()));
    let holds = number.parse::<f64>().is_ok_and(|number| number > 0.0)
        && ["", "m", "k", "M", "G", "T", "Ki", "Mi", "Gi", "Ti"].contains(&unit);
    require(holds, "a quantity", "\"2\" or \"500m\" for cpu, and \"4Gi\" for memory")
}
