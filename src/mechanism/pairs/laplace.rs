//! Laplace noise, continuous or discrete, on a sum that moves by a known 1-norm.
//!
//! Moving one coordinate the whole way is the worst case: any other move is a chain of smaller
//! ones, and for log-concave noise the one-dimensional pair attains group privacy.

use crate::bound::{Interval, Lower, Strict, Upper};
use crate::error::Result;
use crate::evidence::{Noise, Pair};
use crate::kernel::{
    Ceiling, Cell, Direction, Mechanism, Method, Profile, Request, Witness, WitnessRequest,
};

const METHOD: Method = Method("Laplace profile");
/// A witness splits the outputs between the two centres into this many cells.
const MOST_BINS: f64 = 400.0;

pub struct Laplace {
    epsilon: Interval,
    /// The inverse scale of discrete noise, and the whole number that the sum moves by.
    discrete: Option<(f64, Interval)>,
}

impl Laplace {
    pub fn continuous(epsilon: Interval) -> Self {
        Self { epsilon, discrete: None }
    }

    pub fn discrete(decay: f64, shift: Interval) -> Self {
        Self { epsilon: shift * decay, discrete: Some((decay, shift)) }
    }

    fn delta(&self, loss: f64) -> Upper {
        let gap = (self.epsilon.high - loss).at_least(0.0);
        let Some((decay, _)) = self.discrete else { return (gap / 2.0).one_minus_exp_neg() };
        let ratio = Interval::exact(-decay).exp();
        // The test that accepts outputs up to `steps`, as two terms.
        let test = |steps: f64| {
            let reach = Interval::exact(steps.strict_max(0.0)) * decay;
            let below = (gap - reach.low).one_minus_exp_neg();
            (below + ratio.high * reach.high.one_minus_exp_neg()) / (ratio.low + 1.0)
        };
        // Rounding can leave the best threshold one place off.
        let best = (0.5 * gap.value() / decay).floor();
        [best - 1.0, best, best + 1.0].map(test).into_iter().fold(Upper::ZERO, Upper::max)
    }
}

impl Mechanism for Laplace {
    fn profile(&self, request: &Request) -> Result<Profile> {
        Ok(Profile::by(METHOD, request.losses.iter().map(|&loss| self.delta(loss))))
    }

    fn ceiling(&self, _: Direction) -> Ceiling {
        Ceiling::pure(self.epsilon.high)
    }

    fn symmetric(&self) -> bool {
        true
    }

    fn witness(&self, _: &WitnessRequest) -> Result<Option<Witness>> {
        // In units of the noise's scale, `inside` steps of `unit` lie strictly between the centres.
        let (decay, unit, inside) = match self.discrete {
            Some((decay, shift)) => (decay, decay, shift.low.value() - 1.0),
            None => (0.0, (self.epsilon.low / MOST_BINS).value(), MOST_BINS),
        };
        let steps = |count: f64| Interval::exact(count) * unit;
        let ln_side = -Interval::exact(-decay).exp().ln_1p();
        let bins = inside.strict_min(MOST_BINS);
        let edge = |bin: u32| (f64::from(bin) * inside / bins).floor().strict_min(inside);
        let between = (0..bins as u32).map(|bin| {
            let ln_width =
                ln_side - decay + steps(edge(bin + 1) - edge(bin)).one_minus_exp_neg().ln();
            Cell {
                ln_p: ln_width - steps(edge(bin)),
                ln_q: ln_width - steps(inside - edge(bin + 1)),
            }
        });
        let outside = Cell { ln_p: ln_side, ln_q: ln_side - (steps(inside) + decay) };
        let cells = between.chain([outside, outside.swapped()]).collect();
        let largest_loss = self.epsilon.low.max(Lower::ZERO);
        let (noise, scale, shift) = match self.discrete {
            Some((decay, shift)) => (Noise::DiscreteLaplace, 1.0 / decay, shift.low),
            None => (Noise::Laplace, 1.0, self.epsilon.low),
        };
        let pair = Pair::NoisySum {
            noise,
            scale,
            first: vec![[1.0, shift.value()]],
            second: vec![[1.0, 0.0]],
        };
        Ok(Some(Witness::new(cells, largest_loss, pair)))
    }
}
