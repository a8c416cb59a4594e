//! Gives the same patterns and properties texts to the JDK and to this crate.

use std::collections::BTreeSet;
use std::process::Command;

use klamm_config::properties::{Encoding, Properties};
use klamm_config::{JavaRegex, RegexError};

const PATTERNS: &str = r"
    .*[\-\.]internal ^(?!__.*).* .*(?<!internal) (?<=a|bc)x .*(?<=a{1,3})b .*(?<!\d+) \Qa.b\E \Qa.b a\Q\E* \Qab\E+ \E
    [\w-.]+ [a-\w] [z-a] []a]+ [^]a] [] [a-] [a-[b]] [\Qa-c\E] [a-z&&[^b]]+ [^a-z&&[ab]] [^a[b]] [[:alpha:]] [a&b] [a~~b] [+--]
    \w+ \W \d \s \S \h \H \v \R a\b.* a\B. \p{Lower}+ \p{Punct} \P{Alnum} \p{XDigit} \p{Print} \p{Space} \pL \p{IsL} \p{Lu}
    \p{javaLowerCase}+ \p{javaUpperCase} \p{javaWhitespace} \p{javaLetterOrDigit} \p{javaJavaIdentifierPart}+ \p{IsLatin}
    \p{IsAlphabetic} (?i)\p{Lower} (?i)\p{Lu} a*+a a++b a?+a (?>a|ab)b a+?b a** * x{1|3} a{2} a{1,} a{2,1} a{,2} a{2}{3} { } ]
    (?i)a|b (?i:a)b (a(?i))b (?i)é (?iu)é (?i)[^a] (?i)[A-C]+ (?-i)a (?s). . (?d). (?m)^a$\s* a$\s* a\Z\s a\z \Aa \Ga
    (?x)a#b (?z) (?#c) (?P<n>a) (?<n>a)\k<n> (?<n>a)(?<n>b) (?<a_b>a) \k<n> (a)\1 (a)\11 \0141 \08 \x61 \x6 \x{61}
    \u0061 \ud83d\ude00 \cJ \e \y \< \_ a\ (a a) ^*a (?=a)*a ()* a| [\b] [\1] \p{Nope} \p{lower}";

const NAMES: [&str; 40] = [
    "",
    "a",
    "b",
    "c",
    "A",
    "B",
    "aa",
    "ab",
    "aB",
    "Ab",
    "abb",
    "aab",
    "aaaaaa",
    "aa1",
    "a.b",
    "a-b",
    "axb",
    "1",
    "-",
    ".",
    ",",
    "_",
    "]",
    "}",
    "&",
    "~",
    ":",
    "<",
    " ",
    "\n",
    "\r",
    "\r\n",
    "a\n",
    "a\r\n",
    "\u{a0}",
    "__x",
    "x-internal",
    "é",
    "É",
    "😀",
];

fn hex(bytes: impl AsRef<[u8]>) -> String {
    bytes
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

fn ask_java(kind: &str, questions: &[String]) -> Vec<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, questions.join("\n") + "\n").unwrap();
    let output = Command::new("java")
        .args([
            concat!(env!("CARGO_MANIFEST_DIR"), "/tests/Oracle.java"),
            kind,
        ])
        .arg(file.path())
        .output()
        .expect("this test needs `java` from JDK 17 or later on PATH");
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let answers: Vec<String> = String::from_utf8(output.stdout)
        .unwrap()
        .lines()
        .map(String::from)
        .collect();
    assert_eq!(answers.len(), questions.len());
    answers
}

/// Texts of up to `most` pieces, the same on every run.
fn generate(pieces: &[&str], most: usize, count: usize) -> Vec<String> {
    let mut state = 1u64;
    let mut below = |bound: usize| {
        state = state
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    };
    (0..count)
        .map(|_| {
            (0..=below(most))
                .map(|_| pieces[below(pieces.len())])
                .collect()
        })
        .collect()
}

#[test]
fn patterns_match_as_in_java() {
    let pieces =
        r"a a b A . - [ ] [^ ( ) (?: (?! (?= (?i) (a|b) [ab] | * + ? {2} ^ $ \w \. \Q \E &&";
    let mut patterns: Vec<String> = PATTERNS.split_whitespace().map(String::from).collect();
    patterns.push("(?x) a [ b ] # c".into());
    let listed = patterns.len();
    patterns.extend(generate(&pieces.split(' ').collect::<Vec<_>>(), 7, 4000));
    let names = NAMES.map(hex).join(" ");
    let questions: Vec<String> = patterns
        .iter()
        .map(|pattern| format!("{} {names}", hex(pattern)))
        .collect();
    let mut differences = Vec::new();
    for (index, (pattern, java)) in patterns
        .iter()
        .zip(ask_java("regex", &questions))
        .enumerate()
    {
        let ours: String = match JavaRegex::new(pattern) {
            Ok(regex) => NAMES
                .iter()
                .map(|name| {
                    if regex.matches(name).unwrap() {
                        '1'
                    } else {
                        '0'
                    }
                })
                .collect(),
            Err(RegexError::Unsupported(what)) if index >= listed && what.starts_with("&&") => {
                continue;
            }
            Err(_) => "refused".into(),
        };
        if ours != java {
            differences.push(format!("{pattern}\n  java {java}\n  ours {ours}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn properties_read_as_in_java() {
    let pieces = [
        "a",
        "b",
        "t",
        "é",
        "=",
        ":",
        " ",
        "\t",
        "\x0c",
        "\\",
        "\\",
        "\n",
        "\r",
        "\r\n",
        "#",
        "!",
        "\\u00e9",
        "\\ud83d\\ude00",
        "\\u1",
        "\\\n",
    ];
    // Half a surrogate pair is U+FFFD here, and Java encodes it as a question mark.
    let as_java = |text: &str| hex(text.replace('\u{fffd}', "?"));
    let texts = generate(&pieces, 14, 20_000);
    let questions: Vec<String> = texts.iter().map(hex).collect();
    for (text, java) in texts.iter().zip(ask_java("properties", &questions)) {
        let ours =
            Properties::parse(text.as_bytes(), Encoding::Latin1).map_or("refused".into(), |file| {
                // Whether a lone backslash defines the empty key differs between JDK releases.
                let settings = file.settings();
                let named = settings.iter().filter(|(key, _)| !key.is_empty());
                let entries: BTreeSet<String> = named
                    .map(|(key, value)| format!("{}={}", as_java(key), as_java(value)))
                    .collect();
                Vec::from_iter(entries).join(" ")
            });
        assert_eq!(ours, java, "{text:?}");
    }
}
