//! Where Klamm means to differ from Java. `docs/compatibility.md` has the same list.

/// The status that each side gives.
#[derive(Clone, Copy, Debug)]
pub struct Difference {
    pub java: u16,
    pub klamm: u16,
}

const fn statuses(java: u16, klamm: u16) -> Difference {
    Difference { java, klamm }
}

/// A body that is missing, is not JSON, has the wrong shape, or has an unknown field or state.
pub const MALFORMED_BODY: Difference = statuses(500, 400);

/// Validating a config whose connector class is missing or unknown.
pub const VALIDATING_NO_PLUGIN: Difference = statuses(500, 400);

/// Validating a config with a malformed version, which Klamm reports as any other invalid value.
pub const VALIDATING_BAD_VERSION: Difference = statuses(500, 200);

/// A validation finds fault with the same keys, in other words or with other keys listed. Klamm
/// does not say twice that a value is missing, and has no definitions of a Kafka client's settings.
pub const OTHER_DETAILS: Difference = statuses(200, 200);

/// A rule for creating topics that cannot work. Java stores it, and the connector then fails.
pub const DOOMED_SETTING: Difference = statuses(201, 400);

/// The same on a standalone worker, whose reply in Java has the failure.
pub const DOOMED_STANDALONE_SETTING: Difference = statuses(500, 400);

/// Creating a connector at a version that is not installed.
pub const ABSENT_VERSION: Difference = statuses(500, 400);

/// A config with a placeholder that its provider cannot read.
pub const UNREADABLE_SECRET: Difference = statuses(500, 400);

/// Offsets that the connector refuses.
pub const REFUSED_OFFSETS: Difference = statuses(500, 400);

/// Java's validation shows a resolved secret, and Klamm's shows its placeholder.
pub const SECRET_IN_VALIDATION: Difference = statuses(200, 200);

/// A body of more than 1 MiB.
pub const LARGE_BODY: Difference = statuses(200, 413);

/// A connector name of more than 512 bytes.
pub const LONG_NAME: Difference = statuses(201, 400);

/// Java lists more plugins, and more settings of the mirror.
pub const INSTALLED_PLUGINS: Difference = statuses(200, 200);

/// Loggers are named after Java's classes, and after Klamm's modules.
pub const LOGGER_NAMES: Difference = statuses(200, 200);

/// `%2F` in a path. Java's HTTP server refuses it, so a name with a slash is out of reach there.
pub const ESCAPED_SLASH: Difference = statuses(400, 404);

/// A control character in a path.
pub const ESCAPED_CONTROL: Difference = statuses(400, 404);

/// The health of a worker that has read its topics, and waits to join its group for the first time.
pub const BEFORE_FIRST_JOIN: Difference = statuses(500, 503);

/// Reading a connector, its config or its tasks while a rebalance is pending.
pub const READ_BEFORE_REBALANCE: Difference = statuses(500, 200);

/// Restarting an instance or a task while a rebalance is pending.
pub const RESTART_BEFORE_REBALANCE: Difference = statuses(409, 204);

/// Asking for a restart with `includeTasks` or `onlyFailed` while a rebalance is pending.
pub const RESTART_REQUEST_BEFORE_REBALANCE: Difference = statuses(409, 202);

/// Changing offsets while a rebalance is pending.
pub const OFFSETS_BEFORE_REBALANCE: Difference = statuses(409, 200);

/// A route that workers use among themselves, on a standalone worker.
pub const REQUEST_TO_A_STANDALONE_WORKER: Difference = statuses(500, 400);

/// Restarting or stopping an unknown connector on a standalone worker.
pub const UNKNOWN_TO_A_STANDALONE_WORKER: Difference = statuses(500, 404);

/// The mirror's settings with another default: two shorter times, and a version that Java omits.
pub const MIRROR_DEFAULTS: [&str; 3] = [
    "admin.timeout.ms",
    "refresh.topics.interval.seconds",
    "connector.plugin.version",
];
