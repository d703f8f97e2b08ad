//! The passes, on small functions in the IR's text form and on random ones.

mod cases;
mod random;
