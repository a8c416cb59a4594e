//! What a JVM writes, as lines of Klamm's log.

use std::io::{BufRead, BufReader, Read};

use serde_json::Value;
use tracing::{Level, event};

/// The JVMs apply the levels themselves, so the log must let all of this target through.
pub const LOG_TARGET: &str = "java";
const LONGEST_LINE: u64 = 16 << 10;

/// Logs the events of one frame.
pub fn emit(jvm: &str, events: &Value) {
    for own in events.as_array().into_iter().flatten() {
        let [logger, thread, message] =
            ["logger", "thread", "message"].map(|name| own[name].as_str().unwrap_or_default());
        let task = own["task"].as_u64();
        macro_rules! at {
            ($level:expr) => {
                event!(target: LOG_TARGET, $level, jvm, task, logger, thread, "{message}")
            };
        }
        match own["level"].as_str() {
            Some("ERROR") => at!(Level::ERROR),
            Some("WARN") => at!(Level::WARN),
            Some("DEBUG") => at!(Level::DEBUG),
            Some("TRACE") => at!(Level::TRACE),
            _ => at!(Level::INFO),
        }
    }
}

/// Logs a JVM's standard output and error until they end. `heard` gets each line too.
pub fn drain(jvm: &str, output: impl Read, mut heard: impl FnMut(&str)) {
    let (mut output, mut line) = (BufReader::new(output), Vec::new());
    while matches!(
        output
            .by_ref()
            .take(LONGEST_LINE)
            .read_until(b'\n', &mut line),
        Ok(1..)
    ) {
        let text = String::from_utf8_lossy(line.trim_ascii_end());
        if !text.is_empty() {
            tracing::info!(jvm, logger = "output", "{text}");
            heard(&text);
        }
        line.clear();
    }
}
