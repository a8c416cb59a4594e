//! Real Kafka clusters, Java peers, a fault proxy and a record checker for tests.
//!
//! Everything here blocks, every wait has a deadline, and a failure panics with its cause, as an
//! assertion does. Nothing here shares code with the product: records are written and read by
//! librdkafka or by Kafka's Java client. No process or data directory outlives the test process.
//!
//! ```no_run
//! use klamm_testkit::{Codec, Isolation, Klamm, assert_copied, records, source, target, unique};
//!
//! let topic = unique("orders");
//! source().create_topic(&topic, 3, &[]);
//! let producer = source().producer().codec(Codec::Lz4).batch(10).open();
//! producer.send(&topic, &records(0..300, 3));
//!
//! let (from, to) = (source().bootstrap(), target().bootstrap());
//! let klamm = Klamm::command("target/debug/klamm").between(&from, &to, &topic).start();
//!
//! let expected = source().read(&topic, Isolation::Committed);
//! assert_copied(&expected, &target().wait_for_records(&topic, expected.len()));
//! assert!(klamm.terminate().success());
//! ```
//!
//! | Variable | Meaning | Default |
//! |---|---|---|
//! | `KLAMM_CACHE` | Where Kafka's jars and the packages of Python and conda-forge are kept | `$XDG_CACHE_HOME/klamm`, or `~/.cache/klamm` |
//! | `KLAMM_SCRATCH` | Where brokers keep their data | `/dev/shm` if it has room, or the temporary directory |
//! | `KLAMM_SCREENSHOTS` | Where browser tests save what they see | They save nothing |

mod browser;
mod caller;
mod certificates;
mod check;
mod cluster;
mod conda;
mod connect;
mod distribution;
mod gate;
mod http;
mod java;
mod java_lint;
mod java_plugin;
mod klamm;
mod kubernetes;
mod member;
mod mm2;
mod port;
mod postgres;
mod process;
mod produce;
mod proxy;
mod python;
mod read;
mod record;
mod remote;
mod schema_registry;
mod scratch;
mod segment;
mod shared;
mod wait;
mod watchdog;

pub use browser::Browser;
pub use caller::Caller;
pub use certificates::{Authority, Identity, StoreType, openssl};
pub use check::{Comparison, Position, assert_copied, assert_nothing_lost, compare};
pub use cluster::{Cluster, ClusterBuilder, Quota};
pub use connect::{ConnectCluster, Worker, WorkerCommand};
pub use distribution::Version;
pub use gate::{Answer, Gate, Visit};
pub use http::{Reply, Request};
pub use java::{JavaPlugins, compile_java_helpers};
pub use java_lint::{assert_checkstyle_accepts, assert_javac_accepts};
pub use java_plugin::{java_plugin, kafka_libs, maven_plugin};
pub use klamm::{Klamm, KlammCommand};
pub use kubernetes::{Hold, Kubelet, Kubernetes};
pub use member::Member;
pub use mm2::{MirrorMaker, mm2_properties};
pub use port::Port;
pub use postgres::{Postgres, debezium_jdbc, debezium_postgres};
pub use process::Process;
pub use produce::{Producer, ProducerBuilder};
pub use proxy::{Api, Fault, Injected, Proxy};
pub use python::python_with;
pub use read::{Isolation, RecordView};
pub use record::{Codec, Header, Record, now_ms, records};
pub use remote::MirrorClient;
pub use schema_registry::{JavaAvro, SchemaRegistry, apicurio_converter, schema_registry};
pub use scratch::ScratchDir;
pub use segment::StoredBatch;
pub use shared::{source, source_of, target, unique};
pub use wait::{PATIENCE, holds_for, lock, wait_for, wait_until};
pub use watchdog::clean_up;
