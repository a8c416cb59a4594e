//! Standard error: the log, and the progress bar that shares it.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};

use indicatif::{MultiProgress, ProgressDrawTarget};
use klamm_mirror::Notice;
use klamm_runtime::{Level, Loggers, Secrets};
use miette::MietteHandlerOpts;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::prelude::*;
use tracing_subscriber::reload;

use crate::cli::LogFormat;
use crate::failure::Failure;

/// JVMs apply the levels of their loggers themselves.
const JAVA: (&str, LevelFilter) = (klamm_jvm::LOG_TARGET, LevelFilter::TRACE);

pub struct Console {
    json: bool,
    /// Hidden unless a person is watching.
    pub bars: MultiProgress,
    /// The values that no line may show.
    pub secrets: Secrets,
    pub loggers: Loggers,
}

impl Console {
    pub fn install(format: Option<LogFormat>, level: LevelFilter) -> Self {
        let terminal = io::stderr().is_terminal();
        let bars = MultiProgress::with_draw_target(match format {
            None => ProgressDrawTarget::stderr(),
            Some(_) => ProgressDrawTarget::hidden(),
        });
        let (json, secrets) = (format == Some(LogFormat::Json), Secrets::default());
        let writer = LogWriter {
            bars: bars.clone(),
            secrets: secrets.clone(),
            json,
        };
        let (filter, handle) = reload::Layer::new(Targets::from_iter([JAVA]).with_default(level));
        let log = tracing_subscriber::fmt::layer()
            .with_target(false)
            .with_writer(move || writer.clone());
        // At TRACE, the HTTP client prints every byte that it sends, credentials included.
        let no_wire = filter_fn(|event| !event.target().starts_with("ureq_proto"));
        let filtered = tracing_subscriber::registry().with(filter).with(no_wire);
        if json {
            filtered
                .with(log.json().flatten_event(true).with_span_list(false))
                .init();
        } else {
            filtered
                .with(log.with_ansi(terminal && std::env::var_os("NO_COLOR").is_none()))
                .init();
        }
        let loggers = Loggers::new(
            Level::parse(&level.to_string()).unwrap_or(Level::Info),
            move |loggers| {
                let targets = loggers
                    .iter()
                    .map(|(name, logger)| (name.replace('.', "::"), filter_for(logger.level)));
                // This fails only once the subscriber is gone.
                let _ = handle.reload(
                    Targets::from_iter(targets)
                        .with_targets([JAVA])
                        .with_default(filter_for(loggers["root"].level)),
                );
            },
        );
        std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
        // Unwrapped, so that a path or an address can be copied and searched for.
        let _ = miette::set_hook(Box::new(|_| {
            Box::new(MietteHandlerOpts::new().wrap_lines(false).build())
        }));
        Self {
            json,
            bars,
            secrets,
            loggers,
        }
    }

    pub fn show_failure(&self, failure: Failure) {
        match &failure {
            _ if !self.json => {
                _ = writeln!(
                    io::stderr(),
                    "{}",
                    self.secrets.scrub(&format!("{:?}", failure.report()))
                )
            }
            Failure::File(notice) => tracing::error!("{}", with_help(notice)),
            _ => tracing::error!("{failure}"),
        }
    }
}

fn filter_for(level: Level) -> LevelFilter {
    match level {
        Level::Off | Level::Fatal => LevelFilter::OFF,
        Level::Error => LevelFilter::ERROR,
        Level::Warn => LevelFilter::WARN,
        Level::Info => LevelFilter::INFO,
        Level::Debug => LevelFilter::DEBUG,
        Level::Trace | Level::All => LevelFilter::TRACE,
    }
}

/// A notice as one line of the log.
pub fn with_help(notice: &Notice) -> String {
    match &notice.help {
        Some(help) => format!("{notice} ({help})"),
        None => notice.to_string(),
    }
}

/// Writes whole log lines, without secrets and without tearing the progress bar.
#[derive(Clone)]
struct LogWriter {
    bars: MultiProgress,
    secrets: Secrets,
    json: bool,
}

impl LogWriter {
    fn scrub<'a>(&self, line: &'a str) -> Cow<'a, str> {
        if !self.json || self.secrets.is_empty() {
            return self.secrets.scrub(line);
        }
        // Only strings change, so that the line stays JSON.
        let Ok(mut event) = serde_json::from_str::<serde_json::Map<_, _>>(line) else {
            return self.secrets.scrub(line);
        };
        let fields = event
            .iter_mut()
            .filter(|(name, _)| !["timestamp", "level"].contains(&name.as_str()));
        fields.for_each(|(_, field)| self.secrets.scrub_json(field));
        format!("{}\n", serde_json::Value::Object(event)).into()
    }
}

impl Write for LogWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(line);
        let text = self.scrub(&text);
        // A closed log is no reason to stop copying, and the logger would panic on the error.
        let _ = self
            .bars
            .suspend(|| io::stderr().write_all(text.as_bytes()));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
