//! The exponential mechanism, whose loss lies in some interval of length `epsilon`.
//!
//! For one interval the worst pair has its two outcomes at the ends. The largest of those pairs'
//! profiles is `(1 - e^((l - epsilon) / 2))^2 / (1 - e^-epsilon)`. Over many runs the cumulant is
//! sharper, since one interval must serve for every loss.

use super::finite::Finite;
use crate::error::Result;
use crate::numeric::{Strict, down, one_minus_exp_neg, up};
use crate::pld::{Ceiling, Direction, Goal, Mechanism, Profile, Request, Witness, WitnessRequest};

pub struct BoundedRange(pub f64);

impl Mechanism for BoundedRange {
    fn profile(&self, request: &Request) -> Result<Profile> {
        let delta = |&loss: &f64| {
            let root = one_minus_exp_neg(0.5 * (self.0 - loss).strict_max(0.0));
            up(root * (root / one_minus_exp_neg(self.0)), 12.0).strict_min(1.0)
        };
        Ok(Profile { deltas: request.losses.iter().map(delta).collect(), method: "bounded range" })
    }

    fn ceiling(&self, _: Direction) -> Ceiling {
        Ceiling::pure(self.0)
    }

    fn witness(&self, request: &WitnessRequest) -> Result<Option<Witness>> {
        let top = match request.goal {
            Goal::Alone { epsilon, .. } => 0.5 * (self.0 + epsilon.strict_min(self.0)),
            Goal::Pure => self.0,
            // This maximises `E exp(tilt * loss)` over the pairs.
            Goal::Composed { tilt } => {
                self.0
                    + (one_minus_exp_neg((tilt + 1.0) * self.0) / one_minus_exp_neg(tilt * self.0))
                        .ln()
                    - (1.0 / tilt).ln_1p()
            }
        };
        let pair = Finite::two_point(
            top.strict_max(0.5 * self.0).strict_min(self.0 * (1.0 - 1e-9)),
            self.0,
        );
        let witness =
            pair.witness(&WitnessRequest { direction: Direction::Forward, ..*request })?;
        Ok(witness.map(|witness| Witness { largest_loss: down(self.0, 4.0), ..witness }))
    }

    fn cumulant(&self, _: Direction, tilt: f64) -> f64 {
        // The largest moment over the pairs, in closed form. For a tiny range that cancels, and
        // Hoeffding's lemma is sharper.
        let hoeffding = up(tilt * (tilt + 1.0) * self.0 * self.0 / 8.0, 6.0);
        if !(tilt * self.0).is_normal() || !((tilt + 1.0) * self.0).is_normal() {
            return hoeffding;
        }
        let shrink =
            |order: f64| order * (one_minus_exp_neg(order * self.0) / (order * self.0)).ln();
        let terms = [tilt * self.0, shrink(tilt + 1.0), -shrink(tilt), -shrink(1.0)];
        let size: f64 = terms.iter().map(|term| term.abs()).sum();
        let exact = terms.iter().sum::<f64>() + 8.0 * f64::EPSILON * (size + tilt + 1.0);
        hoeffding.strict_min(exact)
    }

    fn has_sharp_cumulant(&self) -> bool {
        true
    }
}
