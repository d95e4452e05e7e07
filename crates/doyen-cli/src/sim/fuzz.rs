//! `doyen sim fuzz` and `doyen sim graphs`: many runs, each judged against the promises.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Context;
use doyen_core::Algorithm;
use doyen_sim::Number;
use doyen_sim::fuzz::{self, Counterexample};
use doyen_sim::graphs::{self, Case};
use indicatif::{HumanCount, ProgressBar, ProgressStyle};

#[derive(clap::Args)]
pub struct Args {
    /// The seed of the first history; the others count up from it
    #[arg(long, value_name = "FIRST", default_value_t = 0)]
    seed: u64,
    /// How many histories to run
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    runs: u64,
    /// Print the first history as a scenario, and run nothing
    #[arg(long, conflicts_with_all = ["runs", "json"])]
    print: bool,
    /// Where to write the scenario of a failure
    #[arg(long, value_name = "DIR", default_value = ".")]
    out: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct GraphArgs {
    /// The sizes of cluster, up to 7
    #[arg(long, value_name = "N,...", value_delimiter = ',', default_value = "3,5",
          value_parser = clap::value_parser!(Number).range(1..=7))]
    nodes: Vec<Number>,
    /// Where to write the scenario of a failure
    #[arg(long, value_name = "DIR", default_value = ".")]
    out: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    if args.print {
        crate::print(fuzz::history(args.seed).to_string())?;
        return Ok(ExitCode::SUCCESS);
    }
    let end =
        (args.seed.checked_add(args.runs)).context("--seed plus --runs is past the last seed")?;
    let (bar, started) = (progress(args.runs)?, Instant::now());
    let findings = fuzz::search(args.seed..end, &|| bar.inc(1));
    bar.finish_and_clear();

    let seconds = started.elapsed().as_secs_f64();
    let (runs, events) = (HumanCount(findings.runs), HumanCount(findings.events));
    let mut text = format!("{runs} histories and {events} events in {seconds:.1} s, with\n");
    for (sight, count) in &findings.sights {
        writeln!(text, "{:>13}  {sight}", HumanCount(*count).to_string())?;
    }
    let json = serde_json::json!({
        "runs": findings.runs,
        "events": findings.events,
        "seconds": seconds,
        "seen": findings.sights,
    });
    conclude(
        text,
        args.json.then_some(json),
        findings.counterexample,
        ("seed", &args.out),
    )
}

pub fn run_graphs(args: &GraphArgs) -> anyhow::Result<ExitCode> {
    let cases = Algorithm::ALL.iter().flat_map(|&algorithm| {
        Case::of(algorithm)
            .iter()
            .map(move |&case| (algorithm, case))
    });
    let graphs: u64 = args.nodes.iter().map(|nodes| graphs::count(*nodes)).sum();
    let bar = progress(graphs * cases.clone().count() as u64)?;
    let (mut text, mut rows, mut found) = (String::new(), Vec::new(), None);
    for (algorithm, case) in cases {
        let mut runs = 0;
        for &nodes in &args.nodes {
            if found.is_none() {
                let findings = graphs::check(nodes, algorithm, case, &|| bar.inc(1));
                (runs, found) = (runs + findings.runs, findings.counterexample);
            }
        }
        let case = format!("{case:?}").to_lowercase();
        writeln!(
            text,
            "{algorithm:<11} {case:<10} {} graphs",
            HumanCount(runs)
        )?;
        rows.push(serde_json::json!({ "algorithm": algorithm, "case": case, "graphs": runs }));
    }
    bar.finish_and_clear();
    let json = serde_json::json!({ "cases": rows });
    conclude(text, args.json.then_some(json), found, ("graph", &args.out))
}

fn progress(runs: u64) -> anyhow::Result<ProgressBar> {
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len}, {eta} left")?;
    Ok(ProgressBar::new(runs).with_style(style))
}

/// Prints the verdict after the figures, and saves the scenario of a failure.
fn conclude(
    mut text: String,
    json: Option<serde_json::Value>,
    found: Option<Counterexample>,
    (noun, directory): (&str, &Path),
) -> anyhow::Result<ExitCode> {
    let mut verdict = serde_json::Value::Null;
    let mut saved = Ok(());
    if let Some(Counterexample {
        seed,
        scenario,
        failure,
    }) = &found
    {
        let path = directory.join(format!("{noun}-{seed}.scenario"));
        let (scenario, shown) = (scenario.to_string(), path.display());
        saved = std::fs::write(&path, &scenario).with_context(|| format!("cannot write {shown}"));
        writeln!(text, "\n{scenario}\nFAILED: {noun} {seed}, {failure}")?;
        writeln!(text, "Watch it with: doyen sim run {shown}")?;
        verdict = serde_json::json!({
            noun: seed,
            "text": failure.to_string(),
            "scenario": scenario,
            "file": shown.to_string(),
        });
    } else {
        text += "Every promise was kept.\n";
    }
    if let Some(mut json) = json {
        json["failure"] = verdict;
        text = format!("{json:#}\n");
    }
    crate::print(text)?;
    saved.map(|()| ExitCode::from(u8::from(found.is_some())))
}
