//! Any bytes give an error or mapped code, which is not run.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(image) = oxcl_cpu::loader::Image::load(bytes) {
        // SAFETY: the entry lies in the image, which is readable.
        unsafe { image.entry().read_volatile() };
    }
});
