//! Answers one query about a composition. Every candidate is a bound, and the least is returned.

use rayon::prelude::*;

use super::grid::Grid;
use super::setup::{Outcome, Setup};
use super::single::{self, Single};
use super::{Ceiling, Direction, Query, SMALLEST_TAIL, Settings, Term};
use crate::error::Result;
use crate::exec::Cancel;
use crate::numeric::Strict;

const BASIC: &str = "worst-case loss";
/// Below this, delta is treated as 0.
const SMALLEST_DELTA: f64 = 1e10 * SMALLEST_TAIL;
/// No sum of finite losses gets this far, and delta there holds for any larger epsilon too.
const LARGEST_EPSILON: f64 = 1e120;

pub struct Solution<'a> {
    /// An upper bound on what the query asked for.
    pub value: f64,
    /// The direction in which the bound is largest.
    pub direction: Direction,
    /// For each term, the bound that was used.
    pub methods: Vec<&'static str>,
    /// The finest step of the loss grid, or 0 if none was needed.
    pub step: f64,
    pub(super) composed: Option<Composed<'a>>,
}

/// What a composition leaves behind for attribution.
pub(super) struct Composed<'a> {
    pub setup: Setup<'a>,
    pub grid: Grid,
    /// One for each of the setup's directions.
    pub outcomes: Vec<Outcome>,
}

impl Solution<'_> {
    fn basic(terms: &[Term], value: f64) -> Self {
        let loss = |direction| Ceiling::along(terms, direction).loss;
        let reverse = loss(Direction::Reverse) > loss(Direction::Forward);
        let direction = Direction::BOTH[usize::from(reverse)];
        Self { value, direction, methods: vec![BASIC; terms.len()], step: 0.0, composed: None }
    }

    /// Whether the answer is just the sum of the steps' largest losses.
    pub fn is_basic(&self) -> bool {
        self.methods.iter().all(|&method| method == BASIC)
    }

    /// The tilt that suits the query, if there was a composition.
    pub fn tilt(&self) -> Option<f64> {
        self.composed.as_ref().map(|composed| composed.outcomes[self.direction as usize].aim.tilt)
    }
}

pub fn solve<'a>(
    terms: &[Term],
    query: Query,
    settings: Settings,
    cancel: &'a Cancel,
) -> Result<Solution<'a>> {
    let ceiling = Ceiling::of(terms);
    match query {
        Query::EpsilonAt { delta } => {
            let basic = if ceiling.delta <= delta { ceiling.loss } else { f64::INFINITY };
            let spare = delta - ceiling.delta;
            if delta >= 1.0 || basic == 0.0 || spare < SMALLEST_DELTA {
                return Ok(Solution::basic(terms, if delta >= 1.0 { 0.0 } else { basic }));
            }
            let mut solution = solve_near(terms, query, spare, settings, cancel)?;
            solution.value = solution.value.strict_min(basic);
            Ok(solution)
        }
        Query::DeltaAt { epsilon } if epsilon >= ceiling.loss || ceiling.delta >= 1.0 => {
            Ok(Solution::basic(terms, ceiling.delta))
        }
        Query::DeltaAt { epsilon } => {
            let query = Query::DeltaAt { epsilon: epsilon.strict_min(LARGEST_EPSILON) };
            // Tails are cut in proportion to the answer, so look again until the guess is near it.
            let mut expected = 1e-7;
            loop {
                let mut solution = solve_near(terms, query, expected, settings, cancel)?;
                // A smaller figure may have underflowed, and 0 would claim pure privacy.
                solution.value = solution.value.strict_max(f64::MIN_POSITIVE);
                let found = (solution.value - ceiling.delta).strict_max(0.1 * ceiling.delta);
                if found >= 0.1 * expected || expected <= SMALLEST_DELTA {
                    return Ok(solution);
                }
                let resolved = found > 0.1 * settings.accuracy * expected;
                expected = if resolved { 0.5 * found } else { found * expected }
                    .strict_max(SMALLEST_DELTA);
            }
        }
    }
}

/// `delta` is the size of the finite part of delta at the query.
fn solve_near<'a>(
    terms: &[Term],
    query: Query,
    delta: f64,
    settings: Settings,
    cancel: &'a Cancel,
) -> Result<Solution<'a>> {
    if let [Term { mechanism, count: 1 }] = terms
        && settings.grid_size.is_none()
        && !settings.survival
    {
        let along = |direction| match query {
            Query::EpsilonAt { delta: target } => {
                single::epsilon(&**mechanism, direction, (target, delta), settings.accuracy, cancel)
            }
            Query::DeltaAt { epsilon } => {
                single::delta(&**mechanism, direction, (epsilon, delta), settings.accuracy, cancel)
            }
        };
        let mut worst = (along(Direction::Forward)?, Direction::Forward);
        if !mechanism.symmetric() {
            let reverse = along(Direction::Reverse)?;
            if reverse.value > worst.0.value {
                worst = (reverse, Direction::Reverse);
            }
        }
        let (Single { value, method, step }, direction) = worst;
        return Ok(Solution { value, direction, methods: vec![method], step, composed: None });
    }
    compose(terms, query, delta, settings, cancel)
}

/// Chooses a grid from a survey, and a finer one while the answer shows that it is needed.
pub(super) fn compose<'a>(
    terms: &[Term],
    query: Query,
    delta: f64,
    settings: Settings,
    cancel: &'a Cancel,
) -> Result<Solution<'a>> {
    const MOST_PASSES: u32 = 5;
    let mut setup = Setup::survey(terms, delta, settings, cancel)?;
    let mut aim = setup.first_aim(query);
    let seeks_epsilon = matches!(query, Query::EpsilonAt { .. });
    if seeks_epsilon {
        // Chernoff's bound typically overstates epsilon by this much.
        aim.epsilon *= 0.85;
    }
    let mut grid = setup.choose_grid(&aim)?;
    let mut value = f64::INFINITY;
    for pass in 1.. {
        setup.refine(&grid)?;
        let along = |&direction: &Direction| setup.compose(&grid, direction, query, aim.tilt);
        let outcomes: Vec<Outcome> =
            setup.directions().par_iter().map(along).collect::<Result<_>>()?;
        let reverse = outcomes.get(1).is_some_and(|outcome| outcome.value > outcomes[0].value);
        let worst = &outcomes[usize::from(reverse)];
        (value, aim) = (value.strict_min(worst.value), worst.aim.clone());
        if seeks_epsilon {
            aim.epsilon = value.strict_min(aim.epsilon.strict_max(0.5 * value));
        }
        let again = value > 0.0 && value.is_finite() && pass < MOST_PASSES;
        let shrank = again && setup.cut_above(if seeks_epsilon { value } else { aim.epsilon });
        let finer = again.then(|| setup.choose_grid(&aim)).transpose()?;
        match finer.filter(|finer| shrank || finer.improves_on(&grid)) {
            Some(finer) => grid = finer,
            None => {
                return Ok(Solution {
                    value,
                    direction: Direction::BOTH[usize::from(reverse)],
                    methods: setup.parts.iter().map(|part| part.method).collect(),
                    step: settings.grid_size.unwrap_or(grid.steps[grid.order()[0]]),
                    composed: Some(Composed { setup, grid, outcomes }),
                });
            }
        }
    }
    unreachable!("the last pass returns")
}
