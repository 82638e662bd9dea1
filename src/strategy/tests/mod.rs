//! The engine against exact sums, on mechanisms whose compositions have a closed form.

mod bad;
mod leaps;
mod nan;

use std::sync::Arc;

use proptest::prelude::*;

use super::solve::solve;
use super::*;
use crate::attack::{Attack, Victim};
use crate::bound::{Interval, Lower, Strict, Upper, ln_add, one_minus_exp_neg};
use crate::error::Result;
use crate::evidence::Pair;
use crate::exec::Cancel;
use crate::kernel::{
    Ceiling, Cell, Direction, Mechanism, Method, Profile, Query, Request, Term, Witness,
    WitnessRequest,
};
use crate::mechanism::cumulants::Cumulants;
use crate::mechanism::wrappers::Composite;

/// Two outcomes, with these chances of the first under each dataset.
#[derive(Debug, Clone, Copy)]
struct Coin([f64; 2]);

impl Coin {
    /// (log-chance, loss) for each outcome.
    fn atoms(self, direction: Direction) -> [(f64, f64); 2] {
        let (p, q) = (self.0[direction as usize], self.0[1 - direction as usize]);
        [(p.ln(), (p / q).ln()), ((1.0 - p).ln(), ((1.0 - p) / (1.0 - q)).ln())]
    }

    fn repeated(self, direction: Direction, count: u64) -> Vec<(f64, f64)> {
        let ([first, second], n) = (self.atoms(direction), count as f64);
        let outcome = |k: f64| {
            let ways = libm::lgamma(n + 1.0) - libm::lgamma(k + 1.0) - libm::lgamma(n - k + 1.0);
            (ways + k * first.0 + (n - k) * second.0, k * first.1 + (n - k) * second.1)
        };
        (0..=count).map(|k| outcome(k as f64)).filter(|atom| atom.0 > -200.0).collect()
    }
}

fn ln_delta(atoms: impl Iterator<Item = (f64, f64)>, epsilon: f64) -> f64 {
    let above = atoms.filter(|atom| atom.1 > epsilon);
    above
        .map(|(ln, loss)| ln + one_minus_exp_neg(loss - epsilon).ln())
        .fold(f64::NEG_INFINITY, ln_add)
}

impl Mechanism for Coin {
    fn profile(&self, request: &Request) -> Result<Profile> {
        let delta = |&loss: &f64| ln_delta(self.atoms(request.direction).into_iter(), loss).exp();
        Ok(Profile::by(Method("coin"), request.losses.iter().map(delta).map(Upper::new)))
    }

    fn ceiling(&self, direction: Direction) -> Ceiling {
        Ceiling::pure(Upper::new(self.atoms(direction)[0].1).at_least(self.atoms(direction)[1].1))
    }

    fn witness(&self, request: &WitnessRequest) -> Result<Option<Witness>> {
        let cells = self.atoms(request.direction).map(|(ln, loss)| Cell {
            ln_p: Interval::around(ln, 1e-15),
            ln_q: Interval::around(ln - loss, 1e-15),
        });
        Ok(Some(Witness::new(cells.to_vec(), Lower::ZERO, Pair::Runs(Vec::new()))))
    }
}

/// A smooth profile, `e^(-rate * loss) / 2`, whose epsilon has a closed form.
struct Decay(f64);

impl Mechanism for Decay {
    fn profile(&self, request: &Request) -> Result<Profile> {
        let delta = |loss: &f64| 0.5 * (-self.0 * loss).exp();
        Ok(Profile::by(Method("decay"), request.losses.iter().map(delta).map(Upper::new)))
    }

    fn ceiling(&self, _: Direction) -> Ceiling {
        Ceiling::UNBOUNDED
    }

    fn smooth(&self) -> bool {
        true
    }

    fn reach(&self, _: Direction, tail: Tail) -> f64 {
        -tail.mass().ln() / self.0
    }
}

fn exact_ln_delta(parts: &[(Coin, u64)], epsilon: f64) -> f64 {
    let along = |direction| {
        let add = |sum: Vec<(f64, f64)>, &(coin, count): &(Coin, u64)| {
            let own = coin.repeated(direction, count);
            sum.iter().flat_map(|a| own.iter().map(move |b| (a.0 + b.0, a.1 + b.1))).collect()
        };
        ln_delta(parts.iter().fold(vec![(0.0, 0.0)], add).into_iter(), epsilon)
    };
    along(Direction::Forward).strict_max(along(Direction::Reverse))
}

