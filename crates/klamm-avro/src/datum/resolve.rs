//! Avro's schema resolution, worked out once as steps that turn a writer's bytes into a reader's.

use std::collections::HashMap;
use std::rc::Rc;

use klamm_api::{Error, Result};

use super::default_bytes;
use crate::schema::{Avro, Extent, Field, Shape, Type, TypeId, names};

pub struct Resolution {
    pub(super) writer: Rc<Avro>,
    pub(super) reader: Rc<Avro>,
    /// The first is for the two roots.
    pub(super) steps: Vec<Step>,
}

pub(super) type StepId = usize;

pub(super) enum Step {
    /// From the writer's type to the reader's, neither of which holds others.
    Scalar(TypeId, TypeId),
    Array(StepId),
    Map(StepId),
    Record(Box<Rearrangement>),
    /// One step for each of the writer's branches.
    FromUnion(Vec<StepId>),
    /// Into the reader's branch at this place.
    IntoUnion(usize, StepId),
    /// Fails the records that come this way.
    Refuse(Error),
}

pub(super) struct Rearrangement {
    /// The writer's type.
    pub record: TypeId,
    /// For each of the writer's fields, its step. One that the reader lacks has none.
    pub reads: Vec<Option<StepId>>,
    /// For each of the reader's fields, where it comes from.
    pub sources: Vec<Source>,
}

pub(super) enum Source {
    Field(usize),
    Default(Vec<u8>),
}

impl Resolution {
    pub fn new(writer: Rc<Avro>, reader: Rc<Avro>) -> Result<Self> {
        let mut planner = Planner {
            writer: &writer,
            reader: &reader,
            pairs: Vec::new(),
            known: HashMap::new(),
            extent: Extent::default(),
        };
        planner.step(writer.root, reader.root);
        let mut steps = Vec::new();
        while let Some(&(from, to)) = planner.pairs.get(steps.len()) {
            steps.push(planner.plan(from, to).unwrap_or_else(Step::Refuse));
            planner.extent.add(1, 0)?;
        }
        Ok(Self {
            writer,
            reader,
            steps,
        })
    }
}

struct Planner<'a> {
    writer: &'a Avro,
    reader: &'a Avro,
    /// The types that each step is between, planned or not.
    pairs: Vec<(TypeId, TypeId)>,
    known: HashMap<(TypeId, TypeId), StepId>,
    extent: Extent,
}

impl Planner<'_> {
    fn step(&mut self, from: TypeId, to: TypeId) -> StepId {
        *self.known.entry((from, to)).or_insert_with(|| {
            self.pairs.push((from, to));
            self.pairs.len() - 1
        })
    }

    fn plan(&mut self, from: TypeId, to: TypeId) -> Result<Step> {
        let (old, new) = (&self.writer[from], &self.reader[to]);
        let refusal = || Error::new(format!("{} cannot become {}", describe(old), describe(new)));
        Ok(match (&old.shape, &new.shape) {
            (Shape::Union(branches), _) => {
                Step::FromUnion(branches.iter().map(|own| self.step(*own, to)).collect())
            }
            (_, Shape::Union(branches)) => {
                let place = self.choose(old, branches).ok_or_else(refusal)?;
                Step::IntoUnion(place, self.step(from, branches[place]))
            }
            _ if !converts(old, new) => return Err(refusal()),
            (Shape::Array(old), Shape::Array(new)) => Step::Array(self.step(*old, *new)),
            (Shape::Map(old), Shape::Map(new)) => Step::Map(self.step(*old, *new)),
            (Shape::Record(old), Shape::Record(new)) => self.record(from, old, new)?,
            _ => Step::Scalar(from, to),
        })
    }

    /// The branch of the same name or type, or else the first that the type is promoted to. A named type whose
    /// name is not there takes a branch only if there is no doubt.
    fn choose(&self, old: &Type, branches: &[TypeId]) -> Option<usize> {
        let all = branches.iter().map(|id| &self.reader[*id]).enumerate();
        let able: Vec<_> = all.filter(|(_, new)| converts(old, new)).collect();
        let find = |fits: &dyn Fn(&Type) -> bool| able.iter().find(|(_, new)| fits(new));
        let short = |own: &Type| names::split(own.label()).1.to_owned();
        let chosen = find(&|new| new.answers_to(old))
            .or_else(|| find(&|new| short(new) == short(old)))
            .or_else(|| {
                able.first()
                    .filter(|_| old.name.is_none() || able.len() == 1)
            });
        chosen.map(|(place, _)| *place)
    }

    fn record(&mut self, record: TypeId, old: &[Field], new: &[Field]) -> Result<Step> {
        self.extent.add(old.len() + new.len(), 0)?;
        let mut places: HashMap<_, _> = old.iter().map(|field| &field.name).zip(0..).collect();
        // Names go before aliases, and no field is taken twice.
        let named: Vec<_> = new.iter().map(|field| places.remove(&field.name)).collect();
        let mut reads = vec![None; old.len()];
        let mut sources = Vec::with_capacity(new.len());
        for (field, place) in new.iter().zip(named) {
            let aliased = || field.aliases.iter().find_map(|alias| places.remove(alias));
            sources.push(match place.or_else(aliased) {
                Some(place) => {
                    reads[place] = Some(self.step(old[place].of, field.of));
                    Source::Field(place)
                }
                None => Source::Default(self.default(field)?),
            });
        }
        Ok(Step::Record(Box::new(Rearrangement {
            record,
            reads,
            sources,
        })))
    }

    fn default(&mut self, field: &Field) -> Result<Vec<u8>> {
        let encode = |json| default_bytes(self.reader, field.of, json, &mut self.extent);
        field.default.as_ref().and_then(encode).ok_or_else(|| {
            let name = &field.name;
            Error::new(format!("field {name} is missing and has no valid default"))
        })
    }
}

/// Beyond Avro's rules, strings and enums convert, and two meanings of the same bytes do not.
fn converts(old: &Type, new: &Type) -> bool {
    use Shape::{Bytes, Double, Enum, Fixed, Float, Int, Long, String};
    let same_meaning = old.logical().is_none()
        || new.logical().is_none()
        || (old.logical(), old.scale) == (new.logical(), new.scale);
    same_meaning
        && match (&old.shape, &new.shape) {
            (Int, Long | Float | Double) | (Long, Float | Double) | (Float, Double) => true,
            (String, Bytes | Enum(_)) | (Bytes | Enum(_), String) => true,
            (Fixed(old), Fixed(new)) => old == new,
            (old, new) => old.name() == new.name(),
        }
}

fn describe(own: &Type) -> String {
    match (own.scale, own.logical()) {
        (Some(scale), _) => format!("a decimal of scale {scale}"),
        (None, logical) => logical.unwrap_or(own.label()).into(),
    }
}
