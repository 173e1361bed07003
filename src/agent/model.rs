//! The flags that name a model. There is no default.

use crate::project::Project;
use pinion_agent::Source;
use pinion_error::Error;
use pinion_gate::Plan;
use pinion_net::Route;
use pinion_net::model::{self, Client, Endpoint};
use std::num::NonZeroUsize;

#[derive(clap::Args)]
pub struct ModelArgs {
    /// The API that the model's server speaks
    #[arg(long, requires = "model")]
    api: Option<Api>,
    /// The model, as its server names it
    #[arg(long, value_name = "NAME", requires = "api")]
    pub model: Option<String>,
    /// The server; the API's own provider by default
    #[arg(long, value_name = "URL", requires = "api")]
    base_url: Option<String>,
    /// The variable that holds the key [default: OPENAI_API_KEY or ANTHROPIC_API_KEY]
    #[arg(long, value_name = "VARIABLE", requires = "api")]
    key_env: Option<String>,
    /// The size of the model's context. Old output is dropped to stay within it
    #[arg(long, value_name = "TOKENS", requires = "api", default_value = "128000")]
    context: NonZeroUsize,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Api {
    /// Chat Completions, which most local servers speak too
    Openai,
    /// OpenAI's Responses, which its newer models need for tools
    Responses,
    /// Messages
    Anthropic,
}

impl ModelArgs {
    /// `None` without the flags.
    pub fn endpoint(&self) -> Result<Option<Endpoint>, Error> {
        let api = match self.api {
            None => return Ok(None),
            Some(Api::Openai) => model::Api::OpenAi,
            Some(Api::Responses) => model::Api::Responses,
            Some(Api::Anthropic) => model::Api::Anthropic,
        };
        let (base_url, key_env) = (self.base_url.as_deref(), self.key_env.as_deref());
        Ok(Some(Endpoint::new(api, base_url, key_env, |name| std::env::var(name).ok())?))
    }

    /// `plan` must count, since its `[network]` decides where the key goes.
    pub fn source(
        &self,
        endpoint: Endpoint,
        other_model: Option<&str>,
        project: &Project,
        plan: &Plan,
    ) -> Result<Source, Error> {
        let route = Route::new(&plan.network, &project.home)?;
        let model = other_model.or(self.model.as_deref()).unwrap_or_default();
        let client = Client::new(&route, endpoint, model)?.into();
        Ok(Source::Model { client, context_tokens: self.context.get() })
    }
}