fn compositions() -> impl Strategy<Value = Vec<(Coin, u64)>> {
    let coin = || {
        (-6.0..-0.7f64, -4.0..1.5f64).prop_map(|(ln, gap)| Coin([ln.exp(), (ln - gap.exp()).exp()]))
    };
    prop_oneof![
        (coin(), 0.0..10.0f64).prop_map(|(coin, ln)| vec![(coin, ln.exp() as u64)]),
        prop::collection::vec((coin(), 1..60u64), 2),
        prop::collection::vec((coin(), 1..4u64), 3..6),
    ]
}

fn terms(parts: &[(Coin, u64)]) -> Vec<Term> {
    parts.iter().map(|&(coin, count)| Term { mechanism: Arc::new(coin), count }).collect()
}

/// The reference's own rounding, in the logarithm of delta.
const REFERENCE_ERROR: f64 = 1e-9;

proptest! {
    #[test]
    fn one_run_is_read_off_its_profile(rate in 2.0..300.0f64, digits in 0.5..30.0f64) {
        let (terms, delta) = ([Term { mechanism: Arc::new(Decay(rate)), count: 1 }], 0.1f64.powf(digits));
        let cancel = Cancel::default();
        let found = solve(&terms, Query::EpsilonAt { delta }, Settings::with_accuracy(1e-3), &cancel)?;
        prop_assert!((1.0..1.001).contains(&(found.value.value() * rate / -(2.0 * delta).ln())));
    }

    #[test]
    fn epsilon_is_bracketed(parts in compositions(), digits in 1.5..30.0f64) {
        let (terms, delta, cancel) = (terms(&parts), 0.1f64.powf(digits), Cancel::default());
        let upper = solve(&terms, Query::EpsilonAt { delta }, Settings::with_accuracy(1e-3), &cancel)?;
        let anyone = Victim { user: None, has_special: false };
        let attack = Attack { terms: &terms, victim: anyone, delta, upper: &upper, accuracy: 1e-3, cancel: &cancel };
        let lower = attack.leak()?.epsilon.value();
        let meets = |epsilon: f64| exact_ln_delta(&parts, epsilon) <= delta.ln() + REFERENCE_ERROR;
        prop_assert!(meets(upper.value.value() * (1.0 + 1e-14)));
        prop_assert!(upper.value.value() < 1e-3 || !meets(upper.value.value() * 0.997 - 1e-4));
        prop_assert!(lower == 0.0 || !meets(lower * (1.0 - 1e-7)));
        prop_assert!(lower >= 0.97 * upper.value.value() - 1e-3);
    }

    #[test]
    fn delta_is_bounded_on_any_grid(parts in compositions(), epsilon in 0.0..8.0f64, step in 1e-3..0.5f64, fixed: bool) {
        let settings = Settings { grid_size: fixed.then_some(step), ..Settings::with_accuracy(0.01) };
        let delta = solve(&terms(&parts), Query::DeltaAt { epsilon }, settings, &Cancel::default())?.value.value();
        prop_assert!(delta.ln() + REFERENCE_ERROR >= exact_ln_delta(&parts, epsilon));
    }

    #[test]
    fn a_composite_and_its_curve_cover_the_sum(parts in compositions()) {
        let (terms, cancel, losses) = (terms(&parts), Cancel::default(), [0.0, 0.1, 0.5, 2.0, 7.0]);
        let request = Request { losses: &losses, direction: Direction::Forward, accuracy: 0.02, tail: Tail::new(1e-9), cancel: &cancel };
        let deltas = Composite::of(terms.clone()).either_direction(&request)?.deltas;
        for (delta, loss) in deltas.into_iter().map(Upper::value).zip(losses) {
            prop_assert!(delta.ln() + REFERENCE_ERROR >= exact_ln_delta(&parts, loss));
        }
        let curve = Cumulants::of(&terms, 0.05, &cancel)?;
        for (tilt, direction) in [0.01, 0.7, 13.0].into_iter().flat_map(|tilt| Direction::BOTH.map(|d| (tilt, d))) {
            let one = |coin: Coin| coin.atoms(direction).map(|(ln, loss)| ln + tilt * loss).into_iter().fold(f64::NEG_INFINITY, ln_add);
            prop_assert!(curve.at(tilt).value() + 1e-11 >= parts.iter().map(|&(coin, count)| one(coin) * count as f64).sum());
        }
    }
}
