//! Laplace noise on a sum.

use std::sync::Arc;

use super::{Central, Leaf, Nature, over, reach, scaled_to_norm};
use crate::error::Result;
use crate::evidence::Assumption;
use crate::mechanism::pairs::laplace::Laplace;
use crate::mechanism::registry::{Fields, Registration};
use crate::params::{Relation, non_negative};

pub const EVENT: Registration<dyn Central> = Registration {
    name: "LaplaceDpEvent",
    build: |fields| {
        Ok(Arc::new(Event { noise_multiplier: fields.number("noise_multiplier", non_negative)? }))
    },
    examples: || vec![Fields::of([("noise_multiplier", 1.5)])],
};

struct Event {
    noise_multiplier: f64,
}

impl Central for Event {
    fn nature(&self) -> Nature {
        Nature::NoiseOnSum
    }

    fn leaf(&self, relation: Relation, group: f64) -> Result<Leaf> {
        let epsilon = over(reach(relation, group), self.noise_multiplier);
        Ok(Leaf::pure(epsilon, || Laplace::continuous(epsilon)))
    }

    fn assumptions(&self, relation: Relation) -> Vec<Assumption> {
        vec![scaled_to_norm("Laplace", 1, relation)]
    }
}
