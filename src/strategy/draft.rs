//! One attempt at a composition: a survey of every term, a grid for the query, and the sum on it.

use rayon::prelude::*;

use super::aim::{Aim, best_tilt};
use super::grid::{self, DEVIATION_PER_DISTANCE, Extent, Grid};
use super::schedule::Schedule;
use super::survey::Survey;
use super::{Settings, tail_for};
use crate::bound::{Lower, Strict, Tail};
use crate::error::Result;
use crate::exec::Cancel;
use crate::kernel::answer::Answer;
use crate::kernel::composition::{Composition, Placement};
use crate::kernel::law::UpperLaw;
use crate::kernel::loss::Discretised;
use crate::kernel::reading::Reading;
use crate::kernel::sum::Sum;
use crate::kernel::{Direction, Method, Query, Term, chance_of_any, chernoff};
use crate::params::refuse;

/// A mechanism may cut a few times the tail that it is given.
const TAILS_PER_RUN: f64 = 4.0;
/// The aim is for at least this share of delta, even if infinite losses take more than the rest.
const LEAST_FINITE_SHARE: f64 = 1e-6;
/// The first tilt that is tried, times the width of the loss.
const FIRST_TILT: f64 = 4.0;
/// A loss this many epsilons and then this much further up counts almost fully towards delta.
const AS_GOOD_AS_INFINITE: (f64, f64) = (1.2, 12.0);
/// A reach is cut to that only if it is this many times as far.
const WORTH_CUTTING: f64 = 1.5;
/// The share of the accuracy that round-off may take before the FFT is given up.
pub const MOST_BLUR: f64 = 0.2;
/// The round-off of each run, which is no smaller without the FFT.
const BLUR_PER_RUN: f64 = 1e-13;
/// Without the FFT, each operation cuts this share of a term's tail.
const EXACT_CUT: f64 = 1e-2;
/// Blur is measured against the finite part of delta, but at least this share of the rest.
const LEAST_FINITE_PART: f64 = 1e-3;
/// Once blur is this share of delta, the true epsilon could be anywhere below.
const BLINDING: f64 = 0.1;
/// Below that, a share of delta moves epsilon less by this times `tilt * epsilon`, at most by the second.
const DAMPING: (f64, f64) = (0.25, 10.0);
/// Makes a limit that is printed to two digits acceptable.
const PRINTING_MARGIN: f64 = 1.05;

pub struct Draft<'a> {
    terms: Vec<Term>,
    pub settings: Settings,
    pub cancel: &'a Cancel,
    pub tails: Vec<Tail>,
    extents: Vec<Extent>,
    surveys: Vec<Discretised>,
}

/// What one direction gave on one grid.
pub struct Outcome {
    pub value: f64,
    pub aim: Aim,
    pub reading: Reading,
}

impl<'a> Draft<'a> {
    /// With tails cut for a delta of about `delta`.
    pub fn new(terms: &[Term], delta: f64, settings: Settings, cancel: &'a Cancel) -> Result<Self> {
        let each = tail_for(delta, settings.accuracy).part(TAILS_PER_RUN * terms.len() as f64);
        let tails: Vec<Tail> =
            terms.iter().map(|term| Tail::new(each.part(term.count as f64).mass())).collect();
        let look = |(term, &tail): (&Term, &Tail)| {
            let Survey { losses, distance, reach } = Survey::new(&*term.mechanism, tail, cancel)?;
            let jump = if term.mechanism.smooth() { 0.0 } else { reach };
            Ok((Extent { count: term.count, jump, reach, distance }, losses))
        };
        let (extents, surveys) = terms.par_iter().zip(&tails).map(look).collect::<Result<_>>()?;
        Ok(Self { terms: terms.to_vec(), settings, cancel, tails, extents, surveys })
    }

