//! The mirror connectors, and flows from mm2.properties. Internal to Klamm, with no stable API.
