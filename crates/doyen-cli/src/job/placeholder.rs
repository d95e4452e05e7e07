//! The signatures of the supervisor, until it lands. Delete this file then.
#![allow(missing_docs)]

#[derive(Clone)]
pub struct Job;
#[derive(serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
pub struct State {
    #[schema(value_type=String)]
    pub election: doyen::Name,
    pub health: Option<String>,
}
impl Job {
    pub fn new(_: super::Spec, _: &std::path::Path) -> Self {
        Job
    }
    pub fn stop(&self) {}
    pub fn signal(&self, _: nix::sys::signal::Signal) {}
    pub fn state(&self) -> State {
        State {
            election: doyen::Name::default_election(),
            health: None,
        }
    }
    pub fn is_serving(&self) -> bool {
        false
    }
}
pub async fn supervise(_: doyen::Node, _: Job) -> anyhow::Result<u8> {
    anyhow::bail!("jobs cannot be run yet")
}
pub fn prepare() -> anyhow::Result<()> {
    Ok(())
}
