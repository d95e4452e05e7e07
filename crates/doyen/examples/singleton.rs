//! One worker among three nodes. Its node is shut down, and another takes over.
//!
//! `cargo run -p doyen --example singleton`

mod loopback;

use std::time::Duration;

use doyen::{Leadership, Node};
use tokio::sync::mpsc;

/// The work. It need not watch for the end of its term: it is cancelled then.
async fn relay(lead: Leadership, batches: mpsc::Sender<Node>) {
    while batches.send(lead.node().clone()).await.is_ok() {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> loopback::Outcome {
    let directory = tempfile::tempdir()?;
    let nodes = loopback::three_nodes(directory.path()).await?;

    let (batches, mut relayed) = mpsc::channel(1);
    for node in &nodes {
        let (election, batches) = (node.election("relay"), batches.clone());
        tokio::spawn(async move {
            let work = |lead| relay(lead, batches.clone());
            election.run_while_leader(work).await
        });
    }

    for batch in 1..=6 {
        let node = relayed.recv().await.ok_or("every worker has ended")?;
        println!("{} relayed batch {batch}", node.name());
        if batch == 3 {
            println!("shutting {} down", node.name());
            node.shutdown().await;
        }
    }
    for node in &nodes {
        node.shutdown().await;
    }
    Ok(())
}
