//! End-to-end tests. They load the built driver library and call it through its dispatch table,
//! as an ICD loader does. Every file in this folder is a module.

automod::dir!("tests/driver");
