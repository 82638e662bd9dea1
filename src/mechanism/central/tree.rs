//! Gaussian noise on the nodes of trees. A record is in one leaf, and so in one node of each level.

use std::sync::Arc;

use super::{Central, LONGEST_LIST, Leaf, Nature, over, scaled_to_norm};
use crate::bound::Interval;
use crate::error::{Error, Result};
use crate::evidence::{Assumption, Topic};
use crate::mechanism::registry::{Fields, Registration};
use crate::params::{self, MAX_RECORDS, Relation, non_negative};

pub const EVENT: Registration<dyn Central> = Registration {
    name: "SingleEpochTreeAggregationDpEvent",
    build: |fields| {
        let count = |name: &str, steps| params::whole(name, steps, 0, MAX_RECORDS);
        let most_steps =
            fields.list("step_counts", LONGEST_LIST, count)?.into_iter().max().unwrap_or(0);
        let noise_multiplier = fields.number("noise_multiplier", non_negative)?;
        Ok(Arc::new(Event { noise_multiplier, levels: u64::BITS - most_steps.leading_zeros() }))
    },
    examples: || vec![Fields::of([("noise_multiplier", 3.0), ("step_counts", 5.0)])],
};

struct Event {
    noise_multiplier: f64,
    /// Of the deepest tree.
    levels: u32,
}

impl Central for Event {
    fn nature(&self) -> Nature {
        Nature::Positional
    }

    fn leaf(&self, relation: Relation, group: f64) -> Result<Leaf> {
        if relation != Relation::ReplaceSpecial {
            return Err(Error::unsupported(
                "tree aggregation is defined for replace-special only, where the other records keep their places",
            ));
        }
        let shift = over(Interval::exact(group), self.noise_multiplier);
        Ok(Leaf::Gaussian(shift * shift * f64::from(self.levels)))
    }

    fn assumptions(&self, relation: Relation) -> Vec<Assumption> {
        let restarts = "a record is in at most one leaf, and the tree restarts on each repeat";
        vec![scaled_to_norm("Gaussian", 2, relation), Topic::DisjointParts.that(restarts)]
    }
}
