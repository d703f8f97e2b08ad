//! The language that a version, a target and the options make together.

use std::cell::OnceCell;

use oxcl_ir::{AddressSpace, DataLayout};
use oxcl_ops::Environment;
use oxcl_target::{Capabilities, Capability, Macro, Target, Version};

use crate::options::Options;

/// What OpenCL C 2.0 has on a target with all of it, and 3.0 made optional.
const CORE_IN_2_0: Capabilities = {
    use Capability::*;
    Capabilities::of(&[
        CAtomicOrderAcqRel,
        CAtomicOrderSeqCst,
        CAtomicScopeDevice,
        CAtomicScopeAllDevices,
        CDeviceEnqueue,
        CGenericAddressSpace,
        CImages,
        CPipes,
        CProgramScopeGlobalVariables,
        CReadWriteImages,
        CWorkGroupCollectiveFunctions,
    ])
};

pub struct Dialect<'a> {
    pub options: &'a Options,
    pub target: &'a Target,
    /// As `__OPENCL_C_VERSION__` gives it.
    pub version: u32,
    pub layout: DataLayout,
    capabilities: Capabilities,
    builtins: OnceCell<Environment>,
    newest_builtins: OnceCell<Environment>,
    target_macros: OnceCell<Vec<Macro>>,
}

impl<'a> Dialect<'a> {
    pub fn new(options: &'a Options, target: &'a Target) -> Self {
        let version = options.version.unwrap_or(target.default_version()).number();
        let offered = if options.library { Capabilities::ALL } else { target.capabilities };
        let images = Capabilities::of(&[Capability::CImages]);
        let capabilities = match version {
            200 if target.versions.contains(&Version::V2_0) => offered.with(CORE_IN_2_0),
            ..200 if !options.library => offered.without(CORE_IN_2_0.without(images)),
            _ => offered,
        };
        let bits = target.pointer_bits;
        let widths = [bits.private, bits.global, bits.constant, bits.local, bits.generic];
        let layout = DataLayout { pointer_bytes: widths.map(|bits| bits / 8) };
        let (builtins, newest_builtins, target_macros) = Default::default();
        Self {
            options,
            target,
            version,
            layout,
            capabilities,
            builtins,
            newest_builtins,
            target_macros,
        }
    }

    pub fn has(&self, capability: Capability) -> bool {
        self.capabilities.has(capability)
    }

    /// Whether what came with `version` is there.
    pub fn is_at_least(&self, version: u32) -> bool {
        self.version >= version || self.options.library
    }

    /// Whether a macro of the capability's name is defined.
    pub fn announces(&self, capability: Capability) -> bool {
        let is_listed_feature = self.version >= 300
            || (self.version == 200 && CORE_IN_2_0.has(capability))
            || capability.name().starts_with("__opencl_c_ext_")
            || ["integer_dot", "kernel_clock"].iter().any(|of| capability.name().contains(of));
        self.has(capability) && (!capability.is_feature() || is_listed_feature)
    }

    /// Where a pointer points if its declaration does not say.
    pub fn default_pointee_space(&self) -> AddressSpace {
        match self.version >= 200 && self.has(Capability::CGenericAddressSpace) {
            true => AddressSpace::Generic,
            false => AddressSpace::Private,
        }
    }

    pub fn builtins(&self) -> Environment {
        *self.builtins.get_or_init(|| self.environment(self.version, self.capabilities))
    }

    /// All that the target can do, whatever version the program asks for.
    pub fn newest_builtins(&self) -> Environment {
        let capabilities = self.capabilities.with(self.target.capabilities);
        *self.newest_builtins.get_or_init(|| self.environment(Version::V3_1.number(), capabilities))
    }

    fn environment(&self, version: u32, capabilities: Capabilities) -> Environment {
        let size_bits = self.target.address_bits().into();
        if self.options.library {
            return Environment::everything(size_bits);
        }
        let has = |name: &str| name.parse().is_ok_and(|capability| capabilities.has(capability));
        Environment::new(version as u16, size_bits, has)
    }

    pub fn target_macro(&self, name: &str) -> Option<&str> {
        let macros = self.target_macros.get_or_init(|| self.target.macros());
        macros.iter().find(|(candidate, _)| candidate == name).map(|(_, body)| body.as_str())
    }

    pub fn is_unsafe_math(&self) -> bool {
        self.options.unsafe_math || self.options.fast_relaxed_math
    }

    pub fn is_finite_math(&self) -> bool {
        self.options.finite_math_only || self.options.fast_relaxed_math
    }
}
