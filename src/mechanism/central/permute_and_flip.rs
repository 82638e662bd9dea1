//! Permute-and-flip, which `dp_accounting` defines as Laplace noise of scale `1 / epsilon`.

use std::sync::Arc;

use super::{Central, Leaf, Nature, scaled_to_scores};
use crate::bound::Interval;
use crate::error::Result;
use crate::evidence::Assumption;
use crate::mechanism::pairs::laplace::Laplace;
use crate::mechanism::registry::{Fields, Registration};
use crate::params::{Relation, non_negative};

pub const EVENT: Registration<dyn Central> = Registration {
    name: "PermuteAndFlipDpEvent",
    build: |fields| Ok(Arc::new(Event { epsilon: fields.number("epsilon", non_negative)? })),
    examples: || vec![Fields::of([("epsilon", 0.8)])],
};

struct Event {
    epsilon: f64,
}

impl Central for Event {
    fn nature(&self) -> Nature {
        Nature::BlackBox
    }

    fn leaf(&self, _: Relation, group: f64) -> Result<Leaf> {
        let epsilon = Interval::exact(self.epsilon) * group;
        Ok(Leaf::pure(epsilon, || Laplace::continuous(epsilon)))
    }

    fn assumptions(&self, _: Relation) -> Vec<Assumption> {
        vec![scaled_to_scores()]
    }
}
