//! A kernel as a program of its own that cannot leave its memory, as `oxcl_sanitize::confine` lays down.

use oxcl_ir::{Inlining, Location, Module};
use oxcl_passes::Budget;
use oxcl_sanitize::confine::{self, Refusal, Violation};

use crate::trace::Trace;
use crate::{BinaryKind, Error, Program, Uses, debug, guarded};

pub struct Confined {
    pub program: Program,
    /// What each violation is, to follow the kernel's name.
    pub violations: Vec<String>,
}

impl Program {
    pub fn confine(&self, kernel: usize) -> Result<Confined, Error> {
        guarded(|| {
            let summary = &self.kernels()[kernel];
            let (mut module, root) = self.extract_kernel(kernel);
            let refuse = |module: &Module, (what, at): Refusal| {
                let (name, place) = (&summary.name, place(module, at));
                Error::program(format!(
                    "the kernel '{name}' cannot be checked: it has {what}{place}"
                ))
            };
            if summary.uses.intersects(Uses::PIPES | Uses::ENQUEUE) {
                return Err(refuse(
                    &module,
                    ("a pipe or device-side enqueue", Location::default()),
                ));
            }
            debug::remove_marks(&mut module);
            module
                .functions
                .values()
                .try_for_each(confine::admit)
                .map_err(|it| refuse(&module, it))?;
            // The second round inlines the library's bodies that would have stayed calls.
            for _ in 0..2 {
                module.functions.values_mut().for_each(|it| it.inlining = Inlining::Always);
                let trace = &mut Trace::new(&summary.name);
                self.expand_except(&mut module, confine::is_trusted, Budget::WHOLE, trace)?;
            }
            let (mut module, root) = oxcl_passes::extract(&module, root);
            oxcl_passes::expand_copies_to_loops(&mut module.functions[root], module.layout);
            let violations =
                confine::confine(&mut module, root).map_err(|it| refuse(&module, it))?;
            let violations =
                violations.iter().map(|violation| describe(&module, violation)).collect();
            let (options, sources) = (self.options().clone(), self.sources().to_vec());
            let program =
                Self::new(module, BinaryKind::Executable, options, sources, self.target())?;
            Ok(Confined { program, violations })
        })
    }
}

fn describe(module: &Module, Violation { writes, object, location }: &Violation) -> String {
    let verb = if *writes { "write" } else { "read" };
    let object = object.as_ref().filter(|name| !name.is_empty());
    let object = object.map_or("its memory".into(), |name| format!("'{name}'"));
    format!(
        "tried to {verb} outside {object}, or at a misaligned address{}",
        place(module, *location)
    )
}

fn place(module: &Module, Location { file, line, column }: Location) -> String {
    let file = module.files.get(usize::from(file)).filter(|_| line != 0);
    file.map(|file| format!(", at {file}:{line}:{column}")).unwrap_or_default()
}
