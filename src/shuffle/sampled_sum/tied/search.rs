//! The worst dataset of a strip, by branch and bound at each `gamma`.
//!
//! The result is the largest bound over sets that cover the strip, wherever the search stops. Each
//! `gamma` starts afresh, so that its bound does not depend on which others are asked.

use std::sync::OnceLock;

use super::bracket::Bracket;
use super::datasets::{Datasets, Strip};
use super::replaced::Replaced;
use super::sample::{Level, Sample};
use crate::bound::{Strict, Upper};

/// A search splits at most this many sets, over the root of the tolerance.
const MOST_SPLITS: f64 = 5.0;
/// While its bound is this many times what it can reach, it splits up to the second times as many.
const FAR_ABOVE: (f64, usize) = (4.0, 3);
/// It stops within this share of the tolerance of a typical sample at a corner.
const CLOSE: f64 = 0.5;
/// A level's failure is negligible at this many tolerances of what the search can reach.
const NEGLIGIBLE_FAILURE: f64 = 1.0;
/// Inner levels are tried where the outer one's ranges are this many times as wide as the set.
const WORTH_INNER_LEVELS: f64 = 1.3;
/// A set's width costs about itself times these shares of `gamma` and of the deviation of a log ratio,
/// and at most itself.
const SENSITIVITY: (f64, f64) = (0.7, 0.3);
/// Where `gamma` is small every dataset is nearly the worst. There delta may also be higher by this
/// share of what the strip's own width costs.
const PLATEAU: f64 = 0.15;
/// Splitting gains little once the innermost level's ranges are this many times as wide as the set,
/// and its bound is within the second factor of what the search can reach.
const DROWNED: (f64, f64) = (3.0, 1.5);
/// Its grid may cost about this share of that.
const COARSENING: f64 = 0.5;
/// Nor does a narrower level, once failures make up this share of a bound.
const SPENT: f64 = 0.3;
/// Lumping rare atoms may cost this share of the tolerance.
const LUMPING: f64 = 0.05;

/// Which of the target's two vectors is all zeros.
pub type Blank = Option<usize>;

struct Node {
    datasets: Datasets,
    levels: Vec<(Level, OnceLock<Bracket>)>,
    halves: OnceLock<Vec<Node>>,
}

pub struct Search<'a> {
    sample: &'a Sample,
    replaced: Option<&'a Replaced>,
    blank: Blank,
    deviation: f64,
    /// The share by which delta may be higher, besides the tolerance.
    plateau: f64,
    /// How many budgets of splits a search may spend while it is far above.
    budgets: usize,
    /// Holds whatever the sample is, so it bounds the cost of a level that fails.
    anything: Bracket,
    corners: Vec<Bracket>,
    root: Node,
}

fn bracket(sample: &Sample, blank: Blank, level: &Level) -> Bracket {
    let columns = [0, 1, 2].map(|kind| match kind {
        _ if blank == Some(kind) => sample.columns.blank.clone(),
        2 => sample.columns.of_the_rest(level.ones[kind]),
        _ => sample.columns.of_one(level.ones[kind]),
    });
    Bracket::new(columns, level.weights, sample.users)
}

impl Node {
    fn new(sample: &Sample, datasets: Datasets) -> Self {
        let levels = sample.levels(datasets.counts()).into_iter();
        Self {
            datasets,
            levels: levels.map(|level| (level, OnceLock::new())).collect(),
            halves: OnceLock::new(),
        }
    }
}

impl<'a> Search<'a> {
    /// `None` if the strip has no dataset.
    pub fn new(
        sample: &'a Sample,
        replaced: Option<&'a Replaced>,
        strip: Strip,
        blank: Blank,
        deviation: f64,
    ) -> Option<Self> {
        let datasets = Datasets::of(strip, sample.users - 1)?;
        let corner = |counts| bracket(sample, blank, &sample.typical(counts));
        Some(Self {
            deviation,
            // A narrow strip only has to be close in its bulk.
            budgets: if strip == Strip::WHOLE { FAR_ABOVE.1 } else { 1 },
            plateau: PLATEAU * SENSITIVITY.1 * deviation.strict_min(1.0) * (strip.1 - strip.0),
            anything: bracket(sample, blank, &sample.anything()),
            corners: datasets.corners().into_iter().map(corner).collect(),
            root: Node::new(sample, datasets),
            sample,
            replaced,
            blank,
        })
    }

