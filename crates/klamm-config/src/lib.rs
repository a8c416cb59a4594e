//! Java's configuration syntax: properties files, regular expressions and placeholders. Internal to Klamm, with no stable API.
