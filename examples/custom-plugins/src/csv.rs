//! A sink that appends each struct to a CSV file.

use std::fs::File;
use std::io::Write;

use klamm_api::{Importance::High, *};

#[derive(Default)]
pub struct Csv;

impl Connector for Csv {
    fn definitions(&self) -> Vec<Definition> {
        let about = "The file to append to.";
        vec![Definition::new("file", SettingType::String, High, about)]
    }
}

#[derive(Default)]
pub struct CsvTask(Option<File>);

#[async_trait(?Send)]
impl SinkTask for CsvTask {
    async fn start(&mut self, settings: &Settings, _: SinkContext) -> Result<()> {
        let path = settings.required("file")?;
        self.0 = Some(File::options().create(true).append(true).open(path)?);
        Ok(())
    }

    async fn put(&mut self, records: &[SinkRecord]) -> Result<()> {
        let rows = records.iter().map(|record| row(record.value().value()));
        let rows = rows.collect::<Result<String>>()?;
        Ok(self
            .0
            .as_ref()
            .expect("started")
            .write_all(rows.as_bytes())?)
    }

    // Offsets are committed only after this.
    async fn flush(&mut self) -> Result<()> {
        Ok(self.0.as_ref().expect("started").sync_data()?)
    }
}

fn row(value: &Value) -> Result<String> {
    let Value::Struct(fields) = value else {
        return Err(Error::new("the value is not a struct"));
    };
    let cells = fields
        .values()
        .iter()
        .map(|cell| match (cell, cell.as_i64()) {
            (_, Some(number)) => Ok(number.to_string()),
            (Value::Text(text), _) => Ok(format!("\"{}\"", text.replace('"', "\"\""))),
            (Value::Null, _) => Ok(String::new()),
            _ => Err(Error::new(format!("cannot write {}", cell.type_name()))),
        });
    Ok(cells.collect::<Result<Vec<_>>>()?.join(",") + "\n")
}
