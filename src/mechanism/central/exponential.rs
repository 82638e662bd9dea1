//! The exponential mechanism, whose loss lies in some interval of length `epsilon`.
//!
//! For one interval the worst pair has its two outcomes at the ends. The largest of those pairs'
//! profiles is `(1 - e^((l - epsilon) / 2))^2 / (1 - e^-epsilon)`. Over many runs the cumulant is
//! sharper, since one interval must serve for every loss.

use std::sync::Arc;

use super::{Central, Leaf, Nature, scaled_to_scores};
use crate::bound::{Interval, Strict, Upper, one_minus_exp_neg};
use crate::error::Result;
use crate::evidence::Assumption;
use crate::evidence::Source;
use crate::kernel::{
    Ceiling, Direction, Goal, Mechanism, Method, Profile, Request, Witness, WitnessRequest,
};
use crate::mechanism::pairs::finite::{Finite, Origin, Outcome};
use crate::mechanism::registry::{Fields, Registration};
use crate::params::{Relation, non_negative};

pub const EVENT: Registration<dyn Central> = Registration {
    name: "ExponentialMechanismDpEvent",
    build: |fields| Ok(Arc::new(Event { epsilon: fields.number("epsilon", non_negative)? })),
    examples: || vec![Fields::of([("epsilon", 0.8)])],
};

const METHOD: Method = Method("bounded range");
/// The witness's larger loss stays this share below the range, so that its outcome is possible.
const LEAST_GAP: f64 = 1e-9;

struct Event {
    epsilon: f64,
}

impl Central for Event {
    fn nature(&self) -> Nature {
        Nature::BlackBox
    }

    fn leaf(&self, _: Relation, group: f64) -> Result<Leaf> {
        let range = Interval::exact(self.epsilon) * group;
        Ok(Leaf::pure(range, || BoundedRange(range)))
    }

    fn assumptions(&self, _: Relation) -> Vec<Assumption> {
        vec![scaled_to_scores()]
    }
}

struct BoundedRange(Interval);

/// Two outcomes, with losses `top` and `top - range`.
fn two_candidates(top: f64, range: f64) -> Finite {
    let (top, range) = (Interval::exact(top), Interval::exact(range));
    let ln_whole = range.one_minus_exp_neg().ln();
    let common = Outcome { loss: top, ln_p: (range - top).one_minus_exp_neg().ln() - ln_whole };
    let rare = Outcome {
        loss: top - range,
        ln_p: top.one_minus_exp_neg().ln() + (top - range) - ln_whole,
    };
    Finite::new([common, rare], Origin::Listed(Source::TwoCandidates))
}

impl Mechanism for BoundedRange {
    fn profile(&self, request: &Request) -> Result<Profile> {
        let range = Interval::exact(self.0.high.value());
        let whole = range.low.one_minus_exp_neg();
        let delta = |&loss: &f64| {
            let root = ((range.high - loss) / 2.0).one_minus_exp_neg();
            (root * (root / whole)).at_most(1.0)
        };
        Ok(Profile::by(METHOD, request.losses.iter().map(delta)))
    }

    fn ceiling(&self, _: Direction) -> Ceiling {
        Ceiling::pure(self.0.high)
    }

    fn symmetric(&self) -> bool {
        true
    }

    /// The largest moment over the pairs, in closed form. For a tiny range that cancels, and
    /// Hoeffding's lemma is sharper.
    fn cumulant(&self, _: Direction, tilt: f64) -> Upper {
        let (range, next) = (self.0.high.value(), Interval::exact(tilt) + 1.0);
        let hoeffding = next.high * tilt * range * range / 8.0;
        if !(tilt * range).is_normal() || !(next.high.value() * range).is_normal() {
            return hoeffding;
        }
        let shrink =
            |order: Interval| ((order * range).one_minus_exp_neg() / (order * range)).ln() * order;
        let exact =
            Interval::exact(tilt) * range + shrink(next) - shrink(tilt.into()) - shrink(1.0.into());
        hoeffding.min(exact.high)
    }

    /// The scores may be mirrored, so either direction can have the forward pair.
    fn witness(&self, request: &WitnessRequest) -> Result<Option<Witness>> {
        let range = self.0.low.value();
        let top = match request.goal {
            Goal::Alone { epsilon, .. } => range.midpoint(epsilon.strict_min(range)),
            // This maximises `E exp(tilt * loss)` over the pairs.
            Goal::Composed { tilt, .. } if (tilt * range).is_normal() => {
                let ratio =
                    one_minus_exp_neg((tilt + 1.0) * range) / one_minus_exp_neg(tilt * range);
                range + ratio.ln() - (1.0 / tilt).ln_1p()
            }
            Goal::Composed { .. } | Goal::Pure => range,
        };
        let pair = two_candidates(top.clamp(range / 2.0, range * (1.0 - LEAST_GAP)), range);
        let witness =
            pair.witness(&WitnessRequest { direction: Direction::Forward, ..*request })?;
        // The pairs come as close to the whole range as one likes.
        Ok(witness.map(|witness| Witness { largest_loss: self.0.low, ..witness }))
    }

    fn has_sharp_cumulant(&self) -> bool {
        true
    }
}
