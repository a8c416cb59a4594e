package dev.klamm.host;

/** The byte before each encoded value is the ordinal of one of these. {@code data.rs} has the same list. */
enum DataTag {
    NULL, FALSE, TRUE, INT8, INT16, INT32, INT64, FLOAT32, FLOAT64, TEXT, BYTES, DECIMAL, DATE, TIME, TIMESTAMP,
    ARRAY, MAP, STRUCT
}