    /// Bounds the mean of the bracket over the samples, for every dataset of the strip.
    pub fn at(&self, gamma: f64) -> Upper {
        let (enough, tolerance) = (self.enough(gamma), self.sample.tolerance);
        let anything = self.anything.at(gamma, 0, self.slack(enough));
        let hinges = self.replaced.and_then(|replaced| replaced.at(gamma));
        let second = |node: &Node| {
            let levels = node.levels.iter().rev().map(|level| &level.0);
            hinges.as_ref().map_or(Upper::INFINITY, |hinges| hinges.within(levels))
        };
        let mut open = vec![(anything.min(second(&self.root)), &self.root)];
        let budget = (MOST_SPLITS / tolerance.sqrt()) as usize;
        for splits in 0..self.budgets * budget {
            let worst =
                (0..open.len()).max_by(|&a, &b| open[a].0.value().total_cmp(&open[b].0.value()));
            let Some(worst) = worst else { break };
            let (bound, node) = open[worst];
            if bound.value() <= enough
                || splits >= budget && bound.value() <= FAR_ABOVE.0 * enough
                || self.cost_of_width(node, gamma) <= CLOSE
                || bound.value() <= DROWNED.1 * enough && self.is_wider(node, 0, DROWNED.0)
            {
                break;
            }
            open.swap_remove(worst);
            let halves = node.halves.get_or_init(|| {
                node.datasets.halves().map(|half| Node::new(self.sample, half)).collect()
            });
            open.extend(halves.iter().map(|half| match second(half).min(bound) {
                known if known.value() <= enough => (known, half),
                known => (self.bound(half, gamma, anything, enough).min(known), half),
            }));
        }
        open.iter().map(|each| each.0).fold(Upper::ZERO, Upper::max)
    }

    /// What the corners reach at a slightly smaller epsilon.
    fn enough(&self, gamma: f64) -> f64 {
        let Sample { users, senders, tolerance, tail, .. } = *self.sample;
        let epsilon = (gamma * (senders.0 as f64 / users as f64)).ln_1p();
        let nearby = gamma * (-CLOSE * tolerance * (1.0 + epsilon)).exp();
        let higher = |reached: f64, corner: &Bracket| {
            reached.strict_max(corner.at(nearby, 0, self.slack(reached)).value())
        };
        self.corners.iter().fold(tail.mass(), higher) * (1.0 + CLOSE * tolerance + self.plateau)
            + tail.mass()
    }

    /// In tolerances.
    fn cost_of_width(&self, node: &Node, gamma: f64) -> f64 {
        let sensitivity = (SENSITIVITY.0 * gamma + SENSITIVITY.1 * self.deviation).strict_min(1.0);
        node.datasets.width() * sensitivity / self.sample.tolerance
    }

    /// Whether a level's ranges are more than so many times as wide as the set's own.
    fn is_wider(&self, node: &Node, level: usize, times: f64) -> bool {
        let widest =
            node.levels[level].0.ones.iter().map(|range| range.1 - range.0).max().unwrap_or(0);
        widest as f64 > times * node.datasets.width() * (self.sample.senders.0 - 1) as f64
    }

    fn slack(&self, reached: f64) -> f64 {
        LUMPING * self.sample.tolerance * reached
    }

    /// The innermost level's bracket, plus what each next one adds times the chance that it is needed.
    fn bound(&self, node: &Node, gamma: f64, anything: Upper, enough: f64) -> Upper {
        let tolerance = self.sample.tolerance;
        // A grid's error grows with the square of its gaps.
        let coarseness = (0.5 * (COARSENING * self.cost_of_width(node, gamma)).log2()) as usize;
        let value = |at: usize| {
            let (level, known) = &node.levels[at];
            known.get_or_init(|| bracket(self.sample, self.blank, level)).at(
                gamma,
                coarseness,
                self.slack(enough),
            )
        };
        let is_safe = |(level, _): &(Level, _)| {
            level.failure.value() * anything.value() <= NEGLIGIBLE_FAILURE * tolerance * enough
        };
        let outermost = node.levels.iter().position(is_safe).unwrap_or(node.levels.len() - 1);
        let has_slack = self.is_wider(node, outermost, WORTH_INNER_LEVELS);
        let (mut best, mut outer, mut excess) = (Upper::INFINITY, anything, Upper::ZERO);
        for at in (0..=outermost).rev() {
            let inner = value(at);
            excess += node.levels[at].0.failure * (outer - inner.value());
            (best, outer) = (best.min(inner + excess), inner);
            if best.value() <= enough || !has_slack || excess.value() > SPENT * best.value() {
                break;
            }
        }
        best
    }
}
