//! Group privacy for any mechanism: `size` records change at once.
//!
//! Chaining `P(S) <= e^l Q(S) + delta(l)` along `size` neighbouring datasets gives
//! `delta_size(size * l) <= delta(l) (e^(size * l) - 1) / (e^l - 1)`.

use std::sync::Arc;

use super::diluted::either_direction;
use super::{Ceiling, Direction, Mechanism, Profile, Request, SMALLEST_TAIL};
use crate::error::Result;
use crate::numeric::{Strict, defined, down, one_minus_exp_neg, product_up, up};

pub struct Group {
    pub size: f64,
    pub inner: Arc<dyn Mechanism>,
}

impl Group {
    /// The group's delta, from one record's delta at `loss`.
    fn grown(&self, delta: f64, loss: f64) -> f64 {
        let total = self.size * loss;
        let factor = if loss > 0.0 {
            (total - loss).exp() * one_minus_exp_neg(total) / one_minus_exp_neg(loss)
        } else {
            self.size
        };
        if defined(delta) > 0.0 {
            up(delta * factor, 10.0 + 4.0 * total.strict_min(1e3)).strict_min(1.0)
        } else {
            0.0
        }
    }

    fn largest(&self, value: impl Fn(Direction) -> f64) -> f64 {
        value(Direction::Forward).strict_max(value(Direction::Reverse))
    }
}

impl Mechanism for Group {
    fn profile(&self, request: &Request) -> Result<Profile> {
        let ceiling = self.ceiling(request.direction);
        let losses: Vec<f64> =
            request.losses.iter().map(|loss| down(loss / self.size, 1.0)).collect();
        let tail = (request.tail / self.size * (-request.losses[losses.len() - 1]).exp())
            .strict_max(SMALLEST_TAIL);
        let inner = either_direction(&*self.inner, &Request { losses: &losses, tail, ..*request })?;
        let delta = |index: usize| {
            // No mechanism with this ceiling leaks more than randomized response does.
            let response =
                one_minus_exp_neg((ceiling.loss - request.losses[index]).strict_max(0.0))
                    / (1.0 + (-ceiling.loss).exp());
            self.grown(inner[index], losses[index])
                .strict_min(ceiling.delta + up(response, 8.0) + response.strict_min(1e-15))
        };
        Ok(Profile { deltas: (0..losses.len()).map(delta).collect(), method: "group privacy" })
    }

    fn ceiling(&self, _: Direction) -> Ceiling {
        let loss = self.largest(|direction| self.inner.ceiling(direction).loss);
        let delta = self.largest(|direction| self.inner.ceiling(direction).delta);
        Ceiling {
            loss: product_up(loss, self.size),
            delta: self.grown(delta, loss.strict_min(1e3)),
        }
    }

    fn reach(&self, direction: Direction, tail: f64) -> f64 {
        let further = |reach: f64, _| {
            let tail = (tail * (-reach).exp()).strict_max(SMALLEST_TAIL);
            up(self.size * self.largest(|direction| self.inner.reach(direction, tail)), 2.0)
        };
        (0..6).fold(0.0, further).strict_min(self.ceiling(direction).loss)
    }
}
