//! Reading what a client of the proxy asks for. Both readers are pure.

use rustls::server::Acceptor;

const MAX_HELLO_BYTES: usize = 64 * 1024;

/// Where a client wants to go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// At most 255 bytes of printable ASCII, in lower case.
    pub name: String,
    pub port: u16,
    /// By `CONNECT`, and not as a request to be sent on in the clear.
    pub is_tunnel: bool,
}

/// From the first two words of a request.
pub fn read_target(method: &str, target: &str) -> Option<Target> {
    if method == "CONNECT" {
        let (name, port) = target.rsplit_once(':')?;
        let port = port.parse().ok().filter(|_| !port.starts_with('+'))?;
        return Some(Target { name: checked(name)?, port, is_tunnel: true });
    }
    let url = url::Url::parse(target).ok()?;
    let (name, port) = (checked(url.host_str()?)?, url.port_or_known_default()?);
    Some(Target { name, port, is_tunnel: false })
}

fn checked(name: &str) -> Option<String> {
    let fits = |b: u8| b.is_ascii_alphanumeric() || b".-_:[]".contains(&b);
    ((1..=255).contains(&name.len()) && name.bytes().all(fits)).then(|| name.to_ascii_lowercase())
}

/// The first message of a tunnel.
#[derive(Debug, PartialEq, Eq)]
pub enum Hello {
    Incomplete,
    NotTls,
    /// With the server name, if it has one.
    Tls(Option<String>),
}

pub fn read_hello(mut bytes: &[u8]) -> Hello {
    if bytes.len() > MAX_HELLO_BYTES {
        return Hello::NotTls;
    }
    let mut acceptor = Acceptor::default();
    while !bytes.is_empty() {
        match acceptor.read_tls(&mut bytes).ok().map(|_| acceptor.accept()) {
            Some(Ok(None)) => {}
            Some(Ok(Some(hello))) => {
                return Hello::Tls(hello.client_hello().server_name().map(str::to_owned));
            }
            _ => return Hello::NotTls,
        }
    }
    Hello::Incomplete
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_name_with_a_port_is_a_target() {
        let docs = Target { name: "docs.example.com".into(), port: 443, is_tunnel: true };
        assert_eq!(read_target("CONNECT", "Docs.Example.com:443"), Some(docs));
        for target in ["a", "a:", ":1", "a:+1", "a:65536", "u@a:1", "a/b:1", "%61:1", "é:1"] {
            assert_eq!(read_target("CONNECT", target), None, "{target}");
        }
    }
}
