//! The transforms and predicates that Apache Kafka ships.

mod cast;
mod date_format;
mod drop_headers;
mod extract_field;
mod filter;
mod flatten;
mod header_from;
mod hoist_field;
mod insert_field;
mod insert_header;
mod mask_field;
mod predicates;
mod regex_router;
mod replace_field;
mod set_schema_metadata;
mod support;
mod timestamp_converter;
mod timestamp_router;
mod value_to_key;

use klamm_api::{Predicate, Transform};

use self::cast::Cast;
use self::drop_headers::DropHeaders;
use self::extract_field::ExtractField;
use self::filter::Filter;
use self::flatten::Flatten;
use self::header_from::HeaderFrom;
use self::hoist_field::HoistField;
use self::insert_field::InsertField;
use self::insert_header::InsertHeader;
use self::mask_field::MaskField;
use self::predicates::{HasHeaderKey, RecordIsTombstone, TopicNameMatches};
use self::regex_router::RegexRouter;
use self::replace_field::ReplaceField;
use self::set_schema_metadata::SetSchemaMetadata;
use self::support::{OnKey, OnValue, predicate, transform};
use self::timestamp_converter::TimestampConverter;
use self::timestamp_router::TimestampRouter;
use self::value_to_key::ValueToKey;

/// A plugin's Java class, and how to build it.
pub type Entry<T> = (&'static str, fn() -> Box<T>);

macro_rules! class {
    ($name:literal) => {
        concat!("org.apache.kafka.connect.transforms.", $name)
    };
}

/// Every transform.
#[rustfmt::skip]
pub const TRANSFORMS: &[Entry<dyn Transform>] = &[
    (class!("Cast$Key"), transform::<OnKey<Cast>>),
    (class!("Cast$Value"), transform::<OnValue<Cast>>),
    (class!("DropHeaders"), transform::<DropHeaders>),
    (class!("ExtractField$Key"), transform::<OnKey<ExtractField>>),
    (class!("ExtractField$Value"), transform::<OnValue<ExtractField>>),
    (class!("Filter"), || Box::new(Filter)),
    (class!("Flatten$Key"), transform::<OnKey<Flatten>>),
    (class!("Flatten$Value"), transform::<OnValue<Flatten>>),
    (class!("HeaderFrom$Key"), transform::<OnKey<HeaderFrom>>),
    (class!("HeaderFrom$Value"), transform::<OnValue<HeaderFrom>>),
    (class!("HoistField$Key"), transform::<OnKey<HoistField>>),
    (class!("HoistField$Value"), transform::<OnValue<HoistField>>),
    (class!("InsertField$Key"), transform::<OnKey<InsertField>>),
    (class!("InsertField$Value"), transform::<OnValue<InsertField>>),
    (class!("InsertHeader"), transform::<InsertHeader>),
    (class!("MaskField$Key"), transform::<OnKey<MaskField>>),
    (class!("MaskField$Value"), transform::<OnValue<MaskField>>),
    (class!("RegexRouter"), transform::<RegexRouter>),
    (class!("ReplaceField$Key"), transform::<OnKey<ReplaceField>>),
    (class!("ReplaceField$Value"), transform::<OnValue<ReplaceField>>),
    (class!("SetSchemaMetadata$Key"), transform::<OnKey<SetSchemaMetadata>>),
    (class!("SetSchemaMetadata$Value"), transform::<OnValue<SetSchemaMetadata>>),
    (class!("TimestampConverter$Key"), transform::<OnKey<TimestampConverter>>),
    (class!("TimestampConverter$Value"), transform::<OnValue<TimestampConverter>>),
    (class!("TimestampRouter"), transform::<TimestampRouter>),
    (class!("ValueToKey"), transform::<ValueToKey>),
];

/// Every predicate.
#[rustfmt::skip]
pub const PREDICATES: &[Entry<dyn Predicate>] = &[
    (class!("predicates.HasHeaderKey"), predicate::<HasHeaderKey>),
    (class!("predicates.RecordIsTombstone"), || Box::new(RecordIsTombstone)),
    (class!("predicates.TopicNameMatches"), predicate::<TopicNameMatches>),
];
