//! Two-sided geometric noise on a sum of whole numbers.

use std::sync::Arc;

use super::{Central, Leaf, Nature, bounds_moved, reach, times};
use crate::error::Result;
use crate::evidence::{Assumption, Topic};
use crate::mechanism::pairs::laplace::Laplace;
use crate::mechanism::registry::{Fields, Registration};
use crate::params::{MAX_RECORDS, Relation, non_negative};

pub const EVENT: Registration<dyn Central> = Registration {
    name: "DiscreteLaplaceDpEvent",
    build: |fields| {
        let decay = fields.number("noise_parameter", non_negative)?;
        Ok(Arc::new(Event { decay, sensitivity: fields.whole("sensitivity", 0, MAX_RECORDS)? }))
    },
    examples: || vec![Fields::of([("noise_parameter", 0.3), ("sensitivity", 3.0)])],
};

struct Event {
    /// The inverse scale.
    decay: f64,
    sensitivity: u64,
}

impl Central for Event {
    fn nature(&self) -> Nature {
        Nature::NoiseOnSum
    }

    fn leaf(&self, relation: Relation, group: f64) -> Result<Leaf> {
        let shift = reach(relation, group) * self.sensitivity as f64;
        Ok(Leaf::pure(shift * self.decay, || Laplace::discrete(self.decay, shift)))
    }

    fn assumptions(&self, relation: Relation) -> Vec<Assumption> {
        let (sensitivity, times) = (self.sensitivity, times(relation));
        let words = format!(
            "one record's 1-norm is at most {sensitivity}, and the sensitivity used for the discrete Laplace noise is {times}that"
        );
        let bound = Topic::Sensitivity
            .that(words)
            .with("norm", 1.0)
            .with("sensitivity", sensitivity as f64);
        vec![bound.with("factor", bounds_moved(relation))]
    }
}
