//! The variables that send each runtime through the proxy.

use std::path::Path;

/// The tools' own variables outrank a proxy in their configuration files.
const PROXY: [&str; 9] = [
    "https_proxy",
    "HTTPS_PROXY",
    "http_proxy",
    "HTTP_PROXY",
    "PIP_PROXY",
    "CARGO_HTTP_PROXY",
    "npm_config_proxy",
    "npm_config_https_proxy",
    "YARN_HTTPS_PROXY",
];
const CA_BUNDLE: [&str; 10] = [
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "NODE_EXTRA_CA_CERTS",
    "npm_config_cafile",
    "CARGO_HTTP_CAINFO",
    "AWS_CA_BUNDLE",
    "DENO_CERT",
];

/// For a cell whose loopback `port` is the proxy. `ca_bundle` is a path inside that cell.
pub fn proxy_env(port: u16, ca_bundle: Option<&Path>) -> Vec<(String, String)> {
    let url = format!("http://127.0.0.1:{port}");
    let java = format!(
        "-Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort={port} -Dhttp.proxyHost=127.0.0.1 \
         -Dhttp.proxyPort={port} -Daether.connector.http.useSystemProperties=true"
    );
    let bundle = ca_bundle.map(Path::to_string_lossy);
    let mut env: Vec<(&str, &str)> = PROXY.map(|name| (name, url.as_str())).into();
    env.extend(["no_proxy", "NO_PROXY"].map(|name| (name, "localhost,127.0.0.1,::1")));
    env.extend([("NODE_USE_ENV_PROXY", "1"), ("JAVA_TOOL_OPTIONS", &java)]);
    if let Some(bundle) = &bundle {
        env.extend(CA_BUNDLE.map(|name| (name, bundle.as_ref())));
    }
    env.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
}
