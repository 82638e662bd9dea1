//! The Gaussian mechanism: `Normal(shift, 1)` against `Normal(0, 1)`.
//!
//! With `a = l / shift - shift / 2`, `delta(l) = tail(a) - density(a) * mills(a + shift)`. That falls
//! with `a`, so `a` is rounded down, and each term is moved outward by its error.

use std::sync::Arc;

use super::gaussian_mixture::GaussianMixture;
use crate::error::Result;
use crate::numeric::normal::{self, density, mills, tail};
use crate::numeric::{Strict, down, up};
use crate::pld::{Ceiling, Direction, Mechanism, Profile, Request, Witness, WitnessRequest};

/// A larger shift is treated as no noise at all.
pub const LARGEST_SHIFT: f64 = 1e40;

pub struct Gaussian {
    shift: f64,
}

impl Gaussian {
    pub fn of(shift: f64) -> Arc<dyn Mechanism> {
        match shift {
            ..LARGEST_SHIFT => Arc::new(Self { shift }),
            f64::INFINITY => super::non_private(),
            _ => super::unbounded(),
        }
    }

    fn delta(&self, loss: f64) -> f64 {
        let a = down(down(loss / self.shift, 0.0) - 0.5 * self.shift, 0.0).strict_min(37.0);
        if a < -37.0 {
            return 1.0;
        }
        let (above, height, b) = (
            tail(a) * (1.0 + normal::error(a.strict_max(0.0))),
            density(a),
            up(a + self.shift, 0.0),
        );
        let delta = above
            - height
                * mills(b)
                * (1.0 - normal::error(a) - 2.0 * normal::error(b.strict_min(30.0)));
        // For a tiny shift that difference cancels, and `1 - e^-x <= x` is sharper.
        let linear =
            self.shift * (height - a * above + 3.0 * normal::error(a) * (height + a.abs() * above));
        (up(delta.strict_min(linear), 4.0) + 1e-305).strict_min(1.0)
    }
}

impl Mechanism for Gaussian {
    fn profile(&self, request: &Request) -> Result<Profile> {
        Ok(Profile {
            deltas: request.losses.iter().map(|&loss| self.delta(loss)).collect(),
            method: "Gaussian profile",
        })
    }

    fn ceiling(&self, _: Direction) -> Ceiling {
        Ceiling::pure(f64::INFINITY)
    }

    fn smooth(&self) -> bool {
        // A large loss is narrow beside its size, like an atom.
        self.shift < 20.0
    }

    fn reach(&self, _: Direction, tail: f64) -> f64 {
        self.shift * (0.5 * self.shift + normal::beyond(tail)) * (1.0 + 1e-14)
    }

    fn witness(&self, request: &WitnessRequest) -> Result<Option<Witness>> {
        // Pooled shifts were rounded up, by at most this over a million steps.
        let shift = self.shift * (1.0 - 1e-9);
        if shift == 0.0 {
            Ok(None)
        } else {
            GaussianMixture::against_noise(vec![(1.0, shift)]).witness(request)
        }
    }

    fn cumulant(&self, _: Direction, tilt: f64) -> f64 {
        up(0.5 * self.shift * self.shift * tilt * (tilt + 1.0), 5.0)
    }
}
