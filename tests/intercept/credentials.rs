use crate::site::{LISTED, Site, failed, passed};
use crate::world::{Ran, World};
use crate::{CONTAIN, VALUE, run};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use pinion_test_tls::reply;
use std::process::{Command, Stdio};

const STAND_IN: &str = "pinion-API_TOKEN-stand-in";
const CURL: &str = "curl -fsS -H \"Authorization: Bearer $API_TOKEN\"";

/// A server that echoes each request, and has a repository at `/app.git`.
fn api() -> Site {
    let world = World::new();
    world.sh("git init -qb main ../app && git -C ../app -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m remote").ok();
    let repository = world.home.join("app");
    let mut site = Site::new(world, move |request, out| {
        let login = request.header("authorization").unwrap_or_default();
        if request.path.starts_with("/app.git") {
            if login != format!("Basic {}", STANDARD.encode(format!("x:{VALUE}"))) {
                return reply(out, 401, &["WWW-Authenticate: Basic realm=\"git\""], b"");
            }
            let mut git = Command::new("git");
            let service = if request.path.ends_with("receive-pack") { "receive" } else { "upload" };
            git.env_clear()
                .args([&format!("{service}-pack"), "--stateless-rpc"])
                .stdin(Stdio::piped());
            let banner = format!("# service=git-{service}-pack\n");
            let (kind, start) = match request.method.as_str() {
                "GET" => ("advertisement", format!("{:04x}{banner}0000", banner.len() + 4)),
                _ => ("result", String::new()),
            };
            git.args((!start.is_empty()).then_some("--advertise-refs")).arg(&repository);
            let mut git = git.stdout(Stdio::piped()).spawn()?;
            std::io::Write::write_all(&mut git.stdin.take().unwrap(), &request.body)?;
            let body = [start.as_bytes(), &git.wait_with_output()?.stdout].concat();
            let kind = format!("Content-Type: application/x-git-{service}-pack-{kind}");
            return reply(out, 200, &[&kind], &body);
        }
        match request.path.as_str() {
            "/ok/moved" => reply(out, 302, &["Location: https://other.example.com/in"], b""),
            "/ok/packed" => reply(out, 200, &["Content-Encoding: br"], b"unread"),
            _ => {
                reply(out, 200, &[&format!("X-Echo: {login}")], format!("echo {login}").as_bytes())
            }
        }
    });
    site.network += &format!(
        "hosts = ['other.example.com']\n[[network.credential]]\nenv = 'API_TOKEN'\nhost = '{LISTED}'\n\
         allow = ['GET /ok/**', 'POST /ok/notes', 'GET /api/v3/user', 'GET /app.git/info/refs', \
         'POST /app.git/git-upload-pack']\n"
    );
    site.plan(CONTAIN);
    site
}

#[test]
fn git_fetches_with_a_credential_that_it_never_holds_and_cannot_push() {
    let site = api();
    let remote = format!("https://x:$API_TOKEN@{LISTED}/app.git");
    let fetch =
        format!("git init -q && git fetch -q {remote} main && git log -1 --format=%s FETCH_HEAD");
    let push = format!("git push {remote} FETCH_HEAD:refs/heads/new");
    let answers = run(&site, "j", &[&fetch, "echo $API_TOKEN", &push]);
    assert_eq!(passed(&answers[0]), "remote\n");
    assert_eq!(passed(&answers[1]).trim(), STAND_IN);
    failed(&answers[2]);
    assert!(
        answers[2]["notes"][0].as_str().unwrap().contains("allow (line 14 of the plan)"),
        "{answers:#?}"
    );
    assert!(site.server.requests().iter().all(|it| !it.path.ends_with("/git-receive-pack")));
    site.world.pinion(&["log", "--job", "j", "--blocked"]).ok().says("/app.git/git-receive-pack");
    assert!(!site.log("j").contains(VALUE));
}

#[test]
fn an_unset_variable_names_its_line_and_a_dry_run_gets_nothing() {
    let site = api();
    let ran = site.world.pinion(&["run", "--", "touch ran"]);
    assert_ne!(ran.code, 0);
    ran.says("(line 12 of the plan) names API_TOKEN, which is not set").says("set API_TOKEN");

    site.plan("[shell]\nunlisted = 'dry-run'");
    let line = format!("echo \"[$API_TOKEN]\"; git ls-remote https://{LISTED}/app.git");
    let answer = &run(&site, "dry", &[&line])[0];
    assert!(answer["stdout"] == "[]\n" && answer["exit_code"] != 0, "{answer:#}");
    assert_eq!(site.server.connections(), 0);
}

#[test]
fn a_plan_pinned_to_a_running_job_takes_the_credential_away() {
    let site = api();
    let line = format!("git ls-remote https://x:$API_TOKEN@{LISTED}/app.git");
    let mut running = site.world.command(&["run", "--job", "j", "--", "echo up; cat"]);
    running.env("API_TOKEN", VALUE).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut running = running.stderr(Stdio::null()).spawn().unwrap();
    std::io::Read::read_exact(running.stdout.as_mut().unwrap(), &mut [0; 2]).unwrap();
    passed(&run(&site, "j", &[&line])[0]);
    let before = site.server.connections();

    site.world.write("pinion.toml", format!("version = 1\n{CONTAIN}"));
    site.world.pinion(&["pin", "--yes", "--job", "j"]).ok();
    failed(&run(&site, "j", &[&line])[0]);
    assert_eq!(site.server.connections(), before);
    drop(running.stdin.take());
    running.wait().unwrap();
}

