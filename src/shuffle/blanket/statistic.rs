//! Chooses a whole-number score for each output. Any choice gives a real attack.
//!
//! `P - g Q` of a shuffled outcome is proportional to the sum over its reports of
//! `(P(y) - g Q(y)) / R(y)`, where `R` is the others' law. The scores follow that.

use crate::bound::{Strict, UNDERFLOW};

/// Scores are capped at this many times the largest gain, plus this many standard deviations of gains.
const SCORE_CAP: (f64, f64) = (2.0, 10.0);
/// Each number of levels that is tried is this many times the one before, up to the second.
const LEVELS: (f64, f64) = (1.25, 1e7);
/// The fewest levels are taken that waste at most this share of the variance.
const WASTE: f64 = 1e-4;
/// A rarer output gets no score.
const RAREST_SCORED: f64 = 1e-100;

/// One output's chances under the target's two inputs, and for another user.
pub struct Column {
    pub target: [f64; 2],
    pub others: f64,
}

/// Scores of size at most `most`, aimed at `e^epsilon = odds`. If the best ones clip some large
/// scores, a second set follows that does not.
pub fn scores(columns: &[Column], users: f64, odds: f64, most: f64) -> Vec<Vec<i64>> {
    if columns.is_empty() {
        return vec![Vec::new()];
    }
    let ideal = ideal(columns, users, odds);
    let largest = ideal.iter().map(|score| score.abs()).fold(UNDERFLOW, f64::strict_max);
    let at = |levels: f64| -> Vec<f64> {
        ideal.iter().map(|score| (score / largest * levels).round().clamp(-most, most)).collect()
    };
    // The squared correlation with the ideal, where an output counts as sent at least once.
    let weights: Vec<f64> =
        columns.iter().map(|it| it.others + (it.target[0] + it.target[1]) / users).collect();
    let total: f64 = weights.iter().sum();
    let mean = |of: &dyn Fn(usize) -> f64| {
        weights.iter().enumerate().map(|(y, weight)| weight * of(y)).sum::<f64>() / total
    };
    let damped = |y: usize| ideal[y] / largest * columns[y].others / (weights[y] + UNDERFLOW);
    let fit = |levels: f64| {
        let scores = at(levels);
        let centre = mean(&|y| scores[y]);
        mean(&|y| damped(y) * (scores[y] - centre)).powi(2)
            / (mean(&|y| (scores[y] - centre).powi(2)) + UNDERFLOW)
    };
    let next = |levels: &f64| Some((LEVELS.0 * levels).floor().strict_max(levels + 1.0));
    let tried = std::iter::successors(Some(1.0), next).take_while(|&levels| levels < LEVELS.1);
    let fits: Vec<(f64, f64)> = tried.map(|levels| (levels, fit(levels))).collect();
    let best = fits.iter().map(|fit| fit.1).fold(0.0, f64::strict_max);
    let levels = fits.iter().find(|fit| fit.1 >= (1.0 - WASTE) * best).map_or(1.0, |fit| fit.0);
    // Where some output is seldom sent, correlation says little, and the finest scores are safest.
    let is_lumpy =
        columns.iter().any(|it| it.others * users < most && it.target[0] != it.target[1]);
    let each =
        [levels].into_iter().chain((levels > most || (is_lumpy && levels < most)).then_some(most));
    each.map(|levels| at(levels).into_iter().map(|score| score as i64).collect()).collect()
}

/// Counted from the commonest output's.
fn ideal(columns: &[Column], users: f64, odds: f64) -> Vec<f64> {
    let gain = |Column { target: [p, q], others }: &Column| {
        if *others > RAREST_SCORED { (p - odds * q) / others } else { 0.0 }
    };
    let commonest = columns.iter().max_by(|a, b| a.others.total_cmp(&b.others)).map_or(0.0, gain);
    let ideal: Vec<f64> = columns.iter().map(|column| gain(column) - commonest).collect();
    // A score far below what the gains can make up for decides the test alone, so it is capped.
    let squares =
        ideal.iter().zip(columns).map(|(score, it)| it.others * score.strict_max(0.0).powi(2));
    let cap = SCORE_CAP.0 * ideal.iter().copied().fold(0.0, f64::strict_max)
        + SCORE_CAP.1 * (users * squares.sum::<f64>()).sqrt();
    ideal.into_iter().map(|score| if cap > 0.0 { score.strict_max(-cap) } else { score }).collect()
}
