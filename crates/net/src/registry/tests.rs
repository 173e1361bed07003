use super::*;
use pinion_gate::plan::RegistryKind::{self, Cargo, Go, Npm, Pypi};
use url::Url;

const SIMPLE_JSON: &str = "application/vnd.pypi.simple.v1+json";
const SAMPLES: [(RegistryKind, &str, &str); 5] = [
    (Npm, "json", include_str!("../../../../fuzz/seeds/registry_metadata/npm")),
    (Pypi, "json", include_str!("../../../../fuzz/seeds/registry_metadata/pypi-json")),
    (Pypi, "html", include_str!("../../../../fuzz/seeds/registry_metadata/pypi-html")),
    (Cargo, "", include_str!("../../../../fuzz/seeds/registry_metadata/cargo")),
    (Go, "", include_str!("../../../../fuzz/seeds/registry_metadata/go")),
];

fn page(content_type: &str, body: Vec<u8>) -> Page {
    let url = Url::parse("https://registry.example.com/simple/a/").unwrap();
    Page { url, content_type: content_type.into(), body }
}

#[test]
fn an_offer_has_all_releases_but_the_withheld_however_the_index_is_damaged() {
    let mut seed = 1_u64;
    let mut below = |bound: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % bound
    };
    for (kind, content_type, sample) in SAMPLES {
        let (protocol, mut checked) = (protocol_of(kind), 0);
        for round in 0..300 {
            let mut body = sample.as_bytes().to_vec();
            for _ in 0..round % 4 {
                let (to, from) = (below(body.len()), below(body.len()));
                body[to] = body[from];
            }
            let index = page(content_type, body);
            let Ok(releases) = protocol.releases(&index) else { continue };
            let Some(withheld) = releases.get(below(3)).cloned() else { continue };
            let asked = [SIMPLE_JSON, "text/html"][below(2)];
            let offer = protocol.offer(index, std::slice::from_ref(&withheld), asked).unwrap();
            let left = protocol.releases(&page(offer.content_type, offer.body)).unwrap();
            let is_same = |it: &Release| it.version == withheld.version && it.file == withheld.file;
            assert_eq!(left, Vec::from_iter(releases.into_iter().filter(|it| !is_same(it))));
            checked += 1;
        }
        assert!(checked > 75, "{kind:?}: {checked}");
    }
}

#[test]
fn latest_falls_back_to_the_newest_stable_release_that_is_offered() {
    let (protocol, index) = (protocol_of(Npm), page("json", SAMPLES[0].2.into()));
    let mut withheld = protocol.releases(&index).unwrap();
    withheld.retain(|release| release.version == "2.0.0");
    let offer = protocol.offer(index, &withheld, "").unwrap();
    let offer: serde_json::Value = serde_json::from_slice(&offer.body).unwrap();
    assert_eq!(offer["dist-tags"]["latest"], "1.10.0");
}

#[test]
fn only_paths_of_the_protocol_are_reads() {
    for (kind, reads, others) in [
        (Npm, "a @s/a a/1.0.0 @s/a/-/a-1.0.0.tgz", "-/whoami -/v1/search a/-/b-1.tgz a/-rev/1 @s"),
        (Pypi, "A.b/ a", "a/b/ a+b/ -"),
        (Cargo, "config.json 1/a 3/a/abc ab/cd/abcde", "api/v1/crates ab/cd/xyzde 1/A"),
        (
            Go,
            "a.example/!b/@v/list a.example/@v/v1.0.0.zip sumdb/s.example/tile/8/0/x001/234.p/5 \
             lookup/a.example@v1.0.0",
            "a.example/@v/v1.exe a.example/B/@latest sumdb/s.example/tile/secret upload",
        ),
    ] {
        let is_read = |path| protocol_of(kind).read(path).is_some();
        reads.split(' ').for_each(|path| assert!(is_read(path), "{path}"));
        others.split(' ').for_each(|path| assert!(!is_read(path), "{path}"));
    }
}

#[test]
fn a_crate_comes_only_from_the_address_that_the_template_gives_it() {
    let template = "https://files.example.com/{prefix}/{crate}/{crate}-{version}.crate";
    let read = |path: &str| {
        let url = Url::parse(&format!("https://files.example.com/{path}")).unwrap();
        protocol_of(Cargo).download(&url, template)
    };
    let release = Read::Release { package: "ab-2".into(), version: "1.0.0+x".into() };
    assert_eq!(read("Ab/-2/Ab-2/Ab-2-1.0.0%2Bx.crate"), Some(release));
    assert_eq!(read("ab/cd/abcd/young-1.0.0.crate"), None);
    assert_eq!(read("ab/cd/abcd/abcd-1.0.0.crate?secret"), None);
}

#[test]
fn each_tool_s_lockfile_is_read() {
    for (kind, name, text, package, version) in [
        (
            Npm,
            "package-lock.json",
            r#"{"packages":{"node_modules/b/node_modules/@s/a":{"version":"1.0.0"}}}"#,
            "@s/a",
            "1.0.0",
        ),
        (Npm, "pnpm-lock.yaml", "packages:\n  '@s/a@1.0.0(b@2.0.0)':\n", "@s/a", "1.0.0"),
        (Npm, "pnpm-lock.yaml", "packages:\n  /a/1.0.0_b@2.0.0:\n", "a", "1.0.0"),
        (Npm, "yarn.lock", "\"@s/a@^1\", \"@s/a@1\":\n  version \"1.0.0\"\n", "@s/a", "1.0.0"),
        (Npm, "yarn.lock", "\"b@npm:a@^1\":\n  version: 1.0.0\n", "a", "1.0.0"),
        (Pypi, "requirements.txt", "A_b[x]==1.0 ; os_name == 'posix'\n", "a-b", "1.0.0"),
        (Pypi, "uv.lock", "[[package]]\nname = 'a'\nversion = '1.0rc1'\n", "a", "1.0rc1"),
        (Cargo, "Cargo.lock", "[[package]]\nname = 'A'\nversion = '1.0.0'\n", "a", "1.0.0"),
        (Go, "go.sum", "example.com/A v1.0.0/go.mod h1:x\n", "example.com/!a", "v1.0.0"),
    ] {
        assert!(protocol_of(kind).is_lockfile(name));
        assert_eq!(protocol_of(kind).locked(name, text), [(package.into(), version.into())]);
    }
}
