//! A write that was sent under one leader arrives under the next, and the resource refuses it.
//!
//! No lease can recall a write that is in flight. The token can, if the resource checks it.
//!
//! `cargo run -p doyen --example fencing`

mod loopback;

/// Stands for a database. The check and the write must be one atomic step, as in
/// `UPDATE ledger SET balance = $1, token = $2 WHERE token <= $2`.
#[derive(Default)]
struct Ledger {
    highest_token: u64,
    balance: u32,
}

impl Ledger {
    fn write(&mut self, token: u64, balance: u32) {
        if token < self.highest_token {
            println!(
                "refused {balance}: token {token} is below {}",
                self.highest_token
            );
        } else {
            *self = Self {
                highest_token: token,
                balance,
            };
            println!("wrote {balance} with token {token}");
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> loopback::Outcome {
    let directory = tempfile::tempdir()?;
    let nodes = loopback::three_nodes(directory.path()).await?;
    let mut ledger = Ledger::default();

    let first = nodes[0].election("ledger").campaign().await?;
    let first_token = first.token().ok_or("tokens need a majority quorum")?;
    ledger.write(first_token, 100);
    println!(
        "{} sends 110, which the network holds up, and resigns",
        nodes[0].name()
    );
    first.resign();

    let second = nodes[1].election("ledger").campaign().await?;
    ledger.write(second.token().ok_or("tokens need a majority quorum")?, 200);

    ledger.write(first_token, 110);
    println!("the balance is {}", ledger.balance);
    assert_eq!(ledger.balance, 200);
    Ok(())
}
