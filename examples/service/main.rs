//! An HTTP service that embeds text. Its threads share one copy of the weights.
//!
//! `cargo run --release --example service [MODEL] [PORT]`, and then
//! `curl 127.0.0.1:8080/embed -H 'content-type: application/json' -d '["a text", "another"]'`

mod encoder;

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, State},
    http::StatusCode,
    routing::post,
};
use encoder::Encoder;
use std::{env, io, net::Ipv4Addr, net::TcpListener, sync::Arc};

const MAX_BODY_BYTES: usize = 64 << 10;
/// An empty text takes three bytes of a body and a whole run of the model.
const MAX_TEXTS: usize = 64;
/// The threads that run the model, and so the most runners that there are.
const WORKERS: usize = 4;

fn main() -> anyhow::Result<()> {
    let model = env::args().nth(1).unwrap_or("sentence-transformers/all-MiniLM-L6-v2".into());
    let port = env::args().nth(2).map_or(Ok(8080), |port| port.parse())?;
    let encoder = Encoder::open(&model)?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    eprintln!("listening on http://{}/embed", listener.local_addr()?);
    Ok(serve(encoder, listener)?)
}

fn serve(encoder: Encoder, listener: TcpListener) -> io::Result<()> {
    let app = Router::new()
        .route("/embed", post(embed))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(Arc::new(encoder));
    listener.set_nonblocking(true)?;
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.max_blocking_threads(WORKERS).enable_all().build()?;
    runtime.block_on(async { axum::serve(tokio::net::TcpListener::from_std(listener)?, app).await })
}

async fn embed(
    State(encoder): State<Arc<Encoder>>,
    Json(texts): Json<Vec<String>>,
) -> Result<Json<Vec<Vec<f32>>>, (StatusCode, String)> {
    if texts.len() > MAX_TEXTS {
        return Err((StatusCode::PAYLOAD_TOO_LARGE, format!("send at most {MAX_TEXTS} texts")));
    }
    // A run blocks its thread, so it must not be on the one that serves the sockets.
    let work = move || texts.iter().map(|text| encoder.embed(text)).collect::<anyhow::Result<_>>();
    match tokio::task::spawn_blocking(work).await {
        Ok(Ok(vectors)) => Ok(Json(vectors)),
        Ok(Err(error)) => Err((StatusCode::UNPROCESSABLE_ENTITY, error.to_string())),
        Err(panic) => Err((StatusCode::INTERNAL_SERVER_ERROR, panic.to_string())),
    }
}

#[cfg(test)]
mod tests;
