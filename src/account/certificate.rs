//! An epsilon with its evidence: a lower bound, each step's share, and how each was bounded.

use rayon::prelude::*;

use super::{Accountant, Planned, assumptions, attribution};
use crate::attack::Attack;
use crate::bound::{Strict, Upper};
use crate::error::Result;
use crate::exec::Cancel;
use crate::kernel::{Ceiling, Query, Term};
use crate::plan::Plan;
use crate::strategy::solve::solve;

/// Stands for the witness of a step that has none.
pub const NO_ATTACK: &str = "no real pair is defined, so this counts as 0";

#[derive(Debug, Clone)]
#[cfg_attr(feature = "python", derive(pyo3::IntoPyObject))]
pub struct Certificate {
    pub epsilon: f64,
    /// What one concrete pair of datasets leaks.
    pub epsilon_lower: f64,
    pub delta: f64,
    /// At least the chance of an output that only one of the datasets can give.
    pub exposure_chance: f64,
    /// The finest step of the loss grid, or 0 if none was needed.
    pub grid_size: f64,
    /// The position of the user in whom the pair differs, if several rounds tell users apart.
    pub witness_user: Option<u64>,
    /// The step with the largest gain.
    pub dominant_step: Option<usize>,
    // The rest has one entry for each step.
    pub per_step_epsilon: Vec<f64>,
    pub leave_one_out_gain: Vec<f64>,
    pub methods: Vec<String>,
    pub assumptions: Vec<String>,
    pub witnesses: Vec<String>,
}

/// The first few distinct phrases.
fn listed<'a>(phrases: impl Iterator<Item = &'a str>, separator: &str) -> String {
    const MOST: usize = 6;
    let mut distinct = Vec::new();
    for phrase in phrases {
        if distinct.len() <= MOST && !distinct.contains(&phrase) {
            distinct.push(if distinct.len() < MOST { phrase } else { "and more" });
        }
    }
    distinct.join(separator)
}

fn exposure_chance(planned: &Planned, terms: &[Term], epsilon: f64, delta: f64) -> f64 {
    // A round's ceiling counts a user without noise as an infinite loss, and gives it no chance.
    let ceiling = Ceiling::of(terms);
    let mut rounds = planned.events.iter().flat_map(|event| event.rounds());
    let uncounted =
        ceiling.loss == Upper::INFINITY && rounds.any(|round| round.has_noiseless_user());
    let chance = if uncounted { 1.0 } else { ceiling.delta.value() };
    if epsilon.is_finite() { chance.strict_min(delta) } else { chance }
}

impl Certificate {
    pub(super) fn new(
        accountant: &Accountant,
        planned: &Planned,
        delta: f64,
        cancel: &Cancel,
    ) -> Result<Self> {
        let (settings, tier) = (accountant.settings, accountant.tier.as_deref());
        let (terms, query) = (planned.whole.terms(), Query::EpsilonAt { delta });
        let whole = solve(&terms, query, settings, cancel)?;
        let epsilon = whole.value.value();
        let alone = |(step, _): &(Plan, u64)| match planned.places.len() {
            1 => Ok(epsilon),
            // One step is a post-processing of the whole.
            _ => Ok(solve(&step.terms(), query, settings, cancel)?.value.at_most(epsilon).value()),
        };
        let shares = || -> Result<_> {
            let alone: Vec<f64> = planned.steps.par_iter().map(alone).collect::<Result<_>>()?;
            Ok((attribution::gains(planned, &whole, &alone, delta, settings, cancel)?, alone))
        };
        let victim = accountant.victim(&planned.events, &terms);
        let attack = Attack {
            terms: &terms,
            victim,
            delta,
            upper: &whole,
            accuracy: settings.accuracy,
            cancel,
        };
        let (leak, shares) = rayon::join(|| attack.leak(), shares);
        let assumed = |step| assumptions::of_step(step, accountant.relation, tier);
        let assumed: Vec<String> = planned.events.iter().map(assumed).collect::<Result<_>>()?;
        let (leak, (gains, alone)) = (leak?, shares?);
        let places: Vec<Vec<usize>> =
            planned.steps.iter().map(|(step, _)| planned.whole.places_of(step)).collect();
        let witness = |&term: &usize| leak.descriptions[term].as_deref().unwrap_or(NO_ATTACK);
        let each_step = |text: &dyn Fn(usize) -> String| {
            let distinct: Vec<String> = (0..places.len()).map(text).collect();
            planned.places.iter().map(|&step| distinct[step].clone()).collect()
        };
        let rank = |&index: &usize| (gains[planned.places[index]], alone[planned.places[index]]);
        Ok(Self {
            epsilon,
            epsilon_lower: leak.epsilon.value(),
            delta,
            exposure_chance: exposure_chance(planned, &terms, epsilon, delta),
            grid_size: whole.step,
            witness_user: victim.user,
            dominant_step: (0..planned.places.len())
                .reduce(|best, next| if rank(&next) > rank(&best) { next } else { best }),
            per_step_epsilon: planned.places.iter().map(|&step| alone[step]).collect(),
            leave_one_out_gain: planned.places.iter().map(|&step| gains[step]).collect(),
            methods: each_step(&|step| match listed(
                places[step].iter().map(|&term| whole.methods[term].0),
                ", ",
            ) {
                methods if methods.is_empty() => "releases nothing".to_owned(),
                methods => methods,
            }),
            assumptions: each_step(&|step| assumed[step].clone()),
            witnesses: each_step(&|step| listed(places[step].iter().map(witness), ". ")),
        })
    }
}
