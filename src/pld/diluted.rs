//! A record that is used only by chance, and otherwise stood in for by another.
//!
//! Let `P = (1 - s) R + s A` and `Q = (1 - s) R + s B`, and `e^l = 1 + s (e^k - 1)`. By advanced
//! joint convexity (Balle, Barthe and Gaboardi 2018), with `b = e^(l - k)`,
//! `delta_PQ(l) <= s (b delta_AB(k) + (1 - b) delta_AR(k))`. This rises with `s`.

use std::sync::Arc;

use super::envelope::raise;
use super::{Ceiling, Direction, Mechanism, Profile, Request};
use crate::error::Result;
use crate::numeric::{Strict, down, inner_loss, outer_loss, product_up, up};

pub struct Diluted {
    /// At least the chance `s` that the record is used. It must be positive.
    pub share: f64,
    /// Bounds `A` against `B`.
    pub neighbours: Arc<dyn Mechanism>,
    /// Bounds either against `R`, if that is not the same.
    pub stand_in: Option<Arc<dyn Mechanism>>,
    pub method: &'static str,
}

/// The larger of a mechanism's two directions.
pub fn either_direction(mechanism: &dyn Mechanism, request: &Request) -> Result<Vec<f64>> {
    let along = |direction| Ok(mechanism.profile(&Request { direction, ..*request })?.deltas);
    let mut deltas: Vec<f64> = along(Direction::Forward)?;
    if !mechanism.symmetric() {
        raise(&mut deltas, &along(Direction::Reverse)?);
    }
    Ok(deltas)
}

impl Diluted {
    fn largest(&self, value: impl Fn(&dyn Mechanism, Direction) -> f64) -> f64 {
        let parts = std::iter::once(&self.neighbours).chain(&self.stand_in);
        parts
            .flat_map(|part| Direction::BOTH.map(|direction| value(&**part, direction)))
            .fold(0.0, f64::strict_max)
    }

    fn outer(&self, loss: f64) -> f64 {
        outer_loss(loss, self.share)
    }
}

impl Mechanism for Diluted {
    fn profile(&self, request: &Request) -> Result<Profile> {
        let losses: Vec<f64> =
            request.losses.iter().map(|&loss| inner_loss(loss, self.share)).collect();
        let inner = Request {
            losses: &losses,
            tail: (request.tail / self.share).strict_min(1e-3),
            ..*request
        };
        let mut deltas = either_direction(&*self.neighbours, &inner)?;
        if let Some(stand_in) = &self.stand_in {
            let each = deltas
                .iter_mut()
                .zip(either_direction(&**stand_in, &inner)?)
                .zip(losses.iter().zip(request.losses));
            for ((delta, other), (inner, outer)) in each {
                // The inner loss was rounded down, so this share is known only within a range.
                let other_share = |slack: f64| -(outer - inner * (1.0 + slack)).exp_m1();
                let shares =
                    [down(other_share(0.0), 4.0), up(other_share(1e-14), 4.0).strict_min(1.0)];
                let mixed = shares.map(|share| (1.0 - share) * *delta + share * other);
                *delta = mixed[0].strict_max(mixed[1]);
            }
            // Telling the adversary whether the record was used needs no stand-in.
            let shown =
                either_direction(&*self.neighbours, &Request { losses: request.losses, ..inner })?;
            deltas
                .iter_mut()
                .zip(shown)
                .for_each(|(delta, shown)| *delta = delta.strict_min(shown));
        }
        deltas.iter_mut().for_each(|delta| *delta = up(product_up(*delta, self.share), 8.0));
        Ok(Profile { deltas, method: self.method })
    }

    fn ceiling(&self, _: Direction) -> Ceiling {
        let delta =
            product_up(self.share, self.largest(|part, direction| part.ceiling(direction).delta));
        Ceiling {
            loss: self.outer(self.largest(|part, direction| part.ceiling(direction).loss)),
            delta,
        }
    }

    fn smooth(&self) -> bool {
        self.neighbours.smooth()
    }

    fn reach(&self, _: Direction, tail: f64) -> f64 {
        self.outer(
            self.largest(|part, direction| {
                part.reach(direction, (tail / self.share).strict_min(1e-3))
            }),
        )
    }

    /// Convexity alone: the pair is a mixture of an equal pair and a neighbouring one.
    fn cumulant(&self, _: Direction, tilt: f64) -> f64 {
        self.outer(self.largest(|part, direction| part.cumulant(direction, tilt)))
    }
}
