//! Hands one launch, with its program and its data, to a recorder.

pub mod manifest;
mod memories;

use std::sync::OnceLock;

use oxcl_compiler::{Input, Options, Outcome, Program};

use self::manifest::{Form, Manifest, Unit};
pub(crate) use self::memories::Memories;
use crate::Result;
use crate::sync::Mutex;

pub trait Recorder: Send + Sync {
    /// Whether the launch is still to come.
    fn is_waiting(&self) -> bool;
    /// Asked for each launch. It says yes at most once.
    fn wants(&self, kernel: &str) -> bool;
    fn write(&self, file: &str, bytes: &[u8]) -> Result<()>;
    /// Follows the files that the manifest names: once before the launch, and once after.
    fn commit(&self, manifest: &Manifest) -> Result<()>;
    fn give_up(&self, cause: &str);
}

static RECORDER: OnceLock<Box<dyn Recorder>> = OnceLock::new();

/// Only the first call counts, and only for programs that are built after it.
pub fn start(recorder: Box<dyn Recorder>) {
    _ = RECORDER.set(recorder);
}

#[inline]
pub(crate) fn recorder() -> Option<&'static dyn Recorder> {
    RECORDER.get().map(Box::as_ref).filter(|recorder| recorder.is_waiting())
}

/// What a program was made from. Files are not named yet.
#[derive(Clone)]
pub(crate) struct Recipe {
    pub units: Vec<(Unit, Vec<u8>)>,
    pub link_options: Option<String>,
}

/// Included files may be gone by the time of the launch, so recipes are noted as programs are built.
static RECIPES: Mutex<Vec<(Program, Recipe)>> = Mutex::new(Vec::new());

impl Recipe {
    pub fn of(program: &Program) -> Self {
        let recipes = RECIPES.lock();
        let known = recipes.iter().find(|(other, _)| other.is(program)).map(|it| it.1.clone());
        known.unwrap_or_else(|| Self::new(Form::Binary, program.to_binary(), "", &[]))
    }

    fn new(form: Form, bytes: Vec<u8>, options: &str, constants: &[(u32, u64)]) -> Self {
        let (options, constants) = (options.into(), constants.into());
        let unit = Unit { file: String::new(), form, options, constants };
        Self { units: vec![(unit, bytes)], link_options: None }
    }
}

fn note(outcome: Outcome, recipe: impl FnOnce(&Program) -> Option<Recipe>) -> Outcome {
    if let (Some(_), Ok(program)) = (recorder(), &outcome.result)
        && let Some(recipe) = recipe(program)
    {
        RECIPES.lock().push((program.clone(), recipe));
    }
    outcome
}

pub(crate) fn note_translation(outcome: Outcome, input: Input, options: &Options) -> Outcome {
    note(outcome, |program| {
        let (form, bytes, constants) = match input {
            Input::Spirv { bytes, constants } => (Form::Spirv, bytes.into(), constants),
            Input::Source { text, .. } if !text.windows(7).any(|word| word == b"include") => {
                (Form::Source, text.into(), &[][..])
            }
            Input::Source { name, text, headers } => {
                let mut options = options.clone();
                options.front.headers = headers.into();
                let whole = oxcl_compiler::preprocess(name, text, &options, program.target());
                (Form::Preprocessed, whole.result.ok()?, &[][..])
            }
        };
        Some(Recipe::new(form, bytes, &options.text, constants))
    })
}

pub(crate) fn note_link(outcome: Outcome, parts: &[&Program], options: &Options) -> Outcome {
    note(outcome, |_| {
        let units = parts.iter().flat_map(|part| Recipe::of(part).units).collect();
        Some(Recipe { units, link_options: Some(options.text.clone()) })
    })
}
