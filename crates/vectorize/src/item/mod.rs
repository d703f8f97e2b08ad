//! Changes to one work-item's code that pay once it is vectorized.

pub mod addresses;
pub mod arrays;
pub mod blocking;
pub mod caches;
pub mod combine;
pub mod fission;

pub mod lane_tests;
pub mod narrow;
pub mod private;
pub mod privatize;
pub mod unroll;
pub mod yields;
