//! One worker for each of twelve shards. A node is drained, and only its shards move.
//!
//! `cargo run -p doyen --example shards`

mod loopback;

use std::collections::BTreeMap;

use doyen::{Change, Changes, Leadership, Name};

const SHARDS: usize = 12;

async fn serve(_shard: usize, _lead: Leadership) {
    std::future::pending().await
}

/// Follows the changes until every shard has a leader other than `drained`, and prints them.
async fn settle(changes: &mut Changes, leaders: &mut BTreeMap<Name, Name>, drained: Option<&str>) {
    while leaders.len() < SHARDS || leaders.values().any(|node| Some(node.as_str()) == drained) {
        match changes.next().await {
            Some(Change::Leader(change)) => {
                leaders.extend(Some(change.election).zip(change.leader))
            }
            Some(_) => {}
            None => return,
        }
    }
    let mut shards: BTreeMap<&Name, Vec<&str>> = BTreeMap::new();
    for (shard, node) in leaders.iter() {
        shards.entry(node).or_default().push(shard.as_str());
    }
    for (node, shards) in shards {
        println!("{node} serves {}", shards.join(" "));
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> loopback::Outcome {
    let directory = tempfile::tempdir()?;
    let nodes = loopback::three_nodes(directory.path()).await?;
    let mut changes = nodes[0].changes();

    // Every node stands for every shard. A hash of the names spreads the leaders.
    for shard in 0..SHARDS {
        for node in &nodes {
            let election = node.election(format!("shard-{shard:02}"));
            tokio::spawn(async move { election.run_while_leader(|lead| serve(shard, lead)).await });
        }
    }

    let mut leaders = BTreeMap::new();
    settle(&mut changes, &mut leaders, None).await;
    println!("draining c");
    nodes[0].drain("c").await?;
    settle(&mut changes, &mut leaders, Some("c")).await;

    for node in &nodes {
        node.shutdown().await;
    }
    Ok(())
}
