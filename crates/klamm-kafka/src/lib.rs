//! A Kafka client that works on raw record batches. Internal to Klamm, with no stable API.