    fn aim<'p>(
        &self,
        part: impl Fn(usize) -> &'p Discretised,
        direction: Direction,
        query: Query,
        start: f64,
    ) -> Aim {
        let each = self
            .terms
            .iter()
            .enumerate()
            .map(|(index, term)| (part(index).along(direction), term.count));
        let (mut parts, mut chances) = (Vec::new(), Vec::new());
        for (pld, count) in each {
            parts.push((&pld.atoms[..], count));
            chances.push((pld.infinite, count));
        }
        let query = match query {
            Query::EpsilonAt { delta } => {
                let finite = delta - chance_of_any(chances).value();
                Query::EpsilonAt { delta: finite.strict_max(LEAST_FINITE_SHARE * delta) }
            }
            other => other,
        };
        Aim::find(&parts, query, start)
    }

    /// The aim of the direction that looks worse.
    pub fn first_aim(&self, query: Query) -> Aim {
        let square = |extent: &Extent| {
            extent.count as f64 * (DEVIATION_PER_DISTANCE * extent.distance).powi(2)
        };
        let start = FIRST_TILT / self.extents.iter().map(square).sum::<f64>().sqrt();
        let aim =
            |&direction: &Direction| self.aim(|term| &self.surveys[term], direction, query, start);
        let worse =
            |a: &Aim, b: &Aim| a.epsilon.total_cmp(&b.epsilon).then(b.tilt.total_cmp(&a.tilt));
        Term::directions(&self.terms).iter().map(aim).max_by(worse).expect("there is a direction")
    }

    /// Moves losses far above `epsilon` to infinity. That keeps a rare, huge loss from stretching the
    /// grid and capturing the tilt. Returns whether some term's reach shrank.
    pub fn cut_above(&mut self, epsilon: f64) -> bool {
        let cap = AS_GOOD_AS_INFINITE.0 * epsilon + AS_GOOD_AS_INFINITE.1;
        let mut shrank = false;
        for extent in self.extents.iter_mut().filter(|extent| extent.reach > WORTH_CUTTING * cap) {
            (extent.reach, shrank) = (cap, true);
        }
        shrank
    }

    pub fn choose_grid(&self, aim: &Aim) -> Result<Grid> {
        let grid = Grid::choose(&self.extents, aim, self.settings.accuracy);
        let Some(size) = self.settings.grid_size else { return Ok(grid) };
        let reach = self.extents.iter().map(|extent| extent.reach).fold(0.0, f64::strict_max);
        check_step(
            "grid_size",
            size,
            (reach / grid::MOST_POINTS).strict_max(aim.epsilon / grid::LARGEST_INDEX),
        )?;
        Ok(grid.fixed(size))
    }

    pub fn place(&self, grid: &Grid) -> Result<Composition> {
        let placement = |term: usize| Placement {
            step: grid.steps[term],
            nodes: grid.nodes(term, self.extents[term].reach, self.terms[term].mechanism.smooth()),
            accuracy: grid.accuracy_for(term),
            tail: self.tails[term],
            survival: self.settings.survival,
        };
        Composition::new(&self.terms, placement, self.cancel)
    }

    /// Composes by FFT, and again by direct sums if round-off turns out to matter. That happens
    /// when no tilt makes the query the peak, as with a rare but very large loss.
    pub fn improve(
        &self,
        answer: &mut Answer,
        (composition, grid): (&Composition, &Grid),
        query: Query,
        start: f64,
    ) -> Result<Outcome> {
        let direction = answer.direction();
        let aim = self.aim(|term| composition.part(term), direction, query, start);
        let mut by = |schedule: Schedule| {
            let sum = sum_of(composition, grid, &schedule, direction, aim.tilt)?;
            let (reading, value) = answer.try_sum(composition, sum);
            Ok((reading, value.value()))
        };
        let schedule = grid.schedule(self.cancel);
        let (mut reading, mut value) = by(schedule)?;
        let epsilon = if let Query::DeltaAt { epsilon } = query { epsilon } else { value };
        let runs: f64 = self.terms.iter().map(|term| term.count as f64).sum();
        let allowed = (MOST_BLUR * self.settings.accuracy).strict_max(BLUR_PER_RUN * runs);
        if value > 0.0 && value.is_finite() && blur(&reading, epsilon) > allowed {
            // Tilted mass counts for at most its share of the whole, so this is as small as a cut tail.
            let cut = EXACT_CUT * self.tails[0].mass() * self.terms[0].count as f64;
            let exact = by(Schedule { exact: true, cut, ..schedule })?;
            if exact.1 < value {
                (reading, value) = exact;
            }
        }
        if self.terms.iter().any(|term| term.mechanism.has_sharp_cumulant()) {
            let tilt = best_tilt(query, |tilt| composition.cumulant(direction, tilt));
            value = value.strict_min(answer.try_cumulants(composition, tilt).value());
        }
        Ok(Outcome { value, aim, reading })
    }
}

/// Refuses a step of the user's that would need too many points.
pub fn check_step(name: &str, step: f64, finest: f64) -> Result<()> {
    if step >= finest {
        return Ok(());
    }
    refuse(name, &format!("at least {:.1e} for this transcript", PRINTING_MARGIN * finest), step)
}

pub fn sum_of(
    composition: &Composition,
    grid: &Grid,
    schedule: &Schedule,
    direction: Direction,
    tilt: f64,
) -> Result<Sum<UpperLaw>> {
    let count = |term: usize| composition.terms()[term].count;
    schedule.total(grid, count, |term, cut| composition.one_run(term, direction, tilt, cut))
}

/// About what share of `epsilon` is due to round-off and cuts, and not to the law.
pub fn blur(reading: &Reading, epsilon: f64) -> f64 {
    if epsilon.is_infinite() {
        return f64::INFINITY;
    }
    let (law, tilt, infinite) = (&reading.law, reading.law.kind.tilt, reading.infinite.value());
    let finite =
        (reading.delta(epsilon).value() - infinite).strict_max(LEAST_FINITE_PART * infinite);
    // The allowance is spread evenly, and only the part just above `epsilon` counts.
    let nearby = (1.0 / (tilt * (tilt + 1.0) * law.step * law.mass.len() as f64)).strict_min(1.0);
    let tilted = law.noise * nearby + (law.slack * chernoff::ln_constant(tilt).exp()).value();
    let share = (tilted.ln() + law.ln_untilt(Lower::new(epsilon)).value() - finite.ln()).exp();
    if share > BLINDING {
        share
    } else {
        share / (DAMPING.0 * tilt * epsilon).clamp(1.0, DAMPING.1)
    }
}

/// The method at the nodes that weigh most under a tilt.
pub fn leading_method(part: &Discretised, direction: Direction, tilt: f64) -> Method {
    let profile = &part.profiles[direction as usize];
    let floor = profile.deltas[profile.deltas.len() - 1].value();
    let weight = |&node: &usize| {
        (profile.deltas[node].value() - floor).strict_max(0.0).ln() + tilt * part.losses[node]
    };
    let heaviest = (0..part.losses.len()).rev().max_by(|a, b| weight(a).total_cmp(&weight(b)));
    profile.methods[heaviest.expect("there is a node")]
}
