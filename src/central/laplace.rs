//! Laplace noise, continuous or discrete, on a sum that moves by a known 1-norm.
//!
//! Moving one coordinate the whole way is the worst case: any other move is a chain of smaller
//! ones, and for log-concave noise the one-dimensional pair attains group privacy.

use crate::error::Result;
use crate::numeric::{Strict, down, one_minus_exp_neg, product_up, up};
use crate::pld::{Ceiling, Cell, Direction, Mechanism, Profile, Request, Witness, WitnessRequest};

const MOST_BINS: f64 = 400.0;

pub struct Laplace {
    epsilon: f64,
    /// The inverse scale of discrete noise, or 0 for continuous.
    decay: f64,
}

impl Laplace {
    pub fn continuous(epsilon: f64) -> Self {
        Self { epsilon, decay: 0.0 }
    }

    pub fn discrete(decay: f64, shift: f64) -> Self {
        Self { epsilon: product_up(decay, shift), decay }
    }

    fn delta(&self, loss: f64) -> f64 {
        let gap = (self.epsilon - loss).strict_max(0.0);
        // The test that accepts outputs up to `reach / decay`, as two non-negative terms.
        let test = |reach: f64| {
            let below = one_minus_exp_neg(up(gap, 0.0) - down(reach, 1.0));
            (below + (-self.decay).exp() * one_minus_exp_neg(reach)) / (1.0 + (-self.decay).exp())
        };
        let best = if self.decay > 0.0 {
            (0.5 * gap / self.decay).floor()
        } else {
            return up(one_minus_exp_neg(0.5 * gap), 4.0);
        };
        up(
            [best - 1.0, best, best + 1.0]
                .map(|steps| test(steps.strict_max(0.0) * self.decay))
                .into_iter()
                .fold(0.0, f64::strict_max),
            12.0,
        )
    }
}

impl Mechanism for Laplace {
    fn profile(&self, request: &Request) -> Result<Profile> {
        Ok(Profile {
            deltas: request.losses.iter().map(|&loss| self.delta(loss)).collect(),
            method: "Laplace profile",
        })
    }

    fn ceiling(&self, _: Direction) -> Ceiling {
        Ceiling::pure(self.epsilon)
    }

    fn witness(&self, _: &WitnessRequest) -> Result<Option<Witness>> {
        // Positions are in units of the noise's scale: the two centres are 0 and `epsilon`.
        let (epsilon, decay) = (self.epsilon, self.decay);
        let (ln_side, slop) = (-(-decay).exp().ln_1p(), 8.0 * f64::EPSILON * (1.0 + epsilon));
        let inside = if decay > 0.0 { (epsilon / decay).round() - 1.0 } else { MOST_BINS };
        let (unit, bins) =
            (if decay > 0.0 { decay } else { epsilon / MOST_BINS }, inside.strict_min(MOST_BINS));
        let edge = |bin: u32| (f64::from(bin) * inside / bins).floor();
        let between = (0..bins as u32).map(|bin| {
            let ln_width =
                ln_side - decay + one_minus_exp_neg(unit * (edge(bin + 1) - edge(bin))).ln();
            Cell::from_logs(
                ln_width - unit * edge(bin),
                ln_width - unit * (inside - edge(bin + 1)),
                slop,
            )
        });
        let outside = Cell::from_logs(ln_side, ln_side - epsilon, slop);
        let description = "the record moves one coordinate as far as it may".into();
        Ok(Some(Witness {
            cells: between.chain([outside, outside.swapped()]).collect(),
            largest_loss: down(epsilon, 4.0),
            description,
        }))
    }
}
