//! A run whose output outgrows the model's context.

use crate::server::{APIS, Api, Server, Step, messages, one};
use crate::world::{Ran, World, call};
use crate::{because, command, ends, project};
use serde_json::json;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const FILES: usize = 12;

fn too_long(api: Api) -> Step {
    let error = match api {
        Api::OpenAi => json!({ "message": "the request exceeds the available context size" }),
        Api::Responses => json!({ "message": "No.", "code": "context_length_exceeded" }),
        Api::Anthropic => json!({ "message": "prompt is too long: 9 tokens > 8 maximum" }),
    };
    Step::Raw(400, json!({ "error": error }).to_string())
}

fn large_files() -> World {
    let world = project("block", "");
    for number in 0..FILES {
        world.write(format!("src/{number}"), format!("text of file {number}.\n").repeat(600));
    }
    world
}

/// Reads every file, and refuses a history of over `max_bytes`.
fn reader(api: Api, max_bytes: usize) -> Server {
    let read = AtomicUsize::new(0);
    Server::answering(api, move |_, request| {
        if messages(request).to_string().len() > max_bytes {
            return too_long(api);
        }
        match read.fetch_add(1, Relaxed) {
            FILES => Step::Say("Done."),
            number => one(call("read_file", json!({ "path": format!("src/{number}") }))),
        }
    })
}

#[test]
fn the_oldest_output_goes_before_the_context_is_full() {
    for (tokens, keeps_the_oldest) in [("15000", false), ("128000", true)] {
        let server = reader(Api::Anthropic, if keeps_the_oldest { usize::MAX } else { 50_000 });
        Ran::of(command(&large_files(), &server).args(["--context", tokens])).ok();
        let heard = server.heard();
        assert_eq!(heard.len(), FILES + 1, "no request was refused");
        assert_eq!(heard[FILES].contains("text of file 0."), keeps_the_oldest);
        assert!(heard[FILES].contains("src/0") && heard[FILES].contains("text of file 11."));
        assert_eq!(
            heard[FILES].matches("<untrusted").count(),
            heard[FILES].matches("</untrusted").count()
        );
    }
}

#[test]
fn a_refusal_teaches_the_size_of_the_context() {
    for api in APIS {
        let server = reader(api, 50_000);
        Ran::of(&mut command(&large_files(), &server)).ok().says("old output was dropped");
        assert_eq!(server.heard().len(), FILES + 2, "{api:?}: one request was refused");
    }
}

#[test]
fn a_request_with_nothing_left_to_drop_ends_the_run() {
    let read = one(call("read_file", json!({ "path": "src/0" })));
    let steps = vec![read, too_long(Api::Anthropic)];
    let (report, server) = ends(&large_files(), Api::Anthropic, steps, "error");
    because(&report, "prompt is too long");
    let has_output = server.heard().into_iter().map(|it| it.contains("text of file"));
    assert_eq!(has_output.collect::<Vec<_>>(), [false, true, false]);
}
