//! Any mechanism whose Renyi divergence of each order is at most `xi + rho * order`.

use std::sync::Arc;

use super::{Central, Leaf, Nature, stated_guarantee};
use crate::bound::Upper;
use crate::error::Result;
use crate::evidence::Assumption;
use crate::mechanism::registry::{Fields, Registration};
use crate::params::{Relation, non_negative};

pub const EVENT: Registration<dyn Central> = Registration {
    name: "ZCDpEvent",
    build: |fields| {
        let rho = fields.number("rho", non_negative)?;
        Ok(Arc::new(Event { rho, xi: fields.number("xi", non_negative)? }))
    },
    examples: || vec![Fields::of([("rho", 0.2), ("xi", 0.1)])],
};

struct Event {
    rho: f64,
    xi: f64,
}

impl Central for Event {
    fn nature(&self) -> Nature {
        Nature::BlackBox
    }

    fn leaf(&self, _: Relation, group: f64) -> Result<Leaf> {
        // Group privacy of Bun and Steinke (2016). The harmonic number is at most 1 + ln(group).
        let harmonic = Upper::new(group).ln() + 1.0;
        Ok(Leaf::Zcdp { rho: Upper::new(self.rho) * group * group, xi: harmonic * group * self.xi })
    }

    fn assumptions(&self, _: Relation) -> Vec<Assumption> {
        vec![stated_guarantee()]
    }
}
