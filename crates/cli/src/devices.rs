//! `oxcl devices`

use std::process::ExitCode;

use anyhow::Result;
use oxcl_platform::vendor_queries;
use oxcl_runtime::cl::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU};
use oxcl_runtime::info::{self, Row, Subject, Value, Version};
use oxcl_runtime::{DeviceId, Platform};
use serde_json::{Map, Value as Json, json};

use crate::loader::Loader;
use crate::output;

/// List oxcl's devices, or report those of every installed platform
#[derive(clap::Args)]
pub struct Devices {
    /// Report every query of every platform that the system's ICD loader shows
    #[arg(long)]
    all: bool,
    /// Print every query as JSON
    #[arg(long)]
    json: bool,
}

impl Devices {
    pub fn run(self) -> Result<ExitCode> {
        if !self.all && !self.json {
            summary()?.iter().for_each(|line| println!("{line}"));
            return Ok(ExitCode::SUCCESS);
        }
        let platforms = if self.all { installed(&Loader::open()?) } else { vec![own()?] };
        if self.json {
            println!("{:#}", Json::from(platforms));
            return Ok(ExitCode::SUCCESS);
        }
        if platforms.is_empty() {
            println!("The ICD loader shows no platform. `oxcl doctor` says why.");
        }
        for (number, platform) in platforms.iter().enumerate() {
            output::heading(&format!("Platform {number}"));
            output::fields(&platform["platform"]);
            for (index, device) in platform["devices"].as_array().into_iter().flatten().enumerate()
            {
                output::heading(&format!("Platform {number}, device {index}"));
                output::fields(device);
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// A line for each of oxcl's devices, and for each kind that is missing.
pub fn summary() -> Result<Vec<String>> {
    let platform = oxcl_platform::platform();
    let kind = |bits| if bits & CL_DEVICE_TYPE_GPU != 0 { "GPU" } else { "CPU" };
    let devices = platform.devices(CL_DEVICE_TYPE_ALL).unwrap_or_default();
    let found = devices.iter().enumerate().map(|(number, device)| {
        let (it, target) = (device.properties(), &device.target().name);
        let gibibytes = it.global_memory_size as f64 / f64::from(1 << 30);
        format!(
            "{number}: {} {} ({target}), {} compute units, {gibibytes:.1} GiB",
            kind(it.kind),
            it.name,
            it.compute_units
        )
    });
    Ok(found
        .chain(
            platform.missing_devices().map(|(bits, cause)| format!("no {}: {cause}", kind(bits))),
        )
        .collect())
}

fn own() -> Result<Json> {
    let platform = oxcl_platform::platform();
    let devices = platform.devices(CL_DEVICE_TYPE_ALL)?;
    let devices: Vec<_> = devices
        .iter()
        .map(|device| report::<DeviceId>(vendor_queries::ROWS, |id| device.answer(id).ok()))
        .collect();
    Ok(
        json!({"platform": report::<Platform>(&[], |id| platform.answer(id).ok()), "devices": devices}),
    )
}

pub fn installed(loader: &Loader) -> Vec<Json> {
    let describe = |platform| {
        let devices = loader.devices(platform).into_iter();
        let devices: Vec<_> = devices
            .map(|device| {
                report::<DeviceId>(vendor_queries::ROWS, |id| loader.device_info(device, id))
            })
            .collect();
        json!({"platform": report::<Platform>(&[], |id| loader.platform_info(platform, id)), "devices": devices})
    };
    loader.platforms().into_iter().map(describe).collect()
}

/// The answers to the queries that a platform or device advertises. Others are not asked, since vendors give the
/// same numbers different meanings.
fn report<S: Subject>(of_vendors: &[Row<S>], ask: impl Fn(u32) -> Option<Vec<u8>>) -> Json {
    let answer = |row: &Row<S>| row.value_type.decode(&ask(row.id)?);
    let text = |names: [&str; 2]| match S::ROWS
        .iter()
        .find(|row| names.contains(&row.name))
        .and_then(answer)
    {
        Some(Value::Text(text)) => text,
        _ => String::new(),
    };
    let version = version_in(&text(["CL_PLATFORM_VERSION", "CL_DEVICE_VERSION"]))
        .unwrap_or(Version::new(1, 0));
    let extensions = text(["CL_PLATFORM_EXTENSIONS", "CL_DEVICE_EXTENSIONS"]);
    let advertised = S::ROWS
        .iter()
        .chain(of_vendors)
        .filter(|row| row.gate.is_open(version, |name| extensions.split(' ').any(|it| it == name)));
    advertised
        .filter_map(|row| Some((row.name.into(), to_json(answer(row)?)?)))
        .collect::<Map<_, _>>()
        .into()
}

/// From a string such as "OpenCL 3.0 CUDA".
fn version_in(text: &str) -> Option<Version> {
    let (major, minor) = text.split(' ').nth(1)?.split_once('.')?;
    Some(Version::new(major.parse().ok()?, minor.parse().ok()?))
}

/// An address means nothing outside the process, so it has no form.
fn to_json(value: Value) -> Option<Json> {
    Some(match value {
        Value::Bool(value) => value.into(),
        Value::Number(number) => serde_json::Number::from_i128(number)?.into(),
        Value::Text(text) => text.into(),
        Value::Address(_) => return None,
        Value::Version(version) => version.to_string().into(),
        Value::NameVersion(info::NameVersion { name, version }) => {
            format!("{name} {version}").into()
        }
        Value::List(items) => items.into_iter().map(to_json).collect::<Option<_>>()?,
    })
}
