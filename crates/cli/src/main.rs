fn main() -> std::process::ExitCode {
    oxcl_cli::main()
}
