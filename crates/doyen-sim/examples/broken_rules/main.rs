//! Tests the checkers: breaks each rule of the protocol in turn, and expects a broken promise.
//!
//! The core holds no trace of this. It is copied, the copy gets a switch for each rule, and this
//! program is built again on the copy. Each rule has a kept scenario, which must pass with the rule
//! and fail without it.
//!
//! ```sh
//! cargo run -p doyen-sim --example broken_rules
//! cargo run --release -p doyen-sim --example broken_rules -- 100000   # search for missing ones
//! ```

mod rules;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use doyen_sim::Scenario;
use doyen_sim::fuzz::{judge, search};
use regex_lite::{NoExpand, Regex};

use self::rules::{RULES, Rule};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Names the rules that are off, the one under test first. Only the copy reads it.
const SWITCH: &str = "DOYEN_BROKEN_RULES";

const SWITCH_CODE: &str = r#"
fn broken(rule: usize) -> bool {
    static OFF: std::sync::LazyLock<u64> = std::sync::LazyLock::new(|| {
        let list = std::env::var("DOYEN_BROKEN_RULES").unwrap();
        list.split(',').map(|rule| 1 << rule.parse::<u64>().unwrap()).sum()
    });
    *OFF >> rule & 1 == 1
}
"#;

fn main() -> Outcome<ExitCode> {
    let runs: u64 = env::args().nth(1).map_or(Ok(0), |runs| runs.parse())?;
    let passed = match env::var(SWITCH) {
        Ok(off) => {
            let rule: usize = off.split(',').next().unwrap_or_default().parse()?;
            catch(&RULES[rule], runs)?
        }
        Err(_) => break_each(runs)?,
    };
    Ok(ExitCode::from(u8::from(!passed)))
}

/// Where a rule's scenario is kept, from the root of the workspace.
fn scenario_path(rule: &Rule) -> PathBuf {
    format!("crates/doyen-sim/tests/rules/{}.scenario", rule.name).into()
}

fn break_each(runs: u64) -> Outcome<bool> {
    env::set_current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."))?;
    let program = build_copy()?;
    let mut caught = 0;
    for (index, rule) in RULES.iter().enumerate() {
        let twins = (0..RULES.len()).filter(|twin| rule.twins.contains(&RULES[*twin].name));
        let off: Vec<String> = [index]
            .into_iter()
            .chain(twins)
            .map(|i| i.to_string())
            .collect();
        let mut copy = Command::new(&program);
        if copy
            .env(SWITCH, off.join(","))
            .arg(runs.to_string())
            .status()?
            .success()
        {
            match judge(&fs::read_to_string(scenario_path(rule))?.parse()?)
                .failures
                .first()
            {
                Some(failure) => println!("  but it fails with the rule too: {failure}"),
                None => caught += 1,
            }
        }
    }
    println!("{caught} passed, {} failed", RULES.len() - caught);
    Ok(caught == RULES.len())
}

/// Runs in the copy, with the rule off.
fn catch(rule: &Rule, runs: u64) -> Outcome<bool> {
    let path = scenario_path(rule);
    let kept: Option<Scenario> = fs::read_to_string(&path)
        .ok()
        .map(|text| text.parse())
        .transpose()?;
    let mut failure = kept.and_then(|scenario| judge(&scenario).failures.into_iter().next());
    if failure.is_none()
        && let Some(found) = search(0..runs, &|| ()).counterexample
    {
        let mut scenario = found.scenario;
        scenario.title = format!("A history that needs the rule {}", rule.name);
        fs::write(path, scenario.to_string())?;
        failure = Some(found.failure);
    }
    let name = [&[rule.name], rule.twins].concat().join(" + ");
    match &failure {
        Some(failure) => println!("{name:<28} {failure}"),
        None => println!("{name:<28} NOT CAUGHT"),
    }
    Ok(failure.is_some())
}

/// Builds the copy beside this program, so that they share their dependencies' builds.
fn build_copy() -> Outcome<PathBuf> {
    let program = env::current_exe()?;
    let target = program.ancestors().nth(3).ok_or("run this with cargo")?;
    let copy = target.join("broken-rules");
    // Under other paths, cargo keeps these crates' builds apart from those of the real ones.
    for name in ["doyen-core", "doyen-sim"] {
        copy_with_switches(
            &Path::new("crates").join(name),
            &copy.join("broken").join(name),
        )?;
    }
    let manifest = fs::read_to_string("Cargo.toml")?.replace("crates/", "broken/");
    fs::write(copy.join("Cargo.toml"), manifest)?;
    fs::copy("Cargo.lock", copy.join("Cargo.lock"))?;
    let status = Command::new(env!("CARGO"))
        .args(["build", "--quiet", "--offline", "--package", "doyen-sim"])
        .args(["--example", "broken_rules"])
        .args((!cfg!(debug_assertions)).then_some("--release"))
        .env("CARGO_TARGET_DIR", target)
        .current_dir(&copy)
        .status()?;
    if !status.success() {
        return Err("the copy does not build".into());
    }
    let built = copy.join("program");
    fs::copy(&program, &built)?;
    fs::remove_file(program)?;
    Ok(built)
}

fn copy_with_switches(from: &Path, to: &Path) -> Outcome {
    if from.is_dir() {
        fs::create_dir_all(to)?;
        return fs::read_dir(from)?.try_for_each(|entry| {
            let name = entry?.file_name();
            copy_with_switches(&from.join(&name), &to.join(&name))
        });
    }
    let mut text = fs::read_to_string(from)?;
    if let Ok(file) = from.strip_prefix("crates/doyen-core/src") {
        text = add_switches(file, text)?;
    }
    // An untouched file is not compiled again.
    if fs::read_to_string(to).ok().as_ref() != Some(&text) {
        fs::write(to, text)?;
    }
    Ok(())
}

fn add_switches(file: &Path, mut text: String) -> Outcome<String> {
    for (index, rule) in RULES.iter().enumerate() {
        for (_, old, new) in rule.edits.iter().filter(|edit| file == edit.0) {
            let words: Vec<String> = old.split_whitespace().map(regex_lite::escape).collect();
            let pattern = Regex::new(&words.join(r"\s*"))?;
            let (places, name, file) =
                (pattern.find_iter(&text).count(), rule.name, file.display());
            if places != 1 {
                return Err(
                    format!("{name}: `{old}` is in {file} {places} times, not once").into(),
                );
            }
            let new = new.replace("BROKEN", &format!("crate::broken({index})"));
            text = pattern.replace(&text, NoExpand(&new)).into_owned();
        }
    }
    if file == "lib.rs" {
        text += SWITCH_CODE;
    }
    Ok(text)
}
