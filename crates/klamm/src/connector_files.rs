//! From the files after a standalone worker's own to checked connectors, before any of them runs.

use std::path::PathBuf;

use klamm_config::{ConnectorFile, File, Notice};
use klamm_runtime::control::NewConnector;
use klamm_runtime::{IdleWorker, TargetState};

use crate::failure::Failure;
use crate::logging::with_help;

const INITIAL_STATES: [(&str, TargetState); 3] = [
    ("RUNNING", TargetState::Started),
    ("PAUSED", TargetState::Paused),
    ("STOPPED", TargetState::Stopped),
];

pub struct ConnectorFiles(pub Vec<ConnectorFile>);

impl ConnectorFiles {
    pub fn read(paths: &[PathBuf]) -> Result<Self, Failure> {
        Self::read_with(paths, |warning| tracing::warn!("{}", with_help(warning)))
    }

    pub fn read_with(paths: &[PathBuf], mut warn: impl FnMut(&Notice)) -> Result<Self, Failure> {
        let mut files = Vec::<ConnectorFile>::new();
        for path in paths {
            let file = ConnectorFile::read(path)?;
            if let Some(other) = files.iter().find(|other| other.name == file.name) {
                let cause = format!(
                    "the connector of {} has the same name",
                    other.config.path.display()
                );
                return Err(file.config.notice("name", cause).into());
            }
            file.warnings.iter().for_each(&mut warn);
            files.push(file);
        }
        Ok(Self(files))
    }

    pub fn configs(&self) -> impl Iterator<Item = &File> {
        self.0.iter().map(|file| &file.config)
    }

    /// Validates each as the REST API would. Of a file's errors, all but the first are only logged.
    pub async fn check(&self, worker: &IdleWorker) -> Result<Vec<NewConnector>, Failure> {
        let mut connectors = Vec::new();
        for ConnectorFile {
            name,
            config,
            request,
            ..
        } in &self.0
        {
            let target = request.settings.choice("initial_state", &INITIAL_STATES);
            let connector = NewConnector {
                name: name.clone(),
                settings: config.settings.clone(),
                target: target.map_err(|error| request.blame(&error))?,
            };
            let errors = worker.check(&connector).await;
            let mut notices = errors.iter().map(|error| config.blame(error));
            if let Some(first) = notices.next() {
                notices.for_each(|notice| tracing::error!("{}", with_help(&notice)));
                return Err(first.into());
            }
            connectors.push(connector);
        }
        Ok(connectors)
    }
}
