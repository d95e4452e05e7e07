//! A client of a node's control socket.

use anyhow::{Context, Result};
use reqwest::{Client, Method, Response};
use serde_json::Value;

use crate::cluster::{Cluster, PATIENCE};

/// Runs a future on the calling thread, and so in its network namespace.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().build()?.block_on(work)
}

pub struct Api(Client);

impl Api {
    pub fn of(cluster: &Cluster, index: usize) -> Result<Self> {
        let socket = cluster.state_dir(index).join("control.sock");
        let builder = Client::builder().unix_socket(socket).no_proxy();
        Ok(Self(builder.read_timeout(PATIENCE).build()?))
    }

    pub async fn send(&self, method: Method, path: &str) -> Result<Response> {
        let request = self.0.request(method, format!("http://localhost{path}"));
        Ok(request.send().await?.error_for_status()?)
    }

    pub async fn get(&self, path: &str) -> Result<String> {
        Ok(self.send(Method::GET, path).await?.text().await?)
    }

    /// Waits for a lock, and returns its campaign's id and the stream that must stay open.
    pub async fn lock(&self, name: &str) -> Result<(String, Response)> {
        let path = format!("/v1/elections/{name}/campaign?lock=true");
        let mut stream = self.send(Method::POST, &path).await?;
        loop {
            let line = stream.chunk().await?.context("the campaign ended")?;
            let event: Value = serde_json::from_slice(&line)?;
            if let Some(id) = event["campaign"].as_str() {
                return Ok((id.into(), stream));
            }
        }
    }

    pub async fn unlock(&self, (id, stream): (String, Response)) -> Result<()> {
        self.send(Method::DELETE, &format!("/v1/campaigns/{id}"))
            .await?;
        // Read to its end, the connection can be used again.
        Ok(stream.bytes().await.map(drop)?)
    }
}
