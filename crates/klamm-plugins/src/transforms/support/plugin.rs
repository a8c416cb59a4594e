//! Makes a plugin of a type that exists only once it has its settings, and two classes of one that edits a key or value.

use klamm_api::{
    Data, Definition, Error, Predicate, Record, Result, SettingError, Settings, Transform, Verdict,
};

pub trait Setup: Sized + 'static {
    fn definitions() -> Vec<Definition>;
    fn new(settings: &Settings) -> Result<Self, SettingError>;
}

/// A transform that keeps every record.
pub trait Change: Setup {
    fn change(&mut self, record: &mut Record) -> Result<()>;
}

/// A transform with a `$Key` and a `$Value` class.
pub trait Edit: Setup {
    fn edit(&mut self, record: &mut Record, side: Side) -> Result<()>;
}

pub trait Test: Setup {
    fn test(&mut self, record: &Record) -> Result<bool>;
}

#[derive(Clone, Copy)]
pub enum Side {
    Key,
    Value,
}

impl Side {
    pub fn of(self, record: &mut Record) -> &mut Data {
        match self {
            Self::Key => record.key_mut(),
            Self::Value => record.value_mut(),
        }
    }
}

pub struct On<T, const KEY: bool>(T);
pub type OnKey<T> = On<T, true>;
pub type OnValue<T> = On<T, false>;

impl<T: Edit, const KEY: bool> Setup for On<T, KEY> {
    fn definitions() -> Vec<Definition> {
        T::definitions()
    }

    fn new(settings: &Settings) -> Result<Self, SettingError> {
        T::new(settings).map(Self)
    }
}

impl<T: Edit, const KEY: bool> Change for On<T, KEY> {
    fn change(&mut self, record: &mut Record) -> Result<()> {
        self.0
            .edit(record, if KEY { Side::Key } else { Side::Value })
    }
}

pub fn transform<T: Change>() -> Box<dyn Transform> {
    Box::new(Plugin::<T>(None))
}

pub fn predicate<T: Test>() -> Box<dyn Predicate> {
    Box::new(Plugin::<T>(None))
}

struct Plugin<T>(Option<T>);

impl<T: Setup> Plugin<T> {
    fn set_up(&mut self, settings: &Settings) -> Result<()> {
        self.0 = Some(T::new(settings)?);
        Ok(())
    }

    fn ready(&mut self) -> Result<&mut T> {
        self.0
            .as_mut()
            .ok_or_else(|| Error::new("the plugin is not configured"))
    }
}

impl<T: Change> Transform for Plugin<T> {
    fn definitions(&self) -> Vec<Definition> {
        T::definitions()
    }

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        self.set_up(settings)
    }

    fn apply(&mut self, record: &mut Record) -> Result<Verdict> {
        self.ready()?.change(record).map(|()| Verdict::Keep)
    }
}

impl<T: Test> Predicate for Plugin<T> {
    fn definitions(&self) -> Vec<Definition> {
        T::definitions()
    }

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        self.set_up(settings)
    }

    fn test(&mut self, record: &Record) -> Result<bool> {
        self.ready()?.test(record)
    }
}
