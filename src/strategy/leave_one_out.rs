//! Epsilon without each step, in a number of convolutions linear in the number of steps.
//!
//! The steps are summed in a tree. Going back down, a node's complement is its parent's
//! complement plus its sibling.

use std::collections::HashMap;

use super::Settings;
use super::draft::{Draft, MOST_BLUR, blur};
use super::schedule::{Partial, Schedule};
use super::solve::{self, Composed, Solution};
use crate::bound::{Strict, Upper};
use crate::error::Result;
use crate::exec::Cancel;
use crate::kernel::answer::Answer;
use crate::kernel::law::UpperLaw;
use crate::kernel::reading::Reading;
use crate::kernel::{Ceiling, Direction, Query, Term, chance_of_any};

/// The composed law stands for the answer if it is within this many times the accuracy of it.
const FAITHFUL: f64 = 2.0;
/// The shared grid and tilt suit a rest that keeps at least this share of epsilon.
const LEAST_REST: f64 = 0.7;

/// A step that occurs `copies` times in the transcript.
pub struct Group {
    pub terms: Vec<Term>,
    pub copies: u64,
}

/// The terms of all groups, with equal mechanisms joined.
fn joined(groups: &[Group]) -> Vec<Term> {
    let mut places = HashMap::new();
    let mut terms: Vec<Term> = Vec::new();
    for group in groups {
        for term in &group.terms {
            let place = *places.entry(term.identity()).or_insert(terms.len());
            if place == terms.len() {
                terms.push(Term { count: 0, ..term.clone() });
            }
            terms[place].count += term.count * group.copies;
        }
    }
    terms
}

/// For each group, how much epsilon falls without one copy of it. `None` marks a step without
/// which the shared grid and tilt no longer suit, so that it needs a query of its own.
/// There must be at least two groups, each with a term.
pub fn gains(
    groups: &[Group],
    whole: &Solution,
    delta: f64,
    settings: Settings,
    cancel: &Cancel,
) -> Result<Vec<Option<f64>>> {
    let (terms, query) = (joined(groups), Query::EpsilonAt { delta });
    let same = |a: &Term, b: &Term| a.identity() == b.identity() && a.count == b.count;
    let reusable = |known: &[Term]| {
        known.len() == terms.len() && known.iter().zip(&terms).all(|(a, b)| same(a, b))
    };
    let fresh;
    let composed = if let Some(composed) =
        whole.composed.as_ref().filter(|composed| reusable(composed.composition.terms()))
    {
        composed
    } else {
        let draft =
            Draft::new(&terms, delta - Ceiling::of(&terms).delta.value(), settings, cancel)?;
        fresh = solve::compose(draft, &mut Answer::each(&terms, query), query)?;
        &fresh
    };
    let places = composed.composition.terms().iter().enumerate();
    let places = &places.map(|(place, term)| (term.identity(), place)).collect();
    let schedule = composed.grid.schedule(cancel);
    let mut total = 0.0f64;
    let mut without = vec![Some(0.0f64); groups.len()];
    for &direction in Term::directions(&terms) {
        let (all, each) =
            Walk { composed, schedule, groups, places, direction, delta, settings }.run()?;
        total = total.strict_max(all);
        for (worst, (value, trusted)) in without.iter_mut().zip(each) {
            *worst = worst
                .filter(|&worst| trusted || value <= worst)
                .map(|worst| worst.strict_max(value));
        }
    }
    // Where another bound beat the composed law, differences within that law say little.
    let faithful = (total - whole.value.value()).abs() <= FAITHFUL * settings.accuracy * total;
    let gain = |rest: f64| (total - rest).strict_max(0.0);
    Ok(without
        .iter()
        .map(|rest| rest.filter(|&rest| faithful && rest >= LEAST_REST * total).map(gain))
        .collect())
}

enum Children {
    Group(usize),
    Pair(Box<[Tree; 2]>),
}

struct Tree {
    sum: Sum,
    children: Children,
}

