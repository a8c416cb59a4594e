//! What the settings ask of the converter.

use std::time::Duration;

use klamm_api::{Part, Result, Settings};

use crate::definitions::{
    AUTO_REGISTER, ENHANCED, ID_STRICT, KEEP_NULLS, LATEST_LIFE, LATEST_STRICT, METADATA,
    NORMALIZE, PLANS, REFUSE_TRAILING, SCHEMAS, SCRUB, USE_ID, USE_LATEST,
};
use crate::mapping::Options;
use crate::subject::Strategy;

pub struct Config {
    pub mapping: Options,
    pub strategy: Strategy,
    pub target: Target,
    pub normalize: bool,
    /// Whether records are read as the latest schema of their subject.
    pub read_latest: bool,
    /// How long a plan lasts that rests on the latest schema.
    pub latest_life: Option<Duration>,
    pub keep_nulls: bool,
    pub refuse_trailing: bool,
    pub most_plans: usize,
    pub most_schemas: usize,
}

/// The schema in which a record is written.
#[derive(Clone, Copy)]
pub enum Target {
    /// Its own, which is registered.
    Register,
    /// Its own, which must be there.
    LookUp,
    Id {
        id: i32,
        strict: bool,
    },
    Latest {
        strict: bool,
    },
}

impl Config {
    pub fn read(part: Part, settings: &Settings) -> Result<Self> {
        let flag = |key, default| settings.boolean(key).map(|own| own.unwrap_or(default));
        let size = |key| settings.integer(key, 1..=i32::MAX as usize);
        let id = settings
            .integer(USE_ID, -1..=i32::MAX)?
            .filter(|id| *id >= 0);
        let (id_strict, strict) = (flag(ID_STRICT, true)?, flag(LATEST_STRICT, true)?);
        let read_latest = flag(USE_LATEST, false)?;
        let seconds = settings.integer(LATEST_LIFE, -1..=i64::MAX)?;
        let seconds = seconds.and_then(|own| own.try_into().ok());
        Ok(Self {
            mapping: Options {
                metadata: flag(METADATA, true)?,
                enhanced: flag(ENHANCED, false)?,
                scrub: flag(SCRUB, false)?,
            },
            strategy: Strategy::read(part, settings)?,
            target: match (flag(AUTO_REGISTER, true)?, id) {
                (true, _) => Target::Register,
                (false, Some(id)) => Target::Id {
                    id,
                    strict: id_strict,
                },
                (false, None) if read_latest => Target::Latest { strict },
                (false, None) => Target::LookUp,
            },
            normalize: flag(NORMALIZE, false)?,
            read_latest,
            latest_life: seconds.filter(|_| read_latest).map(Duration::from_secs),
            keep_nulls: flag(KEEP_NULLS, false)?,
            refuse_trailing: flag(REFUSE_TRAILING, false)?,
            most_plans: size(PLANS)?.unwrap_or(1000),
            most_schemas: size(SCHEMAS)?.unwrap_or(1000),
        })
    }
}
