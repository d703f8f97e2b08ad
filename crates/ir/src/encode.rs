//! The stored form of a module.
