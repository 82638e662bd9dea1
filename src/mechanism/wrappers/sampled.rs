//! Poisson sampling when a record is added or removed.
//!
//! If `(P, Q)` dominates the mechanism with the record against without it, then
//! `((1 - q) Q + q P, Q)` dominates the sampled one, in each direction: its profile is the inner one's
//! at a larger loss, times a factor. Both rise with the rate.

use std::sync::Arc;

use crate::bound::{Interval, Lower, Tail, Upper, ln_add};
use crate::error::Result;
use crate::evidence::Pair;
use crate::kernel::{
    Ceiling, Cell, Direction, Goal, Mechanism, Method, Profile, Request, Witness, WitnessRequest,
};
use crate::mechanism::amplify::{amplified, before_amplifying, each_before_amplifying};

const METHOD: Method = Method("Poisson sampling of a dominating pair");
/// The largest order whose moment is expanded term by term.
const MOST_TERMS: f64 = 2048.0;

pub struct Sampled {
    /// Its upper end is strictly between 0 and 1.
    pub rate: Interval,
    pub inner: Arc<dyn Mechanism>,
}

impl Sampled {
    /// The outer loss that goes with an inner one.
    fn outer(&self, direction: Direction, loss: Upper) -> Upper {
        match direction {
            Direction::Forward => amplified(loss, self.rate.high),
            Direction::Reverse => {
                (-(-(self.rate.high * loss.one_minus_exp_neg())).ln_1p()).min(loss)
            }
        }
    }

    /// In reverse: the inner losses, and the factor on the inner delta at each. Large losses cannot
    /// occur, and are left out.
    fn inward_in_reverse(&self, losses: &[f64]) -> (Vec<f64>, Vec<Upper>) {
        let mut largest = Lower::ZERO;
        let inward = |&loss: &f64| {
            let used = Lower::new(loss).one_minus_exp_neg() / self.rate.high;
            (used < Lower::ONE).then(|| {
                largest = (-(-used).ln_1p()).max(largest);
                (largest.value(), self.rate.high * Upper::new(loss).exp() * (1.0 - used))
            })
        };
        losses.iter().map_while(inward).unzip()
    }

    /// `ln E_Q (1 - q + q P / Q)^order`, by the binomial theorem.
    fn moment(&self, order: f64) -> Upper {
        let rate = self.rate.high.value();
        let (ln_odds, mut ln_weight) = (rate.ln() - (-rate).ln_1p(), order * (-rate).ln_1p());
        let mut total = ln_weight;
        for taken in (1..=order as u32).map(f64::from) {
            ln_weight += ((order - taken + 1.0) / taken).ln() + ln_odds;
            let inner = if taken > 1.0 {
                self.inner.cumulant(Direction::Forward, taken - 1.0)
            } else {
                Upper::ZERO
            };
            total = ln_add(total, ln_weight + inner.value());
        }
        // Each term rounds the total and a weight's logarithm up to 8 times, and neither exceeds this.
        let size = total.abs() + order * (1.0 + ln_odds.abs());
        Upper::within(total, 4.0 * f64::EPSILON * order * size)
    }
}

impl Mechanism for Sampled {
    fn profile(&self, request: &Request) -> Result<Profile> {
        let rate = self.rate.high;
        let (losses, factors) = match request.direction {
            Direction::Forward => {
                (each_before_amplifying(request.losses, rate), vec![rate; request.losses.len()])
            }
            Direction::Reverse => self.inward_in_reverse(request.losses),
        };
        let mut deltas = vec![Upper::ZERO; request.losses.len()];
        if !losses.is_empty() {
            let tail = request.tail.given(rate.value());
            let inner = self.inner.profile(&Request { losses: &losses, tail, ..*request })?.deltas;
            for ((delta, inner), factor) in deltas.iter_mut().zip(inner).zip(factors) {
                *delta = inner * factor;
            }
        }
        Ok(Profile::by(METHOD, deltas))
    }

    fn ceiling(&self, direction: Direction) -> Ceiling {
        let Ceiling { loss, delta } = self.inner.ceiling(direction);
        match direction {
            Direction::Forward => {
                Ceiling { loss: self.outer(direction, loss), delta: self.rate.high * delta }
            }
            Direction::Reverse if delta > Upper::ZERO => {
                Ceiling::pure(self.outer(direction, Upper::INFINITY))
            }
            Direction::Reverse => Ceiling::pure(self.outer(direction, loss)),
        }
    }

    fn cumulant(&self, direction: Direction, tilt: f64) -> Upper {
        // Moments are jointly convex in the pair, and their logarithm is convex in the order.
        let mixed = amplified(self.inner.cumulant(direction, tilt), self.rate.high);
        let (order, above) = (tilt.floor() + 1.0, tilt.fract());
        match direction {
            Direction::Reverse => mixed.min(self.ceiling(direction).loss * tilt),
            Direction::Forward if order > MOST_TERMS || mixed == Upper::INFINITY => mixed,
            Direction::Forward if above == 0.0 => mixed.min(self.moment(order)),
            Direction::Forward => mixed
                .min(self.moment(order) * (Upper::ONE - above) + self.moment(order + 1.0) * above),
        }
    }

    fn witness(&self, request: &WitnessRequest) -> Result<Option<Witness>> {
        let goal = match request.goal {
            Goal::Alone { delta, epsilon } => Goal::Alone {
                delta: delta / self.rate.high.value(),
                epsilon: before_amplifying(epsilon, self.rate.high).value(),
            },
            other => other,
        };
        let forward = WitnessRequest { goal, direction: Direction::Forward, ..*request };
        let Some(witness) = self.inner.witness(&forward)? else { return Ok(None) };
        let (ln_present, ln_absent) = (self.rate.ln(), (-self.rate).ln_1p());
        let cells = witness.cells.iter().map(|cell| Cell {
            ln_p: (ln_absent + cell.ln_q).ln_add(ln_present + cell.ln_p),
            ln_q: cell.ln_q,
        });
        let pair = Pair::Sampled {
            rate: self.rate.low.value(),
            shown: false,
            pair: Box::new(witness.pair),
        };
        let (cells, largest_loss, pair) = match request.direction {
            Direction::Forward => {
                (cells.collect(), amplified(witness.largest_loss, self.rate.low), pair)
            }
            Direction::Reverse => {
                (cells.map(Cell::swapped).collect(), Lower::ZERO, Pair::Swapped(Box::new(pair)))
            }
        };
        Ok(Some(Witness { cells, largest_loss, pair, user: witness.user }))
    }

    fn smooth(&self) -> bool {
        self.inner.smooth()
    }

    fn reach(&self, direction: Direction, tail: Tail) -> f64 {
        match direction {
            Direction::Forward => {
                let inner = self.inner.reach(direction, tail.given(self.rate.high.value()));
                self.outer(direction, Upper::new(inner)).value()
            }
            Direction::Reverse => self.ceiling(direction).loss.value(),
        }
    }
}
