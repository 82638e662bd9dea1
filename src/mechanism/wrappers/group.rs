//! Group privacy for any mechanism: `size` records change at once.
//!
//! Chaining `P(S) <= e^l Q(S) + delta(l)` along `size` neighbouring datasets gives
//! `delta_size(size * l) <= delta(l) (e^(size * l) - 1) / (e^l - 1)`.

use std::sync::Arc;

use crate::bound::{Lower, Strict, Tail, Upper};
use crate::error::Result;
use crate::kernel::{Ceiling, Direction, Mechanism, Method, Profile, Request};

const METHOD: Method = Method("group privacy");
/// The reach and the tail that it needs depend on each other, and settle in this many rounds.
const REACH_ROUNDS: u32 = 6;

pub struct Group {
    /// At least 2.
    pub size: f64,
    pub inner: Arc<dyn Mechanism>,
}

impl Group {
    /// The group's delta, from one record's delta at `loss`.
    fn grown(&self, delta: Upper, loss: f64) -> Upper {
        let terms = (Upper::new(loss) * self.size).one_minus_exp_neg()
            / Lower::new(loss).one_minus_exp_neg();
        // The factor is a geometric series. This is its largest term, times their total over that.
        let terms = if loss > 0.0 { terms.at_most(self.size) } else { Upper::new(self.size) };
        (delta * (Upper::new(loss) * (self.size - 1.0)).exp() * terms).at_most(1.0)
    }
}

impl Mechanism for Group {
    fn profile(&self, request: &Request) -> Result<Profile> {
        let ceiling = self.ceiling(request.direction);
        let losses: Vec<f64> =
            request.losses.iter().map(|&loss| (Lower::new(loss) / self.size).value()).collect();
        let tail = request.tail.part(self.size).discounted(request.losses[losses.len() - 1]);
        let inner =
            self.inner.either_direction(&Request { losses: &losses, tail, ..*request })?.deltas;
        // No mechanism with this ceiling leaks more than randomized response does.
        let truthful = 1.0 / ((-ceiling.loss).exp() + 1.0);
        let delta = |at: usize| {
            let response = (ceiling.loss - request.losses[at]).one_minus_exp_neg() * truthful;
            self.grown(inner[at], losses[at]).min(ceiling.delta + response)
        };
        Ok(Profile::by(METHOD, (0..losses.len()).map(delta)))
    }

    fn ceiling(&self, _: Direction) -> Ceiling {
        let one =
            self.inner.ceiling(Direction::Forward).max(self.inner.ceiling(Direction::Reverse));
        Ceiling { loss: one.loss * self.size, delta: self.grown(one.delta, one.loss.value()) }
    }

    fn symmetric(&self) -> bool {
        true
    }

    fn reach(&self, direction: Direction, tail: Tail) -> f64 {
        let further = |reach: f64, _| {
            let [forward, reverse] = Direction::BOTH
                .map(|direction| self.inner.reach(direction, tail.discounted(reach)));
            (Upper::new(forward.strict_max(reverse)) * self.size).value()
        };
        (0..REACH_ROUNDS).fold(0.0, further).strict_min(self.ceiling(direction).loss.value())
    }
}
