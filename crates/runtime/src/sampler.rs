//! Samplers.

use std::sync::Arc;

use opencl_sys::*;
use oxcl_abi::image::sampler as bits;
use oxcl_target::Capability;

use crate::{Context, Header, PropertyList, Result, bail, ensure};

#[repr(C)]
pub struct Sampler {
    pub(crate) header: Header,
    pub(crate) context: Arc<Context>,
    pub(crate) mode: SamplerMode,
    pub(crate) properties: PropertyList,
    /// The mode as kernels get it.
    pub(crate) bits: u32,
}

/// How a sampler reads, in the API's constants.
#[derive(Clone, Copy, Debug)]
pub struct SamplerMode {
    pub normalized_coordinates: cl_bool,
    pub addressing: cl_addressing_mode,
    pub filter: cl_filter_mode,
}

impl Sampler {
    pub fn new(context: &Arc<Context>, mode: SamplerMode) -> Result<Arc<Self>> {
        Self::create(context, mode, PropertyList::default())
    }

    pub fn with_properties(context: &Arc<Context>, properties: PropertyList) -> Result<Arc<Self>> {
        let known = [
            CL_SAMPLER_NORMALIZED_COORDS,
            CL_SAMPLER_ADDRESSING_MODE,
            CL_SAMPLER_FILTER_MODE,
            CL_SAMPLER_MIP_FILTER_MODE,
            CL_SAMPLER_LOD_MIN,
            CL_SAMPLER_LOD_MAX,
        ];
        if let Some(name) = properties.stray_name(&known.map(u64::from)) {
            bail!(CL_INVALID_VALUE, "the sampler property {name:#x} is unknown or repeated");
        }
        let mode = SamplerMode {
            normalized_coordinates: properties.word(CL_SAMPLER_NORMALIZED_COORDS, CL_TRUE),
            addressing: properties.word(CL_SAMPLER_ADDRESSING_MODE, CL_ADDRESS_CLAMP),
            filter: properties.word(CL_SAMPLER_FILTER_MODE, CL_FILTER_NEAREST),
        };
        Self::create(context, mode, properties)
    }

    fn create(
        context: &Arc<Context>,
        mode: SamplerMode,
        properties: PropertyList,
    ) -> Result<Arc<Self>> {
        context.require(Capability::CImages)?;
        ensure!(
            mode.normalized_coordinates <= CL_TRUE,
            CL_INVALID_VALUE,
            "the choice of normalized coordinates is not a boolean"
        );
        let addressing = match mode.addressing {
            CL_ADDRESS_NONE => bits::ADDRESS_NONE,
            CL_ADDRESS_CLAMP_TO_EDGE => bits::ADDRESS_CLAMP_TO_EDGE,
            CL_ADDRESS_CLAMP => bits::ADDRESS_CLAMP,
            CL_ADDRESS_REPEAT => bits::ADDRESS_REPEAT,
            CL_ADDRESS_MIRRORED_REPEAT => bits::ADDRESS_MIRRORED_REPEAT,
            other => bail!(CL_INVALID_VALUE, "{other:#x} is not an addressing mode"),
        };
        let filter_bits = |filter, nearest, linear| match filter {
            CL_FILTER_NEAREST => Ok(nearest),
            CL_FILTER_LINEAR => Ok(linear),
            other => bail!(CL_INVALID_VALUE, "{other:#x} is not a filter mode"),
        };
        let level = |name, default| {
            properties.get(name).map_or(default, |bits| f32::from_bits(bits as u32))
        };
        let bits = (mode.normalized_coordinates * bits::NORMALIZED_COORDS)
            | addressing
            | filter_bits(mode.filter, bits::FILTER_NEAREST, bits::FILTER_LINEAR)?
            | filter_bits(
                properties.word(CL_SAMPLER_MIP_FILTER_MODE, CL_FILTER_NEAREST),
                0,
                bits::MIP_FILTER_LINEAR,
            )?
            | bits::level_bounds(
                level(CL_SAMPLER_LOD_MIN, 0.0),
                level(CL_SAMPLER_LOD_MAX, f32::MAX),
            );
        Ok(Arc::new(Self {
            header: Header::of::<Self>(),
            context: context.clone(),
            mode,
            properties,
            bits,
        }))
    }
}
