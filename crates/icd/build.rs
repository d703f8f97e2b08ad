fn main() {
    // Threads of ours may outlive `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // See `skip_exit_handler`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,--wrap=__cxa_atexit");
}
