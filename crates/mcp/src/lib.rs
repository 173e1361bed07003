//! A job's tools over the Model Context Protocol, on standard input and output. Internal to Pinion.

mod server;
mod surrogates;

use pinion_error::Error;
use pinion_gate::MAX_CALL_BYTES;
use pinion_job::Executor;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use rmcp::transport::async_rw::AsyncRwTransport;
use server::Server;
use std::sync::Arc;
use std::time::Duration;

/// How long cancelled calls get to log their results.
const TIME_TO_LOG: Duration = Duration::from_secs(5);

/// Serves one client, until it goes or `interrupted` returns, and cancels what still runs.
/// `interrupted` gets a thread of its own, and may block for ever.
pub fn serve(
    job: Arc<dyn Executor>,
    interrupted: impl FnOnce() + Send + 'static,
) -> Result<(), Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let server = Server::new(job);
    let served = runtime.block_on(async {
        let served = tokio::select! {
            served = converse(server.clone()) => served,
            _ = tokio::task::spawn_blocking(interrupted) => Ok(()),
        };
        let _ = tokio::time::timeout(TIME_TO_LOG, server.close()).await;
        served
    });
    // A read of standard input cannot be cancelled, so it is not waited for.
    runtime.shutdown_background();
    served
}

async fn converse(server: Server) -> Result<(), Error> {
    let (input, mended) = tokio::io::duplex(64 << 10);
    tokio::spawn(surrogates::copy_mended(tokio::io::stdin(), mended));
    let transport =
        AsyncRwTransport::new(input, tokio::io::stdout()).with_max_line_length(MAX_CALL_BYTES);
    match server.serve(transport).await {
        Ok(running) => {
            running.waiting().await.map(drop).map_err(|error| Error::new(error.to_string()))
        }
        // Some clients only ask what the server speaks, and start it again for the work.
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(Error::new(format!(
            "the client did not open an MCP session: {:.300}",
            error.to_string()
        ))
        .with_help(
            "start `pinion mcp` from an MCP client; for plain JSON lines, use `pinion calls`",
        )),
    }
}
