//! A listener whose connections are served as tasks. It has no thread until it is started.

use pinion_fs::locked;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::io;
use std::net::TcpListener;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::net::TcpStream;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;

/// More wait in the listener's queue. Each takes two of a process's usual 1024 descriptors.
pub(crate) const MAX_CONNECTIONS: usize = 128;
pub(crate) const BACKLOG: i32 = 1024;
const MAX_WORKERS: usize = 4;

pub type Task<T = ()> = Pin<Box<dyn Future<Output = T> + Send>>;
type Handler = Box<dyn Fn(TcpStream) -> Task + Send + Sync>;

/// Dropping it closes the port and every connection.
pub(crate) struct Server(Mutex<State>);

struct State {
    unstarted: Option<(TcpListener, Handler)>,
    runtime: Option<Runtime>,
}

impl Server {
    pub(crate) fn new(
        listener: TcpListener,
        serve: impl Fn(TcpStream) -> Task + Send + Sync + 'static,
    ) -> Self {
        Self(Mutex::new(State { unstarted: Some((listener, Box::new(serve))), runtime: None }))
    }

    /// If it cannot start, the port closes: clients are then refused, rather than left waiting.
    pub(crate) fn start(&self) {
        let mut state = locked(&self.0);
        if let Some((listener, serve)) = state.unstarted.take() {
            state.runtime = run(listener, serve).ok();
        }
    }

    pub(crate) fn start_if_a_client_waits(&self) {
        let waits = locked(&self.0).unstarted.as_ref().is_some_and(|(listener, _)| {
            poll(&mut [PollFd::new(listener, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
        });
        if waits {
            self.start();
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // A name lookup or a model's reply may be under way, and nobody should wait for it.
        if let Some(runtime) = locked(&self.0).runtime.take() {
            runtime.shutdown_background();
        }
    }
}

fn run(listener: TcpListener, serve: Handler) -> io::Result<Runtime> {
    rustix::net::listen(&listener, BACKLOG)?;
    listener.set_nonblocking(true)?;
    let workers = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_WORKERS);
    let runtime = Builder::new_multi_thread().worker_threads(workers).enable_all().build()?;
    let listener = {
        let _inside = runtime.enter();
        tokio::net::TcpListener::from_std(listener)?
    };
    runtime.spawn(accept(listener, serve));
    Ok(runtime)
}

async fn accept(listener: tokio::net::TcpListener, serve: Handler) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = Arc::clone(&places).acquire_owned().await {
        let Ok((client, _)) = listener.accept().await else {
            // Out of descriptors, for now.
            tokio::time::sleep(Duration::from_millis(20)).await;
            continue;
        };
        let _ = client.set_nodelay(true);
        let serving = serve(client);
        tokio::spawn(async move {
            serving.await;
            drop(place);
        });
    }
}
