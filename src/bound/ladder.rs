//! A mixture of very many cases, bounded by a few.

use super::window::Window;
use super::{Lower, Strict, Tail, Upper};

/// Levels start where a bound fails half the time, and each is this line of the one before.
const FIRST_LEVEL: f64 = 0.7;
const LEVEL_GROWTH: (f64, f64) = (1.7, 0.8);
/// A level this near the last one is not worth a rung.
const NEAR_THE_TOP: f64 = 0.8;

/// One case of a mixture.
#[derive(Debug, Clone, Copy)]
pub struct Rung<T> {
    /// The case's probability.
    pub weight: Upper,
    pub value: T,
}

/// Cases that bound a mixture, and the probability that none of them covers.
pub struct Ladder<T> {
    pub rungs: Vec<Rung<T>>,
    pub uncovered: Upper,
}

impl<T> Ladder<T> {
    pub fn certain(value: T) -> Self {
        Self { rungs: vec![Rung { weight: Upper::ONE, value }], uncovered: Upper::ZERO }
    }

    pub fn map<U>(self, convert: impl Fn(T) -> U) -> Ladder<U> {
        let convert = |Rung { weight, value }| Rung { weight, value: convert(value) };
        Ladder { rungs: self.rungs.into_iter().map(convert).collect(), uncovered: self.uncovered }
    }

    /// The same cases, if they hold except with this chance.
    pub fn unless(self, failure: Upper) -> Self {
        Self { uncovered: self.uncovered + failure, ..self }
    }

    /// The mixture's bounds, from as many for each rung.
    pub fn weigh(&self, each: &[Vec<Upper>]) -> Vec<Upper> {
        assert_eq!(each.len(), self.rungs.len());
        let mut totals = vec![self.uncovered.value(); each[0].len()];
        for (rung, bounds) in self.rungs.iter().zip(each) {
            let weight = rung.weight.value();
            totals
                .iter_mut()
                .zip(bounds)
                .for_each(|(total, bound)| *total += weight * bound.value());
        }
        // One rounding for each term of a sum, and one within it. What is uncovered outweighs underflow.
        totals.into_iter().map(|total| Upper::counted(total, each.len() as f64 + 1.0)).collect()
    }

    /// `worst(level)` must be at least as bad as the truth except with probability `e^-level`,
    /// and get worse with the level. The truth is then stochastically better than the ladder.
    /// A rung that is `close` to the next one hands over its weight.
    pub fn from_levels(
        tail: Tail,
        worst: impl Fn(f64) -> T,
        close: impl Fn(&T, &T) -> bool,
    ) -> Self {
        let next = |level: &f64| Some(LEVEL_GROWTH.0 * level + LEVEL_GROWTH.1);
        Self::at_levels(std::iter::successors(Some(FIRST_LEVEL), next), tail, worst, close)
    }

    /// The same, at as many of these rising levels as the tail needs.
    pub fn at_levels(
        levels: impl Iterator<Item = f64>,
        tail: Tail,
        worst: impl Fn(f64) -> T,
        close: impl Fn(&T, &T) -> bool,
    ) -> Self {
        let top = tail.risk(1).level;
        let mut rungs: Vec<Rung<T>> = Vec::new();
        let mut merged_from: Option<T> = None;
        let mut beyond = Upper::ONE;
        for level in levels.take_while(|&level| level < NEAR_THE_TOP * top).chain([top]) {
            // What is left for the worse rungs is rounded up, and from here on taken as exact.
            let (value, rest) = (worst(level), Upper::new(-level).exp().min(beyond));
            let mut weight = beyond - Lower::new(rest.value());
            let previous = rungs.last().map(|rung| merged_from.as_ref().unwrap_or(&rung.value));
            if previous.is_some_and(|previous| close(previous, &value)) {
                let rung = rungs.pop().expect("there is a previous rung");
                weight += rung.weight;
                merged_from = merged_from.or(Some(rung.value));
            } else {
                merged_from = None;
            }
            rungs.push(Rung { weight, value });
            beyond = rest;
        }
        Self { rungs, uncovered: beyond }
    }
}

impl Ladder<(u64, u64)> {
    /// Groups a count's values into ranges `(least, most)`. Their relative width is `width` at
    /// the mode, and grows in the tails, where they weigh less.
    pub fn from_window(window: &Window, width: f64) -> Self {
        let peak = window.mass.iter().copied().fold(0.0, f64::strict_max);
        let mut rungs = Vec::new();
        let mut start = 0;
        while start < window.mass.len() {
            let least = window.first as u64 + start as u64;
            let fits = |end: usize| {
                let likeliest = window.mass[start].strict_max(window.mass[end]);
                let stretch = 1.0 + 0.5 * (peak / likeliest).ln();
                let short_of_the_mode = window.mass[end] < peak || stretch == 1.0;
                (end - start) as f64 <= width * stretch * least as f64 && short_of_the_mode
            };
            let end = (start + 1..window.mass.len()).find(|&end| !fits(end));
            let range = &window.mass[start..end.unwrap_or(window.mass.len())];
            let weight = window.at_most(range.iter().copied());
            rungs.push(Rung { weight, value: (least, least + range.len() as u64 - 1) });
            start += range.len();
        }
        Self { rungs, uncovered: window.cut }
    }
}
