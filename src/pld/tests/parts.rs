//! Each part of the engine against its claim. Cuts are coarse, so that a wrong charge for them shows.

use proptest::prelude::*;

use crate::numeric::convolve::direct;
use crate::numeric::{Side, Strict, normal, one_minus_exp_neg};
use crate::pld::discrete::{Atom, Pld};
use crate::pld::law::{Kind, Law, Rounding};
use crate::pld::reading::Reading;
use crate::pld::{Query, chernoff, single};

const STEP: f64 = 0.02;

/// An untilted measure on a lattice.
#[derive(Debug, Clone)]
struct Exact {
    first: i64,
    mass: Vec<f64>,
}

impl Exact {
    fn entries(&self) -> impl Iterator<Item = (i64, f64)> {
        (self.first..).zip(self.mass.iter().copied())
    }

    /// Each entry is given as two atoms.
    fn law(&self, kind: Kind, cut: f64) -> Law {
        let halves = self.entries().flat_map(|(index, mass)| [(index, (0.5 * mass).ln()); 2]);
        Law::from_atoms(kind, STEP, &halves.collect::<Vec<_>>(), cut)
    }

    fn plus(&self, other: &Self) -> Self {
        Self { first: self.first + other.first, mass: direct(&self.mass, &other.mass) }
    }

    fn coarsened(&self, factor: i64, rounding: Rounding) -> Self {
        let first = self.first.div_euclid(factor);
        let mut mass = vec![0.0; self.mass.len() + 2];
        for (index, entry) in self.entries() {
            let (offset, whole) = (index.rem_euclid(factor) as f64, factor as f64);
            let raised = match rounding {
                Rounding::Chord => (-offset * STEP).exp_m1() / (-whole * STEP).exp_m1(),
                Rounding::Linear => offset / whole,
                Rounding::Nearest => (offset / whole).round(),
                Rounding::Down => 0.0,
            };
            let cell = (index.div_euclid(factor) - first) as usize;
            mass[cell] += entry * (1.0 - raised);
            mass[cell + 1] += entry * raised;
        }
        Self { first, mass }
    }

    /// The tilted mass by which `law` is on the wrong side of this measure, and on the right side.
    fn distances(&self, law: &Law) -> [f64; 2] {
        let at = |first: i64, mass: &[f64], index: i64| {
            usize::try_from(index - first).ok().and_then(|at| mass.get(at)).copied().unwrap_or(0.0)
        };
        let end = (self.first + self.mass.len() as i64).max(law.first + law.mass.len() as i64);
        let mut totals = [0.0; 2];
        for index in self.first.min(law.first)..end {
            let ln_tilted =
                at(self.first, &self.mass, index).ln() - law.ln_untilt(index as f64 * law.step);
            let gap = law.kind.side.shift(0.0, at(law.first, &law.mass, index) - ln_tilted.exp());
            totals[usize::from(gap > 0.0)] += gap.abs();
        }
        totals
    }

    fn delta(&self, epsilon: f64) -> f64 {
        let part =
            |(index, mass)| mass * one_minus_exp_neg(index as f64 * STEP - epsilon).strict_max(0.0);
        self.entries().map(part).sum()
    }
}

fn measures() -> impl Strategy<Value = Exact> {
    (-90..40i64, prop::collection::vec(0.1..1.0f64, 2..200), 0.0..40.0f64).prop_map(
        |(first, noise, steep)| {
            let len = noise.len() as f64;
            let bell = |(index, noise): (usize, &f64)| {
                noise * (-steep * (index as f64 / len - 0.4).powi(2)).exp() / len
            };
            Exact { first, mass: noise.iter().enumerate().map(bell).collect() }
        },
    )
}

fn kinds() -> impl Strategy<Value = Kind> {
    use Rounding::*;
    let rounding = prop::sample::select(vec![Chord, Linear, Nearest, Down]);
    (0.01..4.0, prop_oneof![Just(Side::Upper), Just(Side::Lower)], rounding)
        .prop_map(|(tilt, side, rounding)| Kind { tilt, side, rounding })
}

fn cuts() -> impl Strategy<Value = f64> {
    prop_oneof![Just(1e-30), 1e-5..1e-2]
}

