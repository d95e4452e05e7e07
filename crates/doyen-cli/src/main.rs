mod math;

fn main() -> std::process::ExitCode {
    doyen_cli::main()
}
