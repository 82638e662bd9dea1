//! Many adaptive runs of one mechanism, bounded together. See "Repeats" in docs/mathematics.md.
//!
//! Claim: let `f_0(epsilon) = (1 - e^epsilon)+`, and let `f_t(epsilon)` be the largest, over the
//! mechanism's cases in both orders, of `E f_(t-1)(epsilon - loss)`. Then `f_t` is the profile of a
//! symmetric pair that dominates `t` runs, wherever in the transcript they stand.

use std::sync::Arc;

use rayon::prelude::*;

use super::composition::Placement;
use super::envelope::raise;
use super::loss::{Discretised, Pld};
use super::{Ceiling, Direction, Mechanism, Method, Profile, Request, Term, chord};
use crate::bound::{Interval, Lower, Strict, Tail, UNDERFLOW, Upper, convolve};
use crate::error::Result;
use crate::exec::Cancel;

pub const LEAPS: Method = Method("recursion over groups of datasets");

/// A profile has stopped falling once it is within this share of its last value.
const SETTLED: f64 = 1e-9;

/// The worlds that one term's runs may switch between.
pub struct Game {
    term: Term,
    step: f64,
    /// What may be cut in each run.
    cut: f64,
    pub worlds: Vec<Pld>,
}

/// The profile of some runs at every multiple of `step`. Past the last, it is at most that one.
struct Leap {
    step: f64,
    deltas: Vec<Upper>,
    ceiling: Ceiling,
    smooth: bool,
}

impl Game {
    /// `None` if the mechanism has no cases at the accuracy `wanted`.
    pub fn new(
        term: &Term,
        wanted: f64,
        placement: &Placement,
        cancel: &Cancel,
    ) -> Result<Option<Self>> {
        let losses = placement.losses();
        let request = placement.request(&losses, cancel);
        let both_orders = |case: Arc<dyn Mechanism>| {
            let losses = Discretised::new(&*case, &request)?;
            let orders = if case.symmetric() { &Direction::BOTH[..1] } else { &Direction::BOTH };
            Ok(orders.iter().map(|&direction| losses.along(direction).clone()).collect())
        };
        let worlds: Vec<Vec<Pld>> =
            term.mechanism.cases(wanted).into_par_iter().map(both_orders).collect::<Result<_>>()?;
        let (step, cut, worlds) = (placement.step, placement.tail.mass(), worlds.concat());
        Ok((!worlds.is_empty()).then(|| Self { term: term.clone(), step, cut, worlds }))
    }

    /// Terms that dominate all the runs, in from 1 to that many leaps of nearly equal length.
    pub fn in_leaps(&self, leaps: u64, cancel: &Cancel) -> Result<Vec<Term>> {
        let (length, longer) = (self.term.count / leaps, self.term.count % leaps);
        assert!(length > 0);
        let chances: Vec<(usize, Vec<f64>)> =
            self.worlds.iter().map(|world| self.chances(world)).collect();
        let reach = chances.iter().map(|(below, all)| *below.max(&(all.len() - below))).max();
        let reach = reach.expect("there is a world");
        let decay = |point: usize| Interval::exact(point as f64 * -self.step).exp().high;
        let floor = |point: usize| Upper::new(point as f64 * self.step).one_minus_exp_neg();
        let mirror: Vec<_> = (1..=reach).map(|point| (floor(point), decay(point))).collect();
        let (mut deltas, mut terms) = (vec![Upper::ZERO], Vec::new());
        for runs in 1..=length + u64::from(longer > 0) {
            cancel.check()?;
            deltas = self.one_more(&deltas, &chances, &mirror);
            if runs >= length {
                let all = [Term { count: runs, ..self.term.clone() }];
                let (ceiling, smooth) = (Ceiling::of(&all), self.term.mechanism.smooth());
                let leap = Leap { step: self.step, deltas: deltas.clone(), ceiling, smooth };
                let count = if runs == length { leaps - longer } else { longer };
                terms.push(Term { mechanism: Arc::new(leap), count });
            }
        }
        Ok(terms)
    }

    /// How many points lie below loss 0, and the chance of each point.
    fn chances(&self, world: &Pld) -> (usize, Vec<f64>) {
        let point = |loss: f64| (loss / self.step).round() as i64;
        let (lowest, highest) = (point(world.span().0), point(world.span().1));
        let mut chances = vec![0.0; (highest - lowest) as usize + 1];
        for atom in &world.atoms {
            chances[(point(atom.loss) - lowest) as usize] = atom.ln_mass.exp().value();
        }
        (-lowest as usize, chances)
    }

    /// `mirror` turns delta at a positive point into delta at its negative.
    fn one_more(
        &self,
        deltas: &[Upper],
        chances: &[(usize, Vec<f64>)],
        mirror: &[(Upper, Upper)],
    ) -> Vec<Upper> {
        let (reach, points) = (mirror.len(), deltas.len() + mirror.len());
        let at = |point: usize| deltas[point.min(deltas.len() - 1)].value();
        // A mirrored entry is rounded twice.
        let mirrored =
            |point: usize| mirror[point].0.value() + mirror[point].1.value() * at(point + 1);
        let both_sides: Vec<f64> =
            (0..reach).rev().map(mirrored).chain((0..points + reach).map(at)).collect();
        let of_world = |(world, (below, chances)): (&Pld, &(usize, Vec<f64>))| {
            let above = chances.len() - 1 - below;
            let sums =
                convolve::direct(&both_sides[reach - above..reach + points + below], chances);
            let (exposed, roundings) =
                (world.infinite.value() + UNDERFLOW, chances.len() as f64 + 8.0);
            let whole = sums[chances.len() - 1..][..points].iter();
            whole.map(|sum| Upper::counted(sum + exposed, roundings)).collect::<Vec<Upper>>()
        };
        let mut next = vec![Upper::ZERO; points];
        self.worlds.iter().zip(chances).for_each(|world| raise(&mut next, &of_world(world)));
        // The profile falls, so it may be cut anywhere.
        let level = next[points - 1].value() * (1.0 + SETTLED) + self.cut;
        next.truncate(1 + next.iter().position(|delta| delta.value() <= level).unwrap_or(points));
        next.into_iter().map(|delta| delta.at_most(1.0)).collect()
    }
}

impl Mechanism for Leap {
    fn profile(&self, request: &Request) -> Result<Profile> {
        let node = |point: usize| (point as f64 * self.step, self.deltas[point]);
        let delta = |&loss: &f64| {
            let below = (Lower::new(loss) / self.step).value() as usize;
            if below + 1 < self.deltas.len() {
                chord::between(node(below), node(below + 1), loss.strict_min(node(below + 1).0))
            } else {
                self.deltas[self.deltas.len() - 1]
            }
        };
        Ok(Profile::by(LEAPS, request.losses.iter().map(delta)))
    }

    fn ceiling(&self, _: Direction) -> Ceiling {
        self.ceiling
    }

    fn symmetric(&self) -> bool {
        true
    }

    fn smooth(&self) -> bool {
        self.smooth
    }

    fn reach(&self, _: Direction, _: Tail) -> f64 {
        self.deltas.len() as f64 * self.step
    }
}
