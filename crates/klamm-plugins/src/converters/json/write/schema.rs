//! Schemas as JSON.

use klamm_api::{Kind, Result, Schema};

use super::string::string;
use super::{ARRAY, Document, OBJECT};
use crate::converters::json::syntax::type_name;
use crate::text::integer;
use crate::text::limits::{check_length, deeper};

impl Document<'_> {
    /// `field` is the schema's name within a struct.
    pub(super) fn schema(
        &mut self,
        schema: &Schema,
        field: Option<&str>,
        depth: usize,
    ) -> Result<()> {
        let depth = deeper(depth)?;
        self.out.push_str(r#"{"type":"#);
        string(self.out, type_name(schema.kind()));
        if let Some(keys) = schema.keys() {
            self.member("keys").schema(keys, None, depth)?;
        }
        if let Some(items) = schema.items() {
            let is_map = schema.kind() == Kind::Map;
            let name = if is_map { "values" } else { "items" };
            self.member(name).schema(items, None, depth)?;
        }
        if schema.kind() == Kind::Struct {
            let depth = deeper(depth)?;
            self.member("fields")
                .list(ARRAY, schema.fields(), |own, field| {
                    own.schema(field.schema(), Some(field.name()), depth)
                })?;
        }
        self.details(schema, depth)?;
        if let Some(field) = field {
            string(self.member("field").out, field);
        }
        self.out.push('}');
        check_length(self.out.len())
    }

    fn details(&mut self, schema: &Schema, depth: usize) -> Result<()> {
        let optional = if schema.is_optional() {
            "true"
        } else {
            "false"
        };
        self.member("optional").out.push_str(optional);
        if let Some(name) = schema.name() {
            string(self.member("name").out, name);
        }
        if let Some(version) = schema.version() {
            integer(self.member("version").out, version.into());
        }
        if let Some(doc) = schema.doc() {
            string(self.member("doc").out, doc);
        }
        if schema.parameters().len() > 0 {
            deeper(depth)?;
            self.member("parameters")
                .list(OBJECT, schema.parameters(), |own, (name, value)| {
                    string(own.out, name);
                    own.out.push(':');
                    string(own.out, value);
                    Ok(())
                })?;
        }
        if let Some(default) = schema.default_value() {
            let written = self.member("default").value(Some(schema), default, depth);
            written.map_err(|error| error.context("a default"))?;
        }
        Ok(())
    }

    fn member(&mut self, name: &str) -> &mut Self {
        self.out.extend([",\"", name, "\":"]);
        self
    }
}
