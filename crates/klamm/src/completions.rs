//! `klamm completions`.

use std::io::{ErrorKind, Write};
use std::path::Path;

use clap::CommandFactory;
use clap_complete::Shell;

use crate::cli::Cli;
use crate::failure::Failure;

/// The script is for the name that the binary was called by, since one with plugins of its own has another.
pub fn print(shell: Shell) -> Result<(), Failure> {
    let called = std::env::args_os().next().unwrap_or_default();
    let is_plain = |name: &&str| {
        name.bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    let name = Path::new(&called)
        .file_name()
        .and_then(|name| name.to_str())
        .filter(is_plain);
    let name = name.unwrap_or("klamm");
    // The script for bash would complete nothing after a subcommand if the name had a hyphen.
    let safe = if shell == Shell::Bash {
        name.replace('-', "_")
    } else {
        name.into()
    };
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), &safe, &mut script);
    if safe != name {
        script.extend(format!("complete -F _{safe} -o bashdefault -o default {name}\n").bytes());
    }
    match std::io::stdout().write_all(&script) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::Run(format!("cannot write the script: {error}")))
        }
        _ => Ok(()),
    }
}
