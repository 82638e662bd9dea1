//! Events known only by a Renyi curve. They are added up first and converted once, by the bound of
//! Canonne, Kamath and Steinke (2020, proposition 12).

use std::sync::Arc;

use crate::error::Result;
use crate::exec::Cancel;
use crate::numeric::{Strict, bisect, one_minus_exp_neg, up};
use crate::pld::chernoff::best_bound;
use crate::pld::composite::Composite;
use crate::pld::cumulants::Cumulants;
use crate::pld::diluted::either_direction;
use crate::pld::{Ceiling, Direction, Mechanism, Profile, Query, Request, SMALLEST_TAIL, Term};

/// A tabulated curve, and the pure epsilon that bounds it at every order.
pub struct Curve {
    cumulants: Cumulants,
    pure: f64,
}

#[derive(Clone, Default)]
pub struct Renyi {
    pub rho: f64,
    pub xi: f64,
    /// Curves, and how often each runs.
    pub curves: Vec<(Arc<Curve>, f64)>,
}

impl Renyi {
    pub fn is_empty(&self) -> bool {
        self.rho == 0.0 && self.xi == 0.0 && self.curves.is_empty()
    }

    fn total(&self, own: f64, of_curve: impl Fn(&Curve) -> f64) -> f64 {
        let curves: f64 = self.curves.iter().map(|(curve, runs)| runs * of_curve(curve)).sum();
        if self.curves.is_empty() { own } else { up(own + curves, 2.0 * self.curves.len() as f64) }
    }
}

impl Mechanism for Renyi {
    fn profile(&self, request: &Request) -> Result<Profile> {
        let pure = self.ceiling(request.direction).loss;
        let delta = |&epsilon: &f64| {
            request.cancel.check()?;
            Ok(if epsilon >= pure {
                0.0
            } else {
                best_bound(Query::DeltaAt { epsilon }, |tilt| {
                    self.cumulant(request.direction, tilt)
                })
            })
        };
        Ok(Profile {
            deltas: request.losses.iter().map(delta).collect::<Result<_>>()?,
            method: "Renyi curve",
        })
    }

    fn ceiling(&self, _: Direction) -> Ceiling {
        Ceiling::pure(
            self.total(if self.rho > 0.0 { f64::INFINITY } else { self.xi }, |curve| curve.pure),
        )
    }

    fn smooth(&self) -> bool {
        self.ceiling(Direction::Forward).loss.is_infinite()
            && self.cumulant(Direction::Forward, 0.01) < 1.0
    }

    fn reach(&self, direction: Direction, tail: f64) -> f64 {
        best_bound(Query::EpsilonAt { delta: tail }, |tilt| self.cumulant(direction, tilt))
            .strict_min(self.ceiling(direction).loss)
    }

    fn cumulant(&self, _: Direction, tilt: f64) -> f64 {
        let own = up(tilt * (self.xi + self.rho * (tilt + 1.0)), 4.0);
        self.total(own, |curve| curve.cumulants.at(tilt).strict_min(up(curve.pure * tilt, 0.0)))
    }

    fn has_sharp_cumulant(&self) -> bool {
        true
    }
}

/// An upper bound on `ln(1 / gamma)` for the truncated negative binomial law with this mean.
fn ln_inverse_gamma(mean: f64, shape: f64) -> f64 {
    // The mean is `(e^x - 1) / x * (shape x) / (1 - e^(-shape x))` at `x = ln(1 / gamma)`.
    let ln_mean = |x: f64| {
        let stretch = if shape * x > 0.0 { shape * x / one_minus_exp_neg(shape * x) } else { 1.0 };
        x + (one_minus_exp_neg(x) / x * stretch).ln()
    };
    bisect(0.0, 2.0 * mean.ln() + 10.0, 1e-12, |x| ln_mean(x) >= mean.ln() * (1.0 + 1e-13) + 1e-14)
}

impl Curve {
    /// A stand-in for planning, which only checks that a bound exists.
    pub fn unknown() -> Self {
        Self { cumulants: Cumulants::from_fn(|_| f64::INFINITY), pure: f64::INFINITY }
    }

    /// The best of a random number of runs of `terms` (Papernot and Steinke 2022, theorems 2 and 6).
    pub fn repeat_and_select(
        terms: &[Term],
        mean: f64,
        shape: f64,
        accuracy: f64,
        cancel: &Cancel,
    ) -> Result<Self> {
        let (once, pure) = (Cumulants::of(terms, accuracy, cancel)?.0, Ceiling::of(terms).loss);
        let tilts: Vec<f64> = (0..once.len()).map(Cumulants::tilt).collect();
        // What the selection adds to the Renyi epsilon at each tilt, and last at an infinite one.
        let added: Vec<f64> = if shape.is_infinite() {
            let losses: Vec<f64> = tilts
                .iter()
                .map(|tilt| (1.0 / tilt).ln_1p() * (1.0 - 1e-15))
                .chain([0.0])
                .rev()
                .collect();
            let request = Request {
                losses: &losses,
                direction: Direction::Forward,
                accuracy,
                tail: (1e-12 / mean).strict_max(SMALLEST_TAIL),
                cancel,
            };
            either_direction(&*Composite::of(terms.to_vec()), &request)?
                .iter()
                .rev()
                .map(|delta| mean * delta)
                .collect()
        } else {
            let ln_inverse = ln_inverse_gamma(mean, shape);
            let each = tilts
                .iter()
                .zip(&once)
                .map(|(tilt, cumulant)| (cumulant + ln_inverse) / (tilt + 1.0));
            vec![
                (1.0 + shape) * each.fold(ln_inverse.strict_min(pure), f64::strict_min);
                tilts.len() + 1
            ]
        };
        let pure = up(pure + added[tilts.len()], 8.0);
        // A Renyi divergence rises with its order, so a bound also holds for lower ones.
        let mut least = pure;
        let each = (0..tilts.len()).rev().map(|index| {
            least =
                least.strict_min(up((once[index] + mean.ln()) / tilts[index] + added[index], 12.0));
            up(least * tilts[index], 1.0)
        });
        let mut cumulants: Vec<f64> = each.collect();
        cumulants.reverse();
        Ok(Self { cumulants: Cumulants(cumulants), pure })
    }
}
