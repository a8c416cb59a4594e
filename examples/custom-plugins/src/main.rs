//! Klamm with three more plugins, which turn a web server's access log into anonymous CSV.

mod access_log;
mod anonymize;
mod csv;
#[cfg(test)]
mod tests;

use access_log::{AccessLog, AccessLogTask};
use anonymize::Anonymize;
use csv::{Csv, CsvTask};

fn main() -> std::process::ExitCode {
    klamm::run(|built_in| {
        built_in
            .with_source::<AccessLog, AccessLogTask>("example.AccessLog", "example.AccessLogTask")
            .with_transform::<Anonymize>("example.Anonymize")
            .with_sink::<Csv, CsvTask>("example.Csv", "example.CsvTask")
    })
}
