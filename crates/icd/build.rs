fn main() {
    if std::env::var_os("CARGO_CFG_UNIX").is_some() {
        // Threads of ours may outlive `dlclose`.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
        // Another compiler in the process may export the symbols of gdb's JIT interface too.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic");
    }
}
