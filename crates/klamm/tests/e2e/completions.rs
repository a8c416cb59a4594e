//! `klamm completions`, as a shell uses it.

use std::process::Command;

const KLAMM: &str = env!("CARGO_BIN_EXE_klamm");

/// Loads the script, and calls the function that it registers as bash does on a tab after the last argument.
const TAB: &str = r#"
source <("$0" completions bash)
COMP_WORDS=("${0##*/}" "$@")
COMP_CWORD=$#
function=$(complete -p "${COMP_WORDS[0]}" | sed 's/.*-F \([^ ]*\).*/\1/')
"$function" "${COMP_WORDS[0]}" "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"
echo "${COMPREPLY[*]}"
"#;

#[test]
fn bash_completes_commands_options_and_values() {
    for binary in [KLAMM, env!("CARGO_BIN_EXE_klamm-test-plugins")] {
        for (typed, offered) in [
            ("mi", "mirror"),
            ("failover --dr", "--dry-run"),
            ("mirror --to", "--to --topics"),
            ("check --log-format ", "plain json"),
            ("completions z", "zsh"),
        ] {
            let mut bash = Command::new("bash");
            let output = bash
                .args(["-c", TAB, binary])
                .args(typed.split(' '))
                .output()
                .unwrap();
            assert_eq!(
                String::from_utf8_lossy(&output.stdout).trim(),
                offered,
                "{binary} {typed}: {output:?}"
            );
        }
    }
}

#[test]
fn other_shells_get_a_script_and_an_unknown_one_the_choices() {
    let run = |shell| {
        Command::new(KLAMM)
            .args(["completions", shell])
            .output()
            .unwrap()
    };
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        let output = run(shell);
        assert!(
            output.status.success() && String::from_utf8_lossy(&output.stdout).contains("dry-run"),
            "{output:?}"
        );
    }
    let output = run("csh");
    assert_eq!(output.status.code(), Some(2));
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("bash, elvish, fish"),
        "{output:?}"
    );
}
