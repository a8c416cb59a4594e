//! Why the command ends early, and how that is shown.

use std::process::ExitCode;

use klamm_mirror::Notice;
use miette::{MietteDiagnostic, Report};

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    File(Box<Notice>),
    /// The arguments, or the clusters that they name, cannot work.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Run(String),
}

impl From<Notice> for Failure {
    fn from(notice: Notice) -> Self {
        Self::File(Box::new(notice))
    }
}

impl Failure {
    /// 2 means that the arguments, the file or a cluster cannot work as they are now.
    pub fn exit_code(&self) -> ExitCode {
        match self {
            Self::File(_) | Self::Refused(_) => ExitCode::from(2),
            Self::Run(_) => ExitCode::FAILURE,
        }
    }

    /// For a person: the cause, the line at fault and the remedy.
    pub fn report(&self) -> Report {
        let Self::File(notice) = self else {
            return Report::msg(self.to_string());
        };
        let quote = notice
            .line
            .zip(notice.excerpt.as_ref())
            .map(|(line, text)| format!("\n\n{line} | {text}"));
        let mut diagnostic =
            MietteDiagnostic::new(format!("{notice}{}", quote.unwrap_or_default()));
        diagnostic.help = notice.help.clone();
        Report::new(diagnostic)
    }
}
