//! `OXCL_LOG`: a line on standard error for each `tracing` event.

use std::fmt::{Debug, Write as _};

use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

pub fn start(verbosity: &str) {
    let level = match verbosity {
        "0" => return,
        "debug" => Level::DEBUG,
        "trace" => Level::TRACE,
        _ => Level::INFO,
    };
    // A Rust program that embeds oxcl may have its own subscriber, which then gets the events.
    _ = tracing::subscriber::set_global_default(StandardError(level));
}

struct StandardError(Level);

impl Subscriber for StandardError {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && *metadata.level() <= self.0 && metadata.target().starts_with("oxcl")
    }

    fn event(&self, event: &Event<'_>) {
        let mut line = String::from("oxcl:");
        event.record(&mut |field: &Field, value: &dyn Debug| {
            _ = match field.name() {
                "message" => write!(line, " {value:?}"),
                name => write!(line, " {name}={value:?}"),
            };
        });
        line.push('\n');
        // One write keeps the lines of several threads apart.
        oxcl_system::write_error(&line);
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}
