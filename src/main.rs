//! The `karr-foundation` binary, which is also `karr` when started under that name.

fn main() -> std::process::ExitCode {
    karr_foundation::main()
}
