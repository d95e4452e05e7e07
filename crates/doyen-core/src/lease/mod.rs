//! The lease: who *may* lead. It knows nothing of how a node came to claim.
//!
//! Time is promised for each pair of nodes and votes are cast for each election, so that periodic
//! traffic does not grow with the number of elections.
//!
//! - A holder keeps a [`session`] with every member, and sends heartbeats and orders through it.
//! - The member's [`voter`] keeps a promise for each session, which each heartbeat extends by the
//!   holder's lease. A promise that lapses is gone, with its votes and its epoch.
//! - A [`ballot`] gives one election's vote to one promise at a time, and only to rising terms.
//! - The [`holder`] counts a vote from when it *sent* the newest heartbeat that was acknowledged in
//!   the epoch of the vote. Each [`stake`] lasts as long as a majority covers it without a break.

pub(crate) mod ballot;
pub(crate) mod holder;
mod session;
pub(crate) mod stake;
mod stream;
pub(crate) mod voter;
