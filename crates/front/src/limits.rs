//! The sizes past which a program is refused. `docs/limits.md` lists them for users.

/// Bytes of source, counting a header each time it is included.
pub const SOURCE_BYTES: usize = 1 << 26;
pub const INCLUDE_DEPTH: usize = 200;
pub const INCLUDES: usize = 1 << 16;
/// Tokens handled while one macro call in the source is expanded, nested calls included.
pub const TOKENS_PER_MACRO_CALL: usize = 1 << 22;
/// Tokens handled by all macro calls and directives together.
pub const MACRO_TOKENS: usize = 1 << 24;
/// Tokens after preprocessing.
pub const TOKENS: usize = 1 << 24;
/// Bytes of the tokens that `#` and `##` make.
pub const PASTED_BYTES: usize = 1 << 25;
/// Depth of brackets, prefix operators, statements, macro arguments and derived types.
pub const NESTING: u32 = 1024;
pub const OBJECT_BYTES: u64 = i32::MAX as u64;
/// Bytes of all variables with static storage that have an initializer.
pub const INITIALIZED_BYTES: u64 = 1 << 28;
pub const ALIGNMENT: u32 = 1 << 16;
pub const ERRORS: usize = 50;
pub const WARNINGS: usize = 200;
/// Steps of the analyses behind warnings. Past it they give up, and the program still builds.
pub const ANALYSIS_STEPS: usize = 1 << 25;

/// Runs one level of a recursion, on a new piece of stack if the current one is nearly used up.
#[inline]
pub fn with_stack<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(192 << 10, 4 << 20, level)
}
