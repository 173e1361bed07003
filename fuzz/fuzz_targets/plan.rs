//! A plan is refused in words that are safe to print, or allows what it lists. How it was saved
//! makes no difference.
#![no_main]

use pinion_gate::lint::lint;
use pinion_gate::plan::Stage;
use pinion_gate::{Call, Gate, Plan, Reason, hidden};

libfuzzer_sys::fuzz_target!(|text: &str| {
    hidden::holds_credentials(text.as_bytes());
    let read = Plan::parse(text);
    if !text.contains('\r') {
        let windows = Plan::parse(&format!("\u{feff}{}", text.replace('\n', "\r\n")));
        assert_eq!(format!("{windows:?}"), format!("{read:?}"));
    }
    let plan = match read {
        Ok(plan) => plan,
        Err(error) => {
            let shown = error.render("pinion.toml", text);
            assert!(shown.contains("\nhelp: "), "{shown}");
            return assert!(!shown.contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
        }
    };
    lint(&plan, text);
    let gate = Gate::new(plan.clone(), "/p");
    for line in plan.shell.allow.iter().filter(|_| plan.stage >= Stage::DryRun) {
        assert_eq!(gate.decide(&Call::shell(&**line)).reason(), Reason::InPlan);
    }
});
