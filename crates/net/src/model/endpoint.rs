//! Where a model is, and which key goes there.

use pinion_error::Error;
use url::{Host, Url};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    OpenAi,
    Responses,
    Anthropic,
}

/// It has no `Debug`, as it holds the key.
#[derive(Clone)]
pub struct Endpoint {
    pub(super) api: Api,
    pub(super) url: Url,
    pub(super) key: Option<String>,
}

impl Endpoint {
    /// `base_url` and `key_env` are the operator's own words. `variable` reads the environment.
    pub fn new(
        api: Api,
        base_url: Option<&str>,
        key_env: Option<&str>,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, Error> {
        let (usual_url, usual_key) = match api {
            Api::OpenAi | Api::Responses => ("https://api.openai.com/v1", "OPENAI_API_KEY"),
            Api::Anthropic => ("https://api.anthropic.com", "ANTHROPIC_API_KEY"),
        };
        let url = address(api, base_url.unwrap_or(usual_url)).ok_or_else(|| {
            Error::new("--base-url is not an http or https address without a user name")
                .with_help("write it like http://127.0.0.1:8080/v1")
        })?;
        let name = key_env.unwrap_or(usual_key);
        if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(Error::new("--key-env takes a variable's name, not the key")
                .with_help("write it like --key-env MODEL_KEY"));
        }
        // A key that nobody named for this server does not cross a network in the clear.
        let key = variable(name)
            .map(|key| key.trim().to_owned())
            .filter(|key| !key.is_empty() && (key_env.is_some() || is_private(&url)));
        match &key {
            None if key_env.is_some() || base_url.is_none() => {
                Err(Error::new(format!("{name} is not set"))
                    .with_help("put the API key in it, or name another variable with --key-env"))
            }
            Some(key) if !key.bytes().all(|byte| byte.is_ascii_graphic()) => Err(Error::new(
                format!("{name} holds a blank or another character that no key has"),
            )
            .with_help("copy the key again")),
            _ => Ok(Self { api, url, key }),
        }
    }

    /// Where requests go.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// For masking.
    pub fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }
}

/// People write a base with `/v1`, without it, or with the whole path.
fn address(api: Api, base: &str) -> Option<Url> {
    let mut url = Url::parse(base).ok()?;
    let web = matches!(url.scheme(), "http" | "https");
    if !web || !url.username().is_empty() || url.password().is_some() {
        return None;
    }
    let path = url.path().trim_end_matches('/');
    let rest = match api {
        Api::OpenAi if path.ends_with("/chat/completions") => "",
        Api::OpenAi if path.is_empty() => "/v1/chat/completions",
        Api::OpenAi => "/chat/completions",
        Api::Responses if path.ends_with("/responses") => "",
        Api::Responses if path.is_empty() => "/v1/responses",
        Api::Responses => "/responses",
        Api::Anthropic if path.ends_with("/v1/messages") => "",
        Api::Anthropic if path.ends_with("/v1") => "/messages",
        Api::Anthropic => "/v1/messages",
    };
    url.set_path(&format!("{path}{rest}"));
    url.set_fragment(None);
    Some(url)
}

fn is_private(url: &Url) -> bool {
    url.scheme() == "https"
        || match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_spelling_of_a_base_leads_to_the_same_place() {
        for (api, path) in [
            (Api::OpenAi, "/v1/chat/completions"),
            (Api::Responses, "/v1/responses"),
            (Api::Anthropic, "/v1/messages"),
        ] {
            for end in ["", "/", "/v1", "/v1/", path] {
                let url = address(api, &format!("http://example.com{end}")).unwrap();
                assert_eq!(url.path(), path);
            }
        }
        assert!(address(Api::OpenAi, "localhost:8080").is_none());
    }

    #[test]
    fn the_usual_key_never_crosses_a_network_in_the_clear() {
        let key = |base, key_env| {
            Endpoint::new(Api::OpenAi, Some(base), key_env, |_| Some("decoy\n".into())).unwrap().key
        };
        assert_eq!(key("http://example.com", None), None);
        assert_eq!(key("http://example.com", Some("KEY")).unwrap(), "decoy");
        assert!(key("https://example.com", None).is_some());
        assert!(key("http://127.0.0.1:1", None).is_some());
    }

    #[test]
    fn a_missing_key_is_named_unless_the_server_may_need_none() {
        let new = |base| Endpoint::new(Api::Anthropic, base, None, |_| None);
        assert!(new(None).err().unwrap().to_string().starts_with("ANTHROPIC_API_KEY is not set"));
        assert!(new(Some("http://localhost:1")).is_ok());
    }
}