proptest! {
    #[test]
    fn a_law_stays_on_its_side(a in measures(), b in measures(), kind in kinds(), cut in cuts(), count in 2..9u64, factor in 2..9i64) {
        let (own, other) = (a.law(kind, cut), b.law(kind, cut));
        let repeated = (1..count).fold(a.clone(), |total, _| total.plus(&a));
        let whole = a.law(kind, 0.0);
        // Splitting is pessimistic for each part of a measure, so the slack is left where it is.
        let splits = matches!(kind.rounding, Rounding::Chord | Rounding::Linear);
        let cases = [
            (own.plus(&other, cut, false), a.plus(&b)),
            (own.plus(&other, 0.0, true), a.plus(&b)),
            (whole.plus(&b.law(kind, 0.0), cut, true), a.plus(&b)),
            (own.power(count, own.window(count, 1e-30), 1e-30, 1), repeated.clone()),
            (whole.power(count, whole.window(count, cut), cut, 1), repeated),
            ((if splits { &whole } else { &own }).coarsened(factor), a.coarsened(factor, kind.rounding)),
            (own, a),
        ];
        for (place, (law, exact)) in cases.into_iter().enumerate() {
            let [wrong, spare] = exact.distances(&law);
            prop_assert!(wrong <= law.slack * (1.0 + 1e-9), "case {place}: {wrong} > {}", law.slack);
            prop_assert!(spare + law.slack <= 50.0 * cut + 1e-9, "case {place}");
            prop_assert!((law.mass.iter().sum::<f64>() + law.slack - 1.0).abs() < 1e-9);
        }
    }

    #[test]
    fn a_reading_bounds_delta(exact in measures(), tilt in 0.01..4.0f64, cut in cuts(), infinite in 0.0..1e-3f64) {
        let kind = Kind { tilt, side: Side::Upper, rounding: Rounding::Chord };
        let reading = Reading::new(exact.law(kind, cut), infinite);
        for epsilon in (0..40).map(|index| 0.113 * f64::from(index)) {
            let (bound, truth) = (reading.answer(Query::DeltaAt { epsilon }), exact.delta(epsilon) + infinite);
            prop_assert!(bound >= truth && (cut > 1e-30 || bound <= truth * (1.0 + 1e-9)));
            let delta = 1.001 * truth;
            let found = reading.answer(Query::EpsilonAt { delta });
            prop_assert!(exact.delta(found) + infinite <= delta);
        }
    }

    #[test]
    fn moments_match_their_definition(exact in measures(), tilt in 0.01..40.0f64) {
        let atom = |(index, mass): (i64, f64)| Atom { loss: index as f64 * STEP, ln_mass: mass.ln() };
        let pld = Pld { atoms: exact.entries().map(atom).collect(), infinite: 0.0 };
        let moment = |power: i32| -> f64 {
            pld.atoms.iter().map(|atom| (atom.ln_mass + tilt * atom.loss).exp() * atom.loss.powi(power)).sum()
        };
        let (moments, mean) = (pld.moments(tilt), moment(1) / moment(0));
        prop_assert!((0.0..1e-10).contains(&(pld.cumulant(tilt) - moment(0).ln())));
        prop_assert!((moments.mean - mean).abs() < 1e-10);
        prop_assert!((moments.variance - (moment(2) / moment(0) - mean * mean)).abs() < 1e-10);
    }

    #[test]
    fn chernoffs_bound_is_met_by_one_atom(tilt in 0.01..50.0f64, epsilon in 0.1..5.0f64, chance in 1e-9..0.1f64) {
        let gap = (1.0 / tilt).ln_1p();
        let (delta, cumulant) = (chance * one_minus_exp_neg(gap), chance.ln() + tilt * (epsilon + gap));
        for (query, truth) in [(Query::EpsilonAt { delta }, epsilon), (Query::DeltaAt { epsilon }, delta.ln())] {
            prop_assert!((0.0..1e-10).contains(&(chernoff::bound_at(query, tilt, cumulant) - truth)));
        }
    }

    #[test]
    fn the_best_tilt_bounds_a_gaussian(shift in 0.01..3.0f64, deviations in 2.0..9.0f64) {
        let epsilon = shift * (deviations + 0.5 * shift);
        let delta = normal::tail(deviations) - epsilon.exp() * normal::tail(deviations + shift);
        let best = |query| chernoff::best_bound(query, |tilt| 0.5 * shift * shift * tilt * (tilt + 1.0));
        let ratios = [best(Query::EpsilonAt { delta }) / epsilon, best(Query::DeltaAt { epsilon }) / delta];
        prop_assert!((1.0..1.5).contains(&ratios[0]) && (1.0..40.0).contains(&ratios[1]));
    }

    #[test]
    fn a_crossing_lies_on_the_chord(gap in 0.01..3.0f64, delta in 0.011..0.29f64) {
        let (epsilon, index) = single::crossing(&[0.0, 1.0, 1.0 + gap], &[0.6, 0.3, 0.01], delta).unwrap();
        let chord = 0.3 - 0.29 * (epsilon - 1.0).exp_m1() / gap.exp_m1();
        prop_assert!(index == 2 && (chord - delta).abs() < 1e-13);
    }
}

#[test]
fn the_rounding_of_a_large_scale_is_charged() {
    for side in [Side::Upper, Side::Lower] {
        let kind = Kind { tilt: 1.0, side, rounding: Rounding::Down };
        let law = Law { ln_scale: 1e9, ..Law::from_atoms(kind, STEP, &[(0, 0.0)], 0.0) };
        let covers = |value: f64, exact: f64, size: f64| {
            side.shift(0.0, value - exact) >= size * f64::EPSILON
        };
        assert!(covers(law.plus(&law, 0.0, true).ln_scale, 2e9, 2e9));
        assert!(covers(law.ln_untilt(1e9), 0.0, 3e9) && covers(law.ln_untilt(0.0), 1e9, 1e9));
        // The tilt cancels this atom's mass, and leaves the rounding of both.
        let far = Law::from_atoms(kind, 1.0, &[(1_000_000_000, -1e9)], 0.0);
        assert!(covers(far.ln_scale, 0.0, 3e9));
    }
}
