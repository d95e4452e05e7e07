//! Narrates a scenario file: `cargo run -p doyen-sim --example play FILE [lease|heartbeats]`.

use doyen_sim::{Detail, Options, Scenario};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let text = std::fs::read_to_string(arguments.next().ok_or("name a scenario file")?)?;
    let detail = match arguments.next().as_deref() {
        Some("heartbeats") => Detail::Heartbeats,
        Some("lease") => Detail::Lease,
        _ => Detail::Algorithm,
    };
    let scenario: Scenario = text.parse()?;
    let report = doyen_sim::run(
        &scenario,
        Options {
            trace: Some(detail),
            ..Options::default()
        },
    );
    for beat in report.trace.iter().flat_map(|trace| &trace.beats) {
        if let Some(sentence) = beat.sentence(detail) {
            println!("{:>11.3} ms  {sentence}", beat.at.as_secs_f64() * 1e3);
        }
    }
    for tally in &report.traffic.0 {
        println!(
            "{:>12} {:>8} sent {:>8} delivered",
            tally.kind, tally.sent, tally.delivered
        );
    }
    println!(
        "agreed after {:?}, {} events",
        report.time_to_agree, report.events
    );
    for failure in &report.failures {
        println!("FAILED {failure}");
    }
    Ok(())
}
