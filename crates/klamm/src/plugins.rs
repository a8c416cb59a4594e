//! The plugins that every binary has.

use klamm_avro::AvroConverter;
use klamm_mirror::checkpoint::{self, MirrorCheckpointConnector, MirrorCheckpointTask};
use klamm_mirror::heartbeat::{self, MirrorHeartbeatConnector, MirrorHeartbeatTask};
use klamm_mirror::reasons;
use klamm_mirror::source::{self, MirrorSourceConnector, MirrorSourceTask};
use klamm_plugins::{
    CONVERTERS, DirectoryConfigProvider, EnvVarConfigProvider, FileConfigProvider,
    FileStreamSinkConnector, FileStreamSinkTask, FileStreamSourceConnector, FileStreamSourceTask,
    HEADER_CONVERTERS, PREDICATES, SecretConfigProvider, TRANSFORMS,
};
use klamm_runtime::{PluginKind, Registry};

pub fn built_in() -> Registry {
    Registry::default()
        .with_source::<MirrorSourceConnector, MirrorSourceTask>(source::CLASS, source::TASK_CLASS)
        .with_source::<MirrorCheckpointConnector, MirrorCheckpointTask>(
            checkpoint::CLASS,
            checkpoint::TASK_CLASS,
        )
        .with_source::<MirrorHeartbeatConnector, MirrorHeartbeatTask>(
            heartbeat::CLASS,
            heartbeat::TASK_CLASS,
        )
        .with_reasons(source::CLASS, reasons::of_copies)
        .with_reasons(checkpoint::CLASS, reasons::of_copies)
        .with_reasons(heartbeat::CLASS, reasons::of_heartbeats)
        .with_source::<FileStreamSourceConnector, FileStreamSourceTask>(
            FileStreamSourceConnector::CLASS,
            FileStreamSourceTask::CLASS,
        )
        .with_sink::<FileStreamSinkConnector, FileStreamSinkTask>(
            FileStreamSinkConnector::CLASS,
            FileStreamSinkTask::CLASS,
        )
        .with_converters(PluginKind::Converter, CONVERTERS)
        .with_converters(
            PluginKind::Converter,
            &[(AvroConverter::CLASS, || Box::<AvroConverter>::default())],
        )
        .with_converters(PluginKind::HeaderConverter, CONVERTERS)
        .with_converters(PluginKind::HeaderConverter, HEADER_CONVERTERS)
        .with_transforms(TRANSFORMS)
        .with_predicates(PREDICATES)
        .with_provider::<DirectoryConfigProvider>(DirectoryConfigProvider::CLASS)
        .with_provider::<EnvVarConfigProvider>(EnvVarConfigProvider::CLASS)
        .with_provider::<FileConfigProvider>(FileConfigProvider::CLASS)
        .with_provider::<SecretConfigProvider>(SecretConfigProvider::CLASS)
}
