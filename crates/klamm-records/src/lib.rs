//! Kafka record batches: views, header patching, codecs and building. Internal to Klamm, with no stable API.
