//! Members for the browser tests, made with the library so that an election costs no process.
//!
//! `crowd ELECTIONS NOTE RUNNING NAME=ADDRESS...` reads `doyen.key`. The first member is the only
//! voter, and is not started. The RUNNING after it are, and the first of those leads everything.

use std::time::Duration;

use doyen::{Algorithm, KeyRing, Node, Role, parse_member};

/// Long enough for a debug build to win 10,000 elections at once on a busy machine.
const LEASE: Duration = Duration::from_secs(8);

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [elections, note, running, members @ ..] = &arguments[..] else {
        anyhow::bail!("too few arguments");
    };
    let mut members = members
        .iter()
        .map(|text| parse_member(text))
        .collect::<Result<Vec<_>, _>>()?;
    for member in &mut members[1..] {
        member.role = Role::NonVoter;
    }
    members[1].priority = 1;
    let keys: KeyRing = std::fs::read_to_string("doyen.key")?.parse()?;

    let mut nodes = Vec::new();
    for member in &members[1..=running.parse::<usize>()?] {
        let node = Node::builder(&member.name)
            .members(members.clone())
            .key(keys.clone());
        let node = node.algorithm(Algorithm::Invitation).lease(LEASE);
        nodes.push(node.state_dir(member.name.as_str()).start().await?);
    }
    nodes[0].set_note(note.clone());
    for shard in 0..elections.parse::<usize>()? {
        let election = nodes[0].election(format!("shard-{shard}"));
        tokio::spawn(async move {
            election
                .run_while_leader(|_| std::future::pending::<()>())
                .await
        });
    }
    std::future::pending().await
}
