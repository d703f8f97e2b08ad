//! The `oxcl` command. Each subcommand has a module; the rest are what several of them share.

mod build;
mod builtins;
mod cache;
mod capture;
mod check;
mod compiler_options;
mod crash;
mod devices;
mod doctor;
mod exec;
mod explain;
mod extent;
mod files;
mod identity;
mod install;
mod loader;
mod lsp;
mod output;
mod profile;
mod run;
mod targets;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
pub use run::fuzz;

/// Compile and run OpenCL kernels, and run any OpenCL program on oxcl.
#[derive(Parser)]
#[command(name = "oxcl", version)]
enum Command {
    Exec(exec::Exec),
    Run(run::Run),
    Check(check::Check),
    Lsp(lsp::Lsp),
    Build(build::Build),
    Devices(devices::Devices),
    Targets(targets::Targets),
    Builtins(builtins::Builtins),
    Doctor(doctor::Doctor),
    /// Register the driver with the ICD loader, beside any other drivers
    Install(install::Scope),
    /// Remove what `install` registered
    Uninstall(install::Scope),
    Cache(cache::Cache),
    #[command(hide = true)]
    ExplainCrash(crash::ExplainCrash),
    /// Print a shell's completion script
    Completions {
        shell: clap_complete::Shell,
    },
}

pub fn main() -> ExitCode {
    oxcl_system::command::end_when_output_closes();
    oxcl_platform::set_up_compiler();
    let outcome = match Command::parse() {
        Command::Exec(command) => command.run(),
        Command::Run(command) => command.run(),
        Command::Devices(command) => command.run(),
        Command::Doctor(command) => command.run(),
        Command::Install(scope) => scope.install(),
        Command::Uninstall(scope) => scope.uninstall(),
        Command::Cache(command) => command.run(),
        Command::Check(command) => command.run(),
        Command::Lsp(command) => command.run(),
        Command::Build(command) => command.run(),
        Command::Targets(command) => command.run(),
        Command::Builtins(command) => command.run(),
        Command::ExplainCrash(command) => command.run(),
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut Command::command(), "oxcl", &mut std::io::stdout());
            Ok(ExitCode::SUCCESS)
        }
    };
    outcome.unwrap_or_else(|error| {
        output::log(&format!("error: {error:#}"));
        ExitCode::FAILURE
    })
}
