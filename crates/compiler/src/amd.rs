//! The pipeline for AMD GPUs.
