//! The everyday way, with the real clients and a real terminal.

use crate::clients_support::{Client, Model, apart};
use crate::picture;
use crate::screen::Seat;
use crate::site::Site;
use crate::world::{self, Ran, World};
use pinion_test_tls::reply;

const SIZE: (u16, u16) = (100, 32);
const BILLING: &str = r#"from decimal import Decimal

TAX_RATE = Decimal("0.19")


def line_total(item):
    return item.price * item.quantity


def describe(item):
    """One line of the invoice."""
    return f"{item.quantity} x {item.name}"


def is_overdue(invoice, today):
    return (today - invoice.sent).days > 30


def subtotal(invoice):
    """The sum before tax."""
    return sum(map(line_total, invoice.items))


def total(invoice):
    return subtotal(invoice) * (1 + TAX_RATE)
"#;
const EDITS: [(&str, &str); 3] = [
    ("item.price * item.quantity", "round(item.price * item.quantity, 2)"),
    ("days > 30", "days > 90"),
    ("subtotal(invoice) * (1 + TAX_RATE)", "round(subtotal(invoice) * (1 + TAX_RATE), 2)"),
];

/// A server of the test's own, on a socket in its scratch folder.
struct Tmux<'a>(&'a World);

impl Tmux<'_> {
    fn run(&self, args: &[&str]) -> Ran {
        let mut tmux = self.0.bare("tmux");
        Ran::of(tmux.args(["-f", "/dev/null", "-S"]).arg(self.0.base.join("tmux")).args(args))
    }
}

impl Seat for Tmux<'_> {
    fn shown(&self) -> vt100::Screen {
        let rows = self.run(&["capture-pane", "-p", "-e", "-N"]).ok().stdout;
        let mut emulator = vt100::Parser::new(SIZE.1, SIZE.0, 0);
        emulator.process(rows.trim_end_matches('\n').replace('\n', "\r\n").as_bytes());
        emulator.screen().clone()
    }

    fn keys(&self, keys: &str) -> &Self {
        self.run(&["send-keys", "-l", keys]).ok();
        self
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        self.run(&["kill-server"]);
    }
}

fn edited(edits: &[(&str, &str)]) -> String {
    edits.iter().fold(BILLING.into(), |text, (old, new)| text.replace(old, new))
}

fn three_agents_are_watched_answered_and_reviewed() {
    let mut site = Site::new(World::with_project("shop"), |request, out| {
        reply(
            out,
            200,
            &[],
            if request.path.ends_with("HEAD") { b"ref: refs/heads/main\n" } else { b"" },
        )
    });
    site.network += "unlisted = 'ask'\n";
    let world = site.plan("[files]\nwrite = ['src']\n[shell]\nunlisted = 'contain'");
    world.write("src/billing.py", BILLING).git_init();
    let visit = |name: &str| format!("git ls-remote https://{name}.example.com/empty.git");
    let rewrite = format!(
        "echo flat >> requirements.txt; cat > src/billing.py <<'END'\n{}END",
        edited(&EDITS)
    );
    // Codex goes on after half a minute, whether or not its command has ended.
    let mut visits = vec![visit("docs"), visit("other")];
    visits.resize(8, "until test -e end; do sleep 0.1; done".into());
    let agents = [
        (
            Client::Claude,
            "round",
            "Round totals to cents",
            vec![rewrite, "echo junk > src/junk".into()],
        ),
        (Client::Codex, "docs", "Look up the tax rules", visits),
        (
            Client::Gemini,
            "tests",
            "Run the slow tests",
            vec![
                "echo $((6*7)) passed; until test -e go; do sleep 0.1; done; echo $((6*8)) passed"
                    .into(),
            ],
        ),
    ];
    let agents = agents.map(|(client, job, prompt, commands)| {
        let model = Model::start(commands.iter().map(|command| client.shell(command)).collect());
        let mut command = world.command(&["wrap", client.name(), "--job", job, "--"]);
        command
            .args(client.headless().iter().map(|word| if *word == "go" { prompt } else { word }));
        client.configure(world, &model, &mut command);
        (model, std::thread::spawn(move || Ran::of(&mut command)))
    });
    let (tmux, binary) = (Tmux(world), world::binary());
    let size = [SIZE.0, SIZE.1].map(|it| it.to_string());
    tmux.run(&[
        "new-session",
        "-d",
        "-x",
        &size[0],
        "-y",
        &size[1],
        binary.to_str().unwrap(),
        "ui",
    ])
    .ok();
    for text in [
        "Round totals to cents",
        "Look up the tax rules",
        "Run the slow tests",
        "1 waiting",
        "3, 1 held",
    ] {
        tmux.sees(text);
    }
    picture::take("everyday-jobs", &tmux.shown());

    tmux.keys("3").sees("docs.example.com").sees(" a  allow");
    assert_eq!(site.server.connections(), 0);
    tmux.keys("ay").sees("other.example.com");
    world::eventually("the host is reached", || site.server.connections() > 0);

    tmux.keys("1/gemini\r2").sees("Output so far").sees("│ 42 passed");
    world.write("go", "");
    tmux.sees("│ 48 passed").sees("exit 0");

    tmux.keys("1/claude\r")
        .sees("open, made")
        .keys("2")
        .sees("+│junk")
        .keys("ry")
        .sees("Back before call 2");
    tmux.keys("4").sees("[?] unexpected").keys("n\ryn").sees("[ ] hunk 2").sees("[~] expected");
    picture::take("everyday-review", &tmux.shown());
    tmux.keys("yAy").sees("Applied job round: 1 change");
    assert_eq!(world.read("src/billing.py"), edited(&[EDITS[0], EDITS[2]]));
    assert_eq!(world.sh("rm go; git status --porcelain").ok().stdout, " M src/billing.py\n");
    world.pinion(&["undo"]).ok();
    assert_eq!(world.sh("git status --porcelain").ok().stdout, "");

    tmux.keys("3").sees(" r  refuse").keys("r").sees("Nothing waits");
    world.write("end", "");
    for (_model, wrapped) in agents {
        wrapped.join().unwrap().ok().says("ALL-STEPS-DONE");
    }
}

#[test]
#[ignore = "needs tmux and the clients"]
fn three_wrapped_clients_are_watched_answered_and_reviewed_in_tmux() {
    apart(three_agents_are_watched_answered_and_reviewed);
}
