//! The connector, which runs one task.

use klamm_api::{
    Connector, ConnectorContext, Definition, Error, ExactlyOnce, Result, SettingError, Settings,
    SourceOffset, SourcePartition, async_trait,
};

use super::config::{self, FileConfig};
use super::{FILENAME, POSITION};

#[derive(Debug, Default)]
pub struct FileStreamSourceConnector;

impl FileStreamSourceConnector {
    pub const CLASS: &str = "org.apache.kafka.connect.file.FileStreamSourceConnector";
}

#[async_trait(?Send)]
impl Connector for FileStreamSourceConnector {
    fn definitions(&self) -> Vec<Definition> {
        config::definitions()
    }

    async fn validate(&mut self, settings: &Settings) -> Result<Vec<SettingError>> {
        Ok(Vec::from_iter(config::empty_topic(settings)))
    }

    /// Standard input cannot be read again.
    async fn exactly_once(&mut self, settings: &Settings) -> Result<ExactlyOnce> {
        Ok(match settings.text("file") {
            None | Some("") => ExactlyOnce::Unsupported,
            Some(_) => ExactlyOnce::Supported,
        })
    }

    async fn alter_source_offsets(
        &mut self,
        settings: &Settings,
        offsets: &[(SourcePartition, Option<SourceOffset>)],
    ) -> Result<bool> {
        if FileConfig::parse(settings)?.file.is_none() {
            return Err(Error::new(
                "without `file` the connector reads standard input, which has no offsets to change",
            ));
        }
        for (partition, offset) in offsets {
            // Anything may be removed, so that a malformed entry can be cleaned up.
            let Some(offset) = offset else { continue };
            if offset.integer(POSITION).is_none_or(|position| position < 0) {
                return Err(Error::new(format!(
                    "an offset needs a whole number, 0 or more, under '{POSITION}'"
                )));
            }
            let fields: serde_json::Value =
                serde_json::from_slice(partition.json()).unwrap_or_default();
            if fields.get(FILENAME).is_none() {
                return Err(Error::new(format!(
                    "a partition needs the key '{FILENAME}'"
                )));
            }
        }
        Ok(true)
    }

    async fn start(&mut self, settings: &Settings, _context: ConnectorContext) -> Result<()> {
        FileConfig::parse(settings)?;
        Ok(())
    }

    async fn task_settings(
        &mut self,
        settings: &Settings,
        _max_tasks: usize,
    ) -> Result<Vec<Settings>> {
        Ok(vec![settings.clone()])
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use klamm_api::host::{ConnectorHost, connector_context};

    use super::*;

    struct Host;

    impl ConnectorHost for Host {
        fn reconfigure_tasks(&self) {}
        fn fail(&self, _error: Error) {}
        fn set_problems(&self, _problems: Vec<String>) {}
    }

    async fn alter(
        file: &str,
        partition: &'static str,
        offset: Option<&'static str>,
    ) -> Option<bool> {
        let settings = Settings::from_iter([("file", file), ("topic", "t")]);
        let offset = offset.map(|json| SourceOffset::from_json(json.into()));
        let change = [(SourcePartition::from_json(partition.into()), offset)];
        FileStreamSourceConnector
            .alter_source_offsets(&settings, &change)
            .await
            .ok()
    }

    #[tokio::test]
    async fn the_one_task_gets_all_settings() {
        let settings = Settings::from_iter([("topic", "t"), ("other", " x")]);
        let mut connector = FileStreamSourceConnector;
        connector
            .start(&settings, connector_context(Arc::new(Host)))
            .await
            .unwrap();
        assert_eq!(
            connector.task_settings(&settings, 5).await.unwrap(),
            [settings]
        );
    }

    #[tokio::test]
    async fn validation_adds_only_the_empty_topic() {
        let mut connector = FileStreamSourceConnector;
        assert_eq!(connector.validate(&Settings::new()).await.unwrap(), []);
        let errors = connector
            .validate(&Settings::from_iter([("topic", " ")]))
            .await
            .unwrap();
        assert_eq!(errors[0].key(), "topic");
    }

    #[tokio::test]
    async fn changes_to_offsets_are_checked() {
        let (partition, offset) = (r#"{"filename":"other"}"#, Some(r#"{"position":0}"#));
        assert_eq!(alter("f", partition, offset).await, Some(true));
        assert_eq!(alter("f", "null", None).await, Some(true));
        assert_eq!(alter("", partition, None).await, None);
        for bad in ["null", r#"{"file":"f"}"#] {
            assert_eq!(alter("f", bad, offset).await, None, "{bad}");
        }
        for bad in [
            "{}",
            r#"{"position":-1}"#,
            r#"{"position":"1"}"#,
            r#"{"position":1.5}"#,
        ] {
            assert_eq!(alter("f", partition, Some(bad)).await, None, "{bad}");
        }
    }
}
