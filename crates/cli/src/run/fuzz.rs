//! The parsers of `oxcl run`, for the targets in `fuzz/`.

use std::path::Path;

use oxcl_compiler::Parameter;

use super::argument::Argument;
use super::format::{self, Format};

pub fn argument(text: &str, parameter: &Parameter) {
    drop(Argument::parse(text, parameter, None).map(|argument| argument.range()));
}

/// Panics if what was read does not survive being saved.
pub fn data_file(contents: &[u8]) {
    for (format, lanes, name) in
        [(Format::Npy, 1, "a.npy"), (Format::Tiff, 1, "a.tif"), (Format::Png, 4, "a.png")]
    {
        let Ok(array) = format::decode(contents, format, lanes) else { continue };
        let Ok(saved) = format::encode(Path::new(name), &array) else { continue };
        let again = format::decode(&saved, format, lanes).expect("it was just written");
        assert_eq!((again.shape, again.bytes), (array.shape, array.bytes));
    }
}
