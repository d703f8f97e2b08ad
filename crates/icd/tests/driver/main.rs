//! End-to-end tests. They load the built driver library and call it through its dispatch table,
//! as an ICD loader does.

mod assumptions;
mod builtins_check;
mod builtins_convert;
mod builtins_float;
mod builtins_groups;
mod builtins_integer;
mod builtins_memory;
mod command_buffers;
mod cpu_images;
mod cpu_launch;
mod events;
#[cfg(unix)]
mod failures;
#[cfg(unix)]
mod fork;
mod gpu_code;
mod harness;
mod hosts;
mod identity;
mod language;
mod launch;
mod locks;
mod machine_code;
mod memory;
mod nvidia;
mod process;
mod programs;
mod random_kernels;
mod sanitizer;
mod spirv;
mod stored;
mod sub_groups;
mod usm;
mod vectorizer;
