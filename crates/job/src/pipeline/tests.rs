use super::*;
use crate::attachment::Stream;
use pinion_gate::{Call, Gate, Plan};
use pinion_store::{Level, NewJob, Record, Site, log};

const SECRET: &str = "decoy-value-4711";
const PLAN: &str = "version = 1\n[[shell.command]]\nrun = 'deploy'\nsecrets = ['TOKEN']";

/// Prints the secret, and masks nothing itself.
#[derive(Default)]
struct Careless {
    carried_out: Mutex<u32>,
}

impl Backend for Careless {
    fn host(&self) -> &str {
        "test"
    }

    fn carry_out(&self, _: Permit, order: &Order<'_>) -> Result<Answer, Problem> {
        *locked(&self.carried_out) += 1;
        order.emit(Stream::Stdout, SECRET.as_bytes());
        let (stdout, denied_hosts) = (Some(SECRET.into()), Some(vec![SECRET.into()]));
        let would_change = Some(vec![serde_json::json!({ "path": SECRET })]);
        Ok(Answer { stdout, denied_hosts, would_change, ..Answer::text(SECRET) })
    }

    fn check_for_client(&self, _: &Permit) -> Result<(), Problem> {
        Ok(())
    }
}

fn pipeline(state: &std::path::Path) -> (Pipeline<Careless>, Caller) {
    let site = Site { root: "/project".into(), home: "/home".into(), state: state.into() };
    let gate = Gate::new(Plan::parse(PLAN).unwrap(), &site.root);
    let caller = Caller::new(gate.plan(), [("TOKEN".into(), SECRET.into())].into_iter());
    let new = NewJob { plan_text: PLAN.into(), gate, level: Level::Namespaces, entrance: "test" };
    let (record, _) = Record::create(&site, &new).unwrap();
    (Pipeline::new(JobState::open(record, new.gate, &caller).unwrap(), Careless::default()), caller)
}

#[test]
fn events_answer_and_log_are_masked_whatever_the_back_end_does() {
    let scratch = tempfile::tempdir().unwrap();
    let (pipeline, caller) = pipeline(scratch.path());
    let heard = Mutex::new(Vec::<u8>::new());
    let listener = |event: Heard<'_>| {
        if let Heard::Output(_, bytes) = event {
            locked(&heard).extend(bytes);
        }
    };
    let attachment = Attachment::default().with_listener(&listener).with_output_events();

    let answer = pipeline.submit(&caller, &Proposal::Call(Call::shell("deploy")), attachment);

    assert_eq!(*locked(&heard), b"[masked]");
    assert_eq!(serde_json::to_string(&answer).unwrap().matches("[masked]").count(), 4);
    let logged = std::fs::read_to_string(pipeline.state().record().dir().join(log::FILE)).unwrap();
    assert!(logged.contains("[masked]") && !logged.contains(SECRET));
}

#[test]
fn nothing_reaches_the_back_end_without_a_logged_permit() {
    let scratch = tempfile::tempdir().unwrap();
    let (pipeline, caller) = pipeline(scratch.path());
    let submit =
        |line| pipeline.submit(&caller, &Proposal::Call(Call::shell(line)), Attachment::default());

    assert_eq!(submit("deploy").status, Status::Ok);
    assert_eq!(submit("unlisted").status, Status::Blocked);
    std::fs::remove_file(pipeline.state().record().dir().join(log::FILE)).unwrap();
    assert_eq!(submit("deploy").reason, Some(ReasonCode::Log));

    assert_eq!(*locked(&pipeline.backend().carried_out), 1);
}
