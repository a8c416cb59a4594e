//! The `klamm` command.

fn main() -> std::process::ExitCode {
    klamm::run(|built_in| built_in)
}
