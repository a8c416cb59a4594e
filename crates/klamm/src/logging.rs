//! Standard error: the log, and the progress bar that shares it.

use std::io::{self, IsTerminal, Write};

use indicatif::{MultiProgress, ProgressDrawTarget};
use klamm_mirror::Notice;
use miette::MietteHandlerOpts;
use tracing::level_filters::LevelFilter;

use crate::cli::LogFormat;
use crate::failure::Failure;

pub struct Console {
    json: bool,
    /// Hidden unless a person is watching.
    pub bars: MultiProgress,
}

impl Console {
    pub fn install(format: Option<LogFormat>, level: LevelFilter) -> Self {
        let terminal = io::stderr().is_terminal();
        let bars = MultiProgress::with_draw_target(match format {
            None => ProgressDrawTarget::stderr(),
            Some(_) => ProgressDrawTarget::hidden(),
        });
        let writer = AboveBars(bars.clone());
        let log = tracing_subscriber::fmt()
            .with_max_level(level)
            .with_target(false)
            .with_writer(move || writer.clone());
        let json = format == Some(LogFormat::Json);
        if json {
            log.json().flatten_event(true).with_span_list(false).init();
        } else {
            log.with_ansi(terminal && std::env::var_os("NO_COLOR").is_none())
                .init();
        }
        std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
        // Unwrapped, so that a path or an address can be copied and searched for.
        let _ = miette::set_hook(Box::new(|_| {
            Box::new(MietteHandlerOpts::new().wrap_lines(false).build())
        }));
        Self { json, bars }
    }

    pub fn show_failure(&self, failure: Failure) {
        match &failure {
            _ if !self.json => _ = writeln!(io::stderr(), "{:?}", failure.report()),
            Failure::File(notice) => tracing::error!("{}", with_help(notice)),
            _ => tracing::error!("{failure}"),
        }
    }
}

/// A notice as one line of the log.
pub fn with_help(notice: &Notice) -> String {
    match &notice.help {
        Some(help) => format!("{notice} ({help})"),
        None => notice.to_string(),
    }
}

/// Writes whole log lines without tearing the progress bar.
#[derive(Clone)]
struct AboveBars(MultiProgress);

impl Write for AboveBars {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        // A closed log is no reason to stop copying, and the logger would panic on the error.
        let _ = self.0.suspend(|| io::stderr().write_all(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
