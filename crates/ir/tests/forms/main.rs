//! The text form, the verifier, the stored encoding and the linker.

mod link;
mod stored;
mod verify;

fn parse(text: &str) -> oxcl_ir::Module {
    text.parse().unwrap_or_else(|error| panic!("{error}\n{text}"))
}
