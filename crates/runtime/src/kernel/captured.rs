//! A launch that a [`Recorder`] wants.

use std::sync::Arc;

use opencl_sys::*;
use oxcl_abi::image::sampler;

use super::{Invocation, Setting};
use crate::capture::manifest::{Argument, Form, Manifest, Unit, VERSION};
use crate::capture::{Memories, Recipe, Recorder};
use crate::device::Stream;
use crate::memory::Place;
use crate::{Memory, Result, bail};

impl Invocation {
    /// The launch happens even if it cannot be saved.
    #[cold]
    pub(super) fn submit_captured(
        &self,
        recorder: &dyn Recorder,
        stream: &dyn Stream,
        place: Place,
    ) -> Result<()> {
        stream.finish()?;
        let saved = self.save_inputs(recorder, place);
        self.submit(stream, place).and_then(|()| stream.finish())?;
        let saved = saved.and_then(|(mut manifest, memories, inputs)| {
            let results = memories.read().zip(inputs).zip(&mut manifest.memories);
            for ((after, before), memory) in results {
                let after = after?;
                if after != before {
                    recorder.write(
                        memory.after.insert(memory.before.replace("before", "after")),
                        &after,
                    )?;
                }
            }
            recorder.commit(&Manifest { finished: true, ..manifest })
        });
        if let Err(cause) = saved {
            recorder.give_up(&format!("cannot capture `{}`: {}", self.name(), cause.message()));
        }
        Ok(())
    }

    /// All is saved before the launch, which may well crash.
    fn save_inputs(
        &self,
        recorder: &dyn Recorder,
        place: Place,
    ) -> Result<(Manifest, Memories, Vec<Vec<u8>>)> {
        let direct = self.arguments.iter().filter_map(|setting| match setting {
            Setting::Memory { memory, .. } => Some(memory),
            _ => None,
        });
        let named = direct.chain(&self.indirect);
        let mut memories = Memories::new(named.clone(), place)?;
        let context = named.map(|memory| &memory.context).chain(&self.unlisted).next();
        for setting in &self.arguments {
            if let (Setting::Bytes(bytes), Some(context)) = (setting, context) {
                memories.follow(context, bytes)?;
            }
        }
        let inputs = memories.read_reachable()?;
        let arguments = self.arguments.iter().map(|setting| describe(setting, &memories));
        let arguments = arguments.collect::<Result<_>>()?;

        let Recipe { units, link_options } = Recipe::of(&self.code.executable.binary);
        let save_unit = |(index, (unit, bytes)): (_, (Unit, Vec<u8>))| {
            let file = match unit.form {
                Form::Source | Form::Preprocessed => format!("unit-{index}.cl"),
                Form::Spirv => format!("unit-{index}.spv"),
                Form::Binary => format!("unit-{index}.bin"),
            };
            recorder.write(&file, &bytes).map(|()| Unit { file, ..unit })
        };
        let used = |sizes: [usize; 3]| sizes[..self.range.dimensions as usize].to_vec();
        let manifest = Manifest {
            version: VERSION,
            kernel: self.name().into(),
            target: self.code.executable.binary.target().name.to_string(),
            units: units.into_iter().enumerate().map(save_unit).collect::<Result<_>>()?,
            link_options,
            offset: used(self.range.offset),
            global: used(self.range.global),
            local: used(self.range.local),
            arguments,
            memories: memories.describe(),
            finished: false,
        };
        for (memory, bytes) in manifest.memories.iter().zip(&inputs) {
            recorder.write(&memory.before, bytes)?;
        }
        recorder.commit(&manifest)?;
        Ok((manifest, memories, inputs))
    }
}

fn describe(setting: &Setting<Arc<Memory>>, memories: &Memories) -> Result<Argument> {
    Ok(match *setting {
        Setting::Bytes(ref bytes) => Argument::Value { bytes: bytes.to_vec() },
        Setting::Local(size) => Argument::Local { size },
        Setting::Memory { ref memory, offset } => memories.argument(memory, offset),
        Setting::Address(0) => Argument::Null,
        Setting::Address(_) | Setting::AnyPointer(_) => {
            bail!(CL_INVALID_OPERATION, "it takes a pointer to memory that OpenCL did not allocate")
        }
        Setting::Sampler(bits) => Argument::Sampler {
            normalized_coordinates: bits & sampler::NORMALIZED_COORDS != 0,
            // Both lists of modes have the same order.
            addressing: CL_ADDRESS_NONE + (bits & sampler::ADDRESS_MASK) / 2,
            filter: if bits & sampler::FILTER_LINEAR == 0 {
                CL_FILTER_NEAREST
            } else {
                CL_FILTER_LINEAR
            },
        },
        Setting::Queue(_) => bail!(CL_INVALID_OPERATION, "it takes a device-side queue"),
    })
}
