//! A Java `Converter`, or `HeaderConverter`.

use std::sync::Arc;

use klamm_api::host::{Batching, Scope};
use klamm_api::{Bytes, Converter, Data, Part, Result, Settings, Text};

use super::Stage;
use crate::Hosts;
use crate::data::Encoder;

type Header = (Text, Option<Bytes>);

pub(crate) struct JavaConverter(Stage);

impl JavaConverter {
    pub fn new(hosts: &Arc<Hosts>, class: &str, scope: &Scope) -> Self {
        Self(Stage::new(hosts, class, scope))
    }
}

impl Converter for JavaConverter {
    fn configure(&mut self, part: Part, settings: &Settings) -> Result<()> {
        let service = match part {
            Part::Header => "header-converter",
            _ => "converter",
        };
        self.0.configure(service, part == Part::Key, settings)
    }

    fn batching(&mut self) -> Option<&mut dyn Batching> {
        Some(&mut self.0)
    }

    fn serialize(&mut self, topic: &str, data: &Data) -> Result<Option<Bytes>> {
        self.serialize_with_headers(topic, data, &mut Vec::new())
    }

    fn deserialize(&mut self, topic: &str, bytes: Option<&Bytes>) -> Result<Data> {
        self.deserialize_with_headers(topic, bytes, &[])
    }

    fn serialize_with_headers(
        &mut self,
        topic: &str,
        data: &Data,
        headers: &mut Vec<Header>,
    ) -> Result<Option<Bytes>> {
        let write = |out: &mut Encoder<'_>| {
            begin(out, topic, headers);
            out.data(data)
        };
        let (bytes, changed) = self.0.call("serialize", write, |reply| {
            let bytes = reply.bytes()?;
            Ok((bytes, reply.list(|own| Ok((own.text()?, own.bytes()?)))?))
        })?;
        *headers = changed;
        Ok(bytes)
    }

    fn deserialize_with_headers(
        &mut self,
        topic: &str,
        bytes: Option<&Bytes>,
        headers: &[Header],
    ) -> Result<Data> {
        let write = |out: &mut Encoder<'_>| {
            begin(out, topic, headers);
            out.bytes(bytes.map(|own| &own[..]));
            Ok(())
        };
        self.0.call("deserialize", write, |reply| reply.data())
    }

    fn serialize_header(&mut self, topic: &str, name: &str, data: &Data) -> Result<Option<Bytes>> {
        let write = |out: &mut Encoder<'_>| {
            out.text(topic);
            out.text(name);
            out.data(data)
        };
        self.0.call("serialize", write, |reply| reply.bytes())
    }

    fn deserialize_header(
        &mut self,
        topic: &str,
        name: &str,
        bytes: Option<&Bytes>,
    ) -> Result<Data> {
        let write = |out: &mut Encoder<'_>| {
            out.text(topic);
            out.text(name);
            out.bytes(bytes.map(|own| &own[..]));
            Ok(())
        };
        self.0.call("deserialize", write, |reply| reply.data())
    }
}

fn begin(out: &mut Encoder<'_>, topic: &str, headers: &[Header]) {
    out.text(topic);
    out.count(headers.len());
    for (name, value) in headers {
        out.text(name);
        out.bytes(value.as_deref());
    }
}
