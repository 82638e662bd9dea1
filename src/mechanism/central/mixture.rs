//! Gaussian noise on a sum that the record shifts by a secret, random amount.

use std::sync::Arc;

use super::{Central, LONGEST_LIST, Leaf, Nature, over};
use crate::bound::{Interval, Lower, Upper};
use crate::error::{Error, Result};
use crate::evidence::{Assumption, Topic};
use crate::mechanism::pairs::finite::non_private;
use crate::mechanism::pairs::gaussian::LARGEST_SHIFT;
use crate::mechanism::pairs::gaussian_mixture::GaussianMixture;
use crate::mechanism::pairs::unbounded::unbounded;
use crate::mechanism::registry::{Fields, Registration};
use crate::mechanism::wrappers::Sampled;
use crate::params::{self, Relation, non_negative, probability};

pub const EVENT: Registration<dyn Central> = Registration {
    name: "MixtureOfGaussiansDpEvent",
    build,
    examples: || {
        let fields =
            Fields::of([("standard_deviation", 1.5)]).with("sensitivities", &[0.0, 1.0, 2.0][..]);
        vec![fields.with("sampling_probs", &[0.5, 0.3, 0.2][..])]
    },
};

/// The chances stand for their own proportions, and add up to 1 within this.
const TOLERANCE: f64 = 1e-9;

struct Event {
    /// Each positive chance, and its shift over the noise.
    components: Vec<(f64, Interval)>,
}

impl Central for Event {
    fn nature(&self) -> Nature {
        Nature::NoiseOnSum
    }

    fn leaf(&self, relation: Relation, _: f64) -> Result<Leaf> {
        if relation == Relation::ReplaceOne {
            return Err(Error::unsupported(
                "a mixture of Gaussians describes a record against its absence, not against another record",
            ));
        }
        let largest = self.components.iter().map(|part| part.1.high).fold(Upper::ZERO, Upper::max);
        Ok(match largest.value() {
            0.0 => Leaf::Nothing,
            ..LARGEST_SHIFT => {
                Leaf::OneRecord(Arc::new(GaussianMixture::against_noise(self.components.clone())))
            }
            _ => self.with_every_shift_seen(),
        })
    }

    fn assumptions(&self, _: Relation) -> Vec<Assumption> {
        vec![
            Topic::Sensitivity.that(
                "the sensitivity used for one record is a secret draw from the mixture's list",
            ),
        ]
    }
}

fn build(fields: &Fields) -> Result<Arc<dyn Central>> {
    let deviation = fields.number("standard_deviation", non_negative)?;
    let shifts = fields.list("sensitivities", LONGEST_LIST, non_negative)?;
    let chances = fields.list("sampling_probs", LONGEST_LIST, probability)?;
    params::same_length(("sampling_probs", chances.len()), ("sensitivities", shifts.len()))?;
    params::within(
        "the sum of sampling_probs",
        chances.iter().sum(),
        1.0 - TOLERANCE,
        1.0 + TOLERANCE,
    )?;
    let shifts = shifts.into_iter().map(|shift| over(shift.into(), deviation));
    let components = chances.into_iter().zip(shifts).filter(|&(chance, _)| chance > 0.0).collect();
    Ok(Arc::new(Event { components }))
}

impl Event {
    /// For a mixture in which some shift is too large to compute with.
    fn with_every_shift_seen(&self) -> Leaf {
        let shifted = || self.components.iter().filter(|part| part.1.high > Upper::ZERO);
        let total: Interval = self.components.iter().map(|part| Interval::exact(part.0)).sum();
        let rate = shifted().map(|part| Interval::exact(part.0)).sum::<Interval>() / total;
        let is_exact = shifted().all(|part| part.1.low == Lower::INFINITY);
        let inner = if is_exact { non_private() } else { unbounded() };
        Leaf::OneRecord(if rate.high < Upper::ONE {
            Arc::new(Sampled { rate, inner })
        } else {
            inner
        })
    }
}