#[derive(Clone)]
struct Sum {
    partial: Partial<UpperLaw>,
    infinite: Upper,
}

struct Walk<'a> {
    composed: &'a Composed,
    schedule: Schedule<'a>,
    groups: &'a [Group],
    /// Each mechanism's place in the composition.
    places: &'a HashMap<usize, usize>,
    direction: Direction,
    delta: f64,
    settings: Settings,
}

impl Walk<'_> {
    /// Epsilon with every step, and for each group epsilon without it and whether that is sharp.
    fn run(&self) -> Result<(f64, Vec<(f64, bool)>)> {
        let step = |&group: &usize| {
            self.composed.grid.steps[self.places[&self.groups[group].terms[0].identity()]]
        };
        let mut order: Vec<usize> = (0..self.groups.len()).collect();
        order.sort_by(|a, b| step(a).total_cmp(&step(b)));
        let tree = self.build(&order)?;
        let mut each = vec![(0.0, false); order.len()];
        for (group, answer) in order.iter().zip(self.descend(&tree, None)?) {
            each[*group] = answer;
        }
        Ok((self.read(tree.sum).0, each))
    }

    fn copies(&self, group: usize, copies: u64) -> Result<Sum> {
        let (Composed { composition, grid, outcomes, .. }, direction) =
            (self.composed, self.direction);
        let runs_of = |term: &Term| {
            let (place, count) = (self.places[&term.identity()], term.count * copies);
            (
                place,
                count,
                grid.shares[place] * count as f64 / composition.terms()[place].count as f64,
            )
        };
        let runs: Vec<_> = self.groups[group].terms.iter().map(runs_of).collect();
        let tilt = outcomes[direction as usize].aim.tilt;
        let partial =
            self.schedule.tree(&runs, &|term, cut| composition.law(term, direction, tilt, cut))?;
        let chances = runs
            .iter()
            .map(|&(place, count, _)| (composition.part(place).along(direction).infinite, count));
        Ok(Sum { partial, infinite: chance_of_any(chances) })
    }

    fn add(&self, a: &Sum, b: Option<&Sum>) -> Result<Sum> {
        let Some(b) = b else { return Ok(a.clone()) };
        let infinite = chance_of_any([(a.infinite, 1), (b.infinite, 1)]);
        Ok(Sum { partial: self.schedule.merge(&a.partial, &b.partial)?, infinite })
    }

    fn build(&self, order: &[usize]) -> Result<Tree> {
        if let [group] = *order {
            return Ok(Tree {
                sum: self.copies(group, self.groups[group].copies)?,
                children: Children::Group(group),
            });
        }
        let (left, right) = order.split_at(order.len() / 2);
        let (left, right) = rayon::join(|| self.build(left), || self.build(right));
        let pair = [left?, right?];
        Ok(Tree {
            sum: self.add(&pair[0].sum, Some(&pair[1].sum))?,
            children: Children::Pair(Box::new(pair)),
        })
    }

    fn descend(&self, tree: &Tree, outside: Option<&Sum>) -> Result<Vec<(f64, bool)>> {
        match &tree.children {
            &Children::Group(group) => {
                let rest = match self.groups[group].copies - 1 {
                    0 => outside.expect("there is another group").clone(),
                    copies => self.add(&self.copies(group, copies)?, outside)?,
                };
                Ok(vec![self.read(rest)])
            }
            Children::Pair(pair) => {
                let side = |own: usize| {
                    self.descend(&pair[own], Some(&self.add(&pair[1 - own].sum, outside)?))
                };
                let (left, right) = rayon::join(|| side(0), || side(1));
                Ok([left?, right?].concat())
            }
        }
    }

    fn read(&self, sum: Sum) -> (f64, bool) {
        let reading = Reading::new(sum.partial.law, sum.infinite);
        let epsilon = reading.answer(Query::EpsilonAt { delta: self.delta }).value();
        (epsilon, blur(&reading, epsilon) <= MOST_BLUR * self.settings.accuracy)
    }
}
