//! `doyen is-leader`.

use std::process::ExitCode;

use anyhow::bail;
use reqwest::{Method, StatusCode};

use super::Election;
use crate::client::{Client, Target};
use crate::exit::{CANNOT_TELL, WithCode};
use crate::http::NO_SUCH_JOB;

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
        let request = client.request(Method::GET, &format!("/leader/{}", self.election.name()?));
        let answer = client.exchange(request).await?;
        match answer.status() {
            StatusCode::OK => Ok(ExitCode::SUCCESS),
            StatusCode::SERVICE_UNAVAILABLE => {
                let misdirected = answer.text().await.is_ok_and(|text| text == NO_SUCH_JOB);
                if misdirected && self.election.chosen()?.is_none() {
                    eprintln!("warning: this node's jobs are in named elections; give --election");
                }
                Ok(ExitCode::from(1))
            }
            other => bail!("the node answered {other}"),
        }
    }
}
