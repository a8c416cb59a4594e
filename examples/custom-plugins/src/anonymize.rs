//! A transform that keeps only the network of an IP address.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use klamm_api::{Importance::High, *};

#[derive(Default)]
pub struct Anonymize {
    field: String,
}

impl Transform for Anonymize {
    fn definitions(&self) -> Vec<Definition> {
        let about = "The field that holds an IP address.";
        vec![Definition::new("field", SettingType::String, High, about)]
    }

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        self.field = settings.required("field")?.into();
        Ok(())
    }

    fn apply(&mut self, record: &mut Record) -> Result<Verdict> {
        let Value::Struct(fields) = record.value_mut().value_mut() else {
            return Err(Error::new("the value is not a struct"));
        };
        let network = match fields
            .get(&self.field)
            .and_then(|ip| ip.as_str()?.parse().ok())
        {
            Some(IpAddr::V4(ip)) => Ipv4Addr::from(ip.to_bits() >> 8 << 8).to_string(),
            Some(IpAddr::V6(ip)) => Ipv6Addr::from(ip.to_bits() >> 80 << 80).to_string(),
            None => "unknown".into(),
        };
        fields.set(&self.field, network).map(|()| Verdict::Keep)
    }
}