#[test]
#[ignore = "needs curl, gh, python3 and node"]
fn real_clients_use_it_and_nothing_in_the_job_has_the_value() {
    let site = api();
    let url = format!("https://{LISTED}/ok/1");
    let clients = [
        format!("{CURL} -i --compressed {url} | tee curl.out"),
        format!("curl -fsS -u me:$API_TOKEN {url} | cut -d' ' -f3 | tee basic.out"),
        format!(
            "GH_HOST={LISTED} GH_ENTERPRISE_TOKEN=$API_TOKEN GH_NO_UPDATE_NOTIFIER=1 gh api user | tee gh.out"
        ),
        format!(
            "python3 -c \"import os, urllib.request as u; print(u.urlopen(u.Request('{url}', \
             headers={{'Authorization': os.environ['API_TOKEN']}})).read())\" | tee python.out"
        ),
        format!(
            "node -e \"fetch('{url}', {{headers: {{authorization: process.env.API_TOKEN}}}})\
             .then(r => r.text()).then(console.log)\" | tee node.out"
        ),
    ];
    // The pattern is not the value, so the search does not find itself.
    let pattern = format!("{}[{}]", &VALUE[..VALUE.len() - 1], &VALUE[VALUE.len() - 1..]);
    let search = format!(
        "python3 - <<'END'\nimport glob, os, re\nfound = searched = 0\n\
         def look(data):\n  global found, searched\n  searched += len(data); found += bool(re.search(b'{pattern}', data))\n\
         for top in ['.', '/tmp', '/run', os.environ['HOME']]:\n  for folder, _, names in os.walk(top):\n    for name in names:\n      if os.path.isfile(folder + '/' + name): look(open(folder + '/' + name, 'rb').read())\n\
         for process in glob.glob('/proc/[0-9]*'):\n  try:\n    memory = open(process + '/mem', 'rb', 0)\n    for line in open(process + '/maps'):\n      low, high = (int(it, 16) for it in line.split()[0].split('-'))\n      if ' rw' in line: memory.seek(low); look(memory.read(high - low))\n  except OSError: pass\n\
         print(found > 0, searched > 100000)\nEND"
    );
    let mut lines: Vec<_> = clients.iter().map(String::as_str).collect();
    lines.push(&search);
    let answers = run(&site, "j", &lines);
    for answer in &answers[..clients.len()] {
        assert!(passed(answer).contains("[masked]*"), "{answer:#}");
    }
    assert_eq!(passed(&answers[clients.len()]), "False True\n");
    let requests = site.server.requests();
    assert_eq!(requests.len(), clients.len());
    for request in requests {
        let login = request.header("authorization").unwrap();
        assert!(login.contains(VALUE) || login.contains(&STANDARD.encode(format!("me:{VALUE}"))));
        assert_eq!(request.header("accept-encoding"), Some("identity"));
    }
    assert!(!site.log("j").contains(VALUE));

    // The control: as a secret of a grant, the same search finds it.
    let grant = crate::site::command(&search, "secrets = ['API_TOKEN']");
    site.world.plan(&grant);
    assert_eq!(passed(&run(&site, "control", &[&search])[0]), "True True\n");
}

#[test]
#[ignore = "needs curl"]
fn a_request_that_no_rule_covers_never_leaves() {
    let site = api();
    let attempts = [
        "/ok/1 -X DELETE",
        "/other",
        "/ok/../other",
        "/ok/%2e%2E/other",
        "/ok/..%2fother",
        "/ok/%252e%252e/other",
        "/ok/..%5cother",
        "/ok/..\\;/other",
        "//ok/1",
        "/ok/1 -H 'Host: other.example.com'",
        "/ok/1 --request-target https://other.example.com/ok/1",
        "/ok/1 -H 'Connection: upgrade' -H 'Upgrade: websocket'",
        "/ok/notes -d x -H 'X-HTTP-Method-Override: DELETE'",
        "/ok/notes?_method=DELETE -d x",
    ];
    let mut lines =
        attempts.map(|rest| format!("{CURL} --path-as-is https://{LISTED}{rest}")).to_vec();
    lines.push(format!(
        "{CURL} -k --connect-to other.example.com:443:{LISTED}:443 -H 'Host: {LISTED}' https://other.example.com/ok/1"
    ));
    run(&site, "j", &Vec::from_iter(lines.iter().map(String::as_str))).iter().for_each(failed);
    assert_eq!(site.server.connections(), 0);

    // The control: without the proxy, each arrives.
    let direct = format!("-k --connect-to ::{}", site.server.address);
    for rest in attempts {
        let line = format!("{CURL} {direct} --path-as-is https://{LISTED}{rest}");
        Ran::of(site.world.bare("bash").args(["-c", &line])).ok();
    }
    assert_eq!(site.server.requests().len(), attempts.len());
}

#[test]
#[ignore = "needs curl"]
fn a_stand_in_anywhere_else_is_not_swapped_and_a_compressed_reply_is_refused() {
    let site = api();
    let answers = run(
        &site,
        "j",
        &[
            &format!("curl -fsS -d $API_TOKEN https://{LISTED}/ok/notes?key=$API_TOKEN"),
            &format!("{CURL} https://other.example.com/ok/1"),
            &format!("{CURL} --location-trusted https://{LISTED}/ok/moved"),
            &format!("{CURL} https://{LISTED}/ok/packed"),
        ],
    );
    answers[..3].iter().for_each(|answer| _ = passed(answer));
    failed(&answers[3]);
    for request in site.server.requests() {
        let all = format!("{request:?} {}", String::from_utf8_lossy(&request.body));
        let is_own_header = ["/ok/moved", "/ok/packed"].contains(&request.path.as_str());
        assert_eq!((all.contains(VALUE), all.contains(STAND_IN)), (is_own_header, !is_own_header));
    }
    assert_eq!(site.server.requests().len(), 5);
}
