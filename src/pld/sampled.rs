//! Poisson sampling when a record is added or removed.
//!
//! If `(P, Q)` dominates the mechanism with the record against without it, then
//! `((1 - q) Q + q P, Q)` dominates the sampled one, in each direction: its profile is the inner one's
//! at a larger loss, times a factor. That loss is rounded down.

use std::sync::Arc;

use super::{Ceiling, Cell, Direction, Goal, Mechanism, Profile, Request, Witness, WitnessRequest};
use crate::error::Result;
use crate::numeric::{
    Strict, amplified_loss, defined, down, inner_loss, ln_add, one_minus_exp_neg, product_up, up,
};

/// The largest order whose moment is expanded term by term.
const MOST_TERMS: f64 = 2048.0;

pub struct Sampled {
    /// Strictly between 0 and 1.
    pub rate: f64,
    pub inner: Arc<dyn Mechanism>,
}

/// The pair `((1 - share) Q + share P, Q)`, in the request's direction.
fn diluted_witness(
    inner: &dyn Mechanism,
    share: f64,
    request: &WitnessRequest,
) -> Result<Option<Witness>> {
    let goal = match request.goal {
        Goal::Alone { delta, epsilon } => {
            Goal::Alone { delta: delta / share, epsilon: inner_loss(epsilon, share) }
        }
        other => other,
    };
    let Some(witness) =
        inner.witness(&WitnessRequest { goal, direction: Direction::Forward, ..*request })?
    else {
        return Ok(None);
    };
    let dilute = |cell: &Cell| {
        let diluted = Cell::from_logs(
            ln_add((-share).ln_1p() + cell.ln_q, share.ln() + cell.ln_p),
            cell.ln_q,
            cell.slop,
        );
        if request.direction == Direction::Forward { diluted } else { diluted.swapped() }
    };
    let forward = request.direction == Direction::Forward;
    let largest_loss =
        if forward { down(amplified_loss(witness.largest_loss, share), 16.0) } else { 0.0 };
    Ok(Some(Witness { cells: witness.cells.iter().map(dilute).collect(), largest_loss, ..witness }))
}

impl Sampled {
    /// The outer loss that goes with an inner one, rounded up.
    fn outer(&self, direction: Direction, loss: f64) -> f64 {
        let outer = match direction {
            Direction::Forward => amplified_loss(loss, self.rate),
            Direction::Reverse => {
                -(-up(self.rate * one_minus_exp_neg(loss), 3.0).strict_min(self.rate)).ln_1p()
            }
        };
        up(outer, 12.0).strict_max(f64::MIN_POSITIVE).strict_min(loss)
    }

    /// `ln E_Q (1 - q + q P / Q)^order`, by the binomial theorem.
    fn moment(&self, order: f64) -> f64 {
        let (ln_odds, mut ln_weight) =
            (self.rate.ln() - (-self.rate).ln_1p(), order * (-self.rate).ln_1p());
        let mut total = ln_weight;
        for taken in (1..=order as u32).map(f64::from) {
            ln_weight += ((order - taken + 1.0) / taken).ln() + ln_odds;
            let inner = if taken > 1.0 {
                self.inner.cumulant(Direction::Forward, taken - 1.0)
            } else {
                0.0
            };
            total = ln_add(total, ln_weight + inner);
        }
        total + 4.0 * f64::EPSILON * order * (total.abs() + order * (1.0 + ln_odds.abs()))
    }
}

impl Mechanism for Sampled {
    fn profile(&self, request: &Request) -> Result<Profile> {
        // The inner loss and the factor on the inner delta. In reverse, large losses cannot occur.
        let inward = |&loss: &f64| match request.direction {
            Direction::Forward => Some((inner_loss(loss, self.rate), self.rate)),
            Direction::Reverse => {
                let used = down(one_minus_exp_neg(loss) / self.rate, 3.0);
                (used < 1.0)
                    .then(|| (down(-(-used).ln_1p(), 2.0), self.rate * loss.exp() * (1.0 - used)))
            }
        };
        let (losses, factors): (Vec<f64>, Vec<f64>) =
            request.losses.iter().map_while(inward).unzip();
        let mut deltas = vec![0.0; request.losses.len()];
        if !losses.is_empty() {
            let inner = self.inner.profile(&Request {
                losses: &losses,
                tail: (request.tail / self.rate).strict_min(1e-3),
                ..*request
            })?;
            for ((delta, inner), factor) in deltas.iter_mut().zip(inner.deltas).zip(factors) {
                *delta = if factor == self.rate {
                    product_up(inner, factor)
                } else {
                    up(inner * factor, 6.0)
                };
            }
        }
        Ok(Profile { deltas, method: "Poisson sampling of a dominating pair" })
    }

    fn ceiling(&self, direction: Direction) -> Ceiling {
        let Ceiling { loss, delta } = self.inner.ceiling(direction);
        match direction {
            Direction::Forward => {
                Ceiling { loss: self.outer(direction, loss), delta: product_up(self.rate, delta) }
            }
            Direction::Reverse => Ceiling::pure(
                self.outer(direction, if defined(delta) > 0.0 { f64::INFINITY } else { loss }),
            ),
        }
    }

    fn symmetric(&self) -> bool {
        false
    }

    fn smooth(&self) -> bool {
        self.inner.smooth()
    }

    fn reach(&self, direction: Direction, tail: f64) -> f64 {
        match direction {
            Direction::Forward => self
                .outer(direction, self.inner.reach(direction, (tail / self.rate).strict_min(1e-3))),
            Direction::Reverse => self.ceiling(direction).loss,
        }
    }

    fn witness(&self, request: &WitnessRequest) -> Result<Option<Witness>> {
        diluted_witness(&*self.inner, self.rate, request)
    }

    fn cumulant(&self, direction: Direction, tilt: f64) -> f64 {
        // Moments are jointly convex in the pair, and their logarithm is convex in the order.
        let mixed = self.outer(Direction::Forward, self.inner.cumulant(direction, tilt));
        let (order, above) = (tilt.floor() + 1.0, tilt.fract());
        match direction {
            Direction::Reverse => mixed.strict_min(up(tilt * self.ceiling(direction).loss, 1.0)),
            Direction::Forward if order > MOST_TERMS || mixed.is_infinite() => mixed,
            Direction::Forward if above == 0.0 => mixed.strict_min(self.moment(order)),
            Direction::Forward => mixed.strict_min(up(
                (1.0 - above) * self.moment(order) + above * self.moment(order + 1.0),
                4.0,
            )),
        }
    }
}
