//! `doyen is-leader`.

use std::process::ExitCode;

use anyhow::bail;
use reqwest::{Method, StatusCode};

use super::Election;
use crate::client::{Client, Target};
use crate::exit::{CANNOT_TELL, WithCode};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    election: Election,
    #[command(flatten)]
    target: Target,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let answer = crate::runtime()
            .map_err(Into::into)
            .and_then(|runtime| runtime.block_on(self.ask()));
        answer.map_err(|error| {
            WithCode {
                code: CANNOT_TELL,
                error,
            }
            .into()
        })
    }

    async fn ask(&self) -> anyhow::Result<ExitCode> {
        let client = Client::new(&self.target)?;
        let request = client.request(Method::HEAD, &format!("/leader/{}", self.election.name()?));
        match client.exchange(request).await?.status() {
            StatusCode::OK => Ok(ExitCode::SUCCESS),
            StatusCode::SERVICE_UNAVAILABLE => Ok(ExitCode::from(1)),
            other => bail!("the node answered {other}"),
        }
    }
}
