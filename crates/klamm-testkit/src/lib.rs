//! Real Kafka clusters, Java peers, a fault proxy and a record checker for tests. Internal to Klamm, with no stable API.
