//! Changing the types of named fields, with their schemas.

use klamm_api::{Data, Kind, Result, Schema, Value};

use super::{Cache, Names, fields};

pub trait Conversion {
    /// The schema that a field gets in place of `from`.
    fn schema(&self, from: &Schema) -> Result<Schema>;

    /// Converts a value that `from` describes.
    fn value(&self, from: Option<&Schema>, value: &mut Value) -> Result<()>;
}

pub struct Retype<C> {
    rules: Rules<C>,
    plans: Cache<Schema, Plan>,
}

struct Rules<C> {
    names: Names,
    /// One for each name.
    conversions: Vec<C>,
    use_defaults: bool,
}

struct Plan {
    schema: Schema,
    /// The place of each field to convert, the number of its name, and its old schema.
    steps: Vec<(usize, usize, Schema)>,
}

impl<C: Conversion> Retype<C> {
    /// Of two conversions for one field, the later counts.
    pub fn new<'a>(all: impl IntoIterator<Item = (&'a str, C)>, use_defaults: bool) -> Self {
        let (mut names, mut conversions) = (Names::default(), Vec::new());
        for (name, conversion) in all {
            match conversions.get_mut(names.add(name)) {
                Some(earlier) => *earlier = conversion,
                None => conversions.push(conversion),
            }
        }
        Self {
            rules: Rules {
                names,
                conversions,
                use_defaults,
            },
            plans: Cache::default(),
        }
    }

    /// A null stays one, though its schema changes.
    pub fn apply(&mut self, data: &mut Data) -> Result<()> {
        let rules = &self.rules;
        if let Some(map) = fields::schemaless_map(data) {
            return rules.names.update(map, |number, value| {
                rules.conversions[number].value(None, value)
            });
        }
        match (data.schema(), data.value()) {
            (None, Value::Null) => Ok(()),
            (Some(from), Value::Null) if from.kind() == Kind::Struct => {
                let plan = self.plans.get(from, || rules.plan(from))?;
                *data = Data::new(plan.schema.clone(), Value::Null);
                Ok(())
            }
            _ => {
                let from = fields::struct_schema(data)?;
                let plan = self.plans.get(from, || rules.plan(from))?;
                rules.follow(plan, data)
            }
        }
    }
}

impl<C: Conversion> Rules<C> {
    fn plan(&self, from: &Schema) -> Result<Plan> {
        let mut all = Vec::from_iter(from.fields().iter().map(fields::parts));
        let mut steps = Vec::new();
        for (place, number) in self.names.among(from) {
            let (name, schema) = &mut all[place];
            let new = self.conversions[number]
                .schema(schema)
                .map_err(fields::blame(name))?;
            steps.push((place, number, std::mem::replace(schema, new)));
        }
        let schema = fields::derive(from, all)?.with_optional(from.is_optional());
        let mut plan = Plan { schema, steps };
        if let Some(Value::Struct(default)) = from.default_value()
            && default.schema().fields() == from.fields()
        {
            let mut default = Data::from(default.clone());
            self.follow(&plan, &mut default)?;
            plan.schema = plan.schema.with_default(default.into_value());
        }
        Ok(plan)
    }

    fn follow(&self, plan: &Plan, data: &mut Data) -> Result<()> {
        if self.use_defaults {
            fields::fill_defaults(data);
        }
        let values = fields::values(data);
        for (place, number, from) in &plan.steps {
            let converted = self.conversions[*number].value(Some(from), &mut values[*place]);
            converted.map_err(fields::blame(&self.names.list()[*number]))?;
        }
        fields::rebuild(data, &plan.schema, |_| Ok(()))
    }
}
