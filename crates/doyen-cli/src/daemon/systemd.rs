//! Tells systemd that the node is ready and alive. Outside systemd this does nothing.

use doyen::{Node, Standing};
use sd_notify::NotifyState;

pub fn notify(state: &[NotifyState<'_>]) {
    if let Err(error) = sd_notify::notify(state) {
        tracing::debug!("cannot notify systemd: {error}");
    }
}

/// Reports ready once the node can vote, whether it leads or not, so that restarting one host
/// after another never takes two votes away.
///
/// Founding waits for other hosts, and there is no vote to protect yet. So that counts as started
/// too, or `systemctl start` would hang on the first host of a new cluster.
pub async fn report_ready(node: Node) {
    // With a long lease, the quiet period alone outlasts the usual start time-out.
    notify(&[NotifyState::ExtendTimeoutUsec(
        (node.lease() * 3).as_micros() as u32,
    )]);
    let founding = async {
        // A node that has lost its state is founding as well, until its peers answer.
        tokio::time::sleep(node.lease() * 2).await;
        if !matches!(node.standing().await, Ok(Standing::Founding)) {
            std::future::pending().await
        }
    };
    tokio::select! {
        _ = node.ready() => {}
        () = founding => notify(&[NotifyState::Ready, NotifyState::Status("waiting for every voter, to found the cluster")]),
    }
    if node.ready().await.is_ok() {
        notify(&[NotifyState::Ready, NotifyState::Status("ready")]);
    }
}

/// Feeds the watchdog for as long as both this thread and the node's are running.
pub async fn feed_watchdog(node: Node) {
    let Some(timeout) = sd_notify::watchdog_enabled() else {
        return;
    };
    while node.standing().await.is_ok() {
        notify(&[NotifyState::Watchdog]);
        tokio::time::sleep(timeout / 3).await;
    }
}
