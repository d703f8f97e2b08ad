//! `oxcl builtins`

use std::process::ExitCode;

use anyhow::{Result, bail};
use oxcl_ops::{Environment, Gate};
use oxcl_target::Target;

use crate::compiler_options::CompilerOptions;
use crate::output;

/// List a builtin function's overloads, with what each needs
#[derive(clap::Args)]
pub struct Builtins {
    /// The function. Without it, list the names
    name: Option<String>,
    /// Tell apart what this target has, in its newest OpenCL C unless -cl-std chooses another
    #[arg(long, value_name = "NAME", value_parser = Target::named)]
    target: Option<Target>,
    #[command(flatten)]
    options: CompilerOptions,
}

impl Builtins {
    pub fn run(self) -> Result<ExitCode> {
        let mut options = self.options.0.front;
        let environment = self.target.as_ref().map_or(Environment::everything(64), |target| {
            options.version = options.version.or(target.versions.last().copied());
            oxcl_front::builtin_environment(&options, target)
        });
        let Some(name) = self.name else {
            let is_visible =
                |name: &&str| oxcl_ops::lookup(name).is_some_and(|it| it.is_visible(&environment));
            oxcl_ops::names().filter(is_visible).for_each(|name| println!("{name}"));
            return Ok(ExitCode::SUCCESS);
        };
        let Some(builtin) =
            oxcl_ops::names().find(|known| *known == name).and_then(oxcl_ops::lookup)
        else {
            bail!("there is no builtin '{name}'; `oxcl builtins` lists them");
        };

        let (allowed, refused): (Vec<_>, Vec<_>) =
            builtin.overloads(&environment).partition(|overload| environment.allows(overload.gate));
        if !allowed.is_empty() {
            output::heading(
                &self.target.as_ref().map_or(name, |target| format!("On {}", target.name)),
            );
            output::columns(allowed.iter().map(|it| (it.signature.to_string(), needs(it.gate))));
        }
        if !refused.is_empty() {
            output::heading(&format!(
                "Not on {}",
                self.target.as_ref().map_or("any target", |target| &target.name)
            ));
            output::columns(
                refused
                    .iter()
                    .map(|it| (it.signature.to_string(), needs(environment.missing(it.gate)))),
            );
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn needs(gate: Gate) -> String {
    if gate.is_open() { String::new() } else { format!("needs {gate}") }
}
