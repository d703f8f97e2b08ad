//! Reads the environment once, and assembles the platform from it.

pub mod capture;
pub mod identity;
mod log;
pub mod profile;
pub mod vendor_queries;

use std::path::PathBuf;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use oxcl_compiler::{Cache, Settings};
use oxcl_cpu::CpuDevice;
use oxcl_runtime::cl::{CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU};
use oxcl_runtime::{DeviceSource, Identity, Platform, sync};

use crate::identity::{DeviceType, Name};

/// The process's one platform. No device is looked for until it is asked for.
pub fn platform() -> &'static Arc<Platform> {
    static PLATFORM: OnceLock<Arc<Platform>> = OnceLock::new();
    sync::get_or_init(&PLATFORM, assemble)
}

/// For a process that compiles and has no platform.
pub fn set_up_compiler() {
    let absolute = |name| path(name).filter(|path| path.is_absolute());
    let (home, below) = oxcl_system::CACHES;
    let caches = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute(home)?.join(below)));
    let cache =
        caches.filter(|_| !is_off("OXCL_CACHE")).map(|folder| Cache::new(folder.join("oxcl")));
    Settings { cache, dump: path("OXCL_DUMP") }.apply();
    if let Some(file) = path("OXCL_LLVM") {
        oxcl_compiler::choose_llvm(file);
    }
}

fn assemble() -> Arc<Platform> {
    oxcl_system::thread::keep_library();
    set_up_compiler();
    if is_off("OXCL_TUNE") {
        oxcl_runtime::device::versions::stop_tuning();
    }
    if let Some(verbosity) = variable("OXCL_LOG") {
        log::start(&verbosity);
    }
    if let Some(file) = path("OXCL_PROFILE") {
        profile::start(&file);
    }
    if let Some(folder) = path("OXCL_CAPTURE") {
        let launch = parsed("OXCL_CAPTURE_LAUNCH").unwrap_or(1);
        capture::start(folder, variable("OXCL_CAPTURE_KERNEL"), launch);
    }
    if let Some(Err(cause)) = path("OXCL_CRASH_REPORTER").map(|it| oxcl_cpu::crash::install(&it)) {
        tracing::warn!("crashes will not be reported: {cause}");
    }
    // perf sets the second for the command that it runs.
    if variable("OXCL_PERF").map_or(path("PERF_BUILDID_DIR").is_some(), |value| value != "0") {
        oxcl_cpu::loader::perf::start();
    }
    let sanitize = path("OXCL_SANITIZE").map(oxcl_runtime::audit::start).is_some();
    let reported_type: Option<DeviceType> = parsed(identity::TYPE_VARIABLE);
    let reported_name: Option<Name> = parsed(identity::NAME_VARIABLE);
    let lockstep = parsed(identity::LOCKSTEP_VARIABLE)
        .or(reported_type.and_then(DeviceType::lockstep))
        .or(reported_name.as_ref().and_then(Name::lockstep));
    let needs_cpu = sanitize || reported_type.is_some() || lockstep.is_some();
    let only = if needs_cpu { Some(Kind::Cpu) } else { parsed("OXCL_DEVICES") };
    let interprets = variable("OXCL_INTERPRET").is_some_and(|value| value != "0");
    let options = oxcl_cpu::Options {
        level: parsed("OXCL_CPU"),
        threads: parsed("OXCL_THREADS"),
        lockstep,
        sanitize,
        interprets,
    };
    let cpu = DeviceSource::new(CL_DEVICE_TYPE_CPU, move || {
        Ok(vec![Box::new(CpuDevice::new(options.clone()))])
    });
    let gpus = DeviceSource::new(CL_DEVICE_TYPE_GPU, || {
        Ok(oxcl_nvidia::devices()?.into_iter().map(|gpu| Box::new(gpu) as _).collect())
    });
    let sources = [(Kind::Gpu, gpus), (Kind::Cpu, cpu)]
        .into_iter()
        .filter(|(kind, _)| only.is_none_or(|only| only == *kind));
    let identity = Identity {
        vendor: parsed(identity::VENDOR_VARIABLE).map(|Name(name)| name),
        device_name: reported_name.map(|Name(name)| name),
        device_type: reported_type.map(DeviceType::bits),
    };
    Platform::new(sources.map(|(_, source)| source).collect(), identity)
}

#[derive(Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
enum Kind {
    Cpu,
    Gpu,
}

/// An empty variable counts as unset.
fn path(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn is_off(name: &str) -> bool {
    variable(name).is_some_and(|value| value == "0")
}

fn variable(name: &str) -> Option<String> {
    path(name).map(|value| value.to_string_lossy().into_owned())
}

fn parsed<T: FromStr<Err: std::fmt::Display>>(name: &str) -> Option<T> {
    let value = variable(name)?;
    value
        .parse()
        .inspect_err(|cause| {
            tracing::warn!("{name}={value} is not understood, and is ignored: {cause}")
        })
        .ok()
}
