//! Columns in classes, by how many revealed senders differ there from the target's first vector.
//!
//! The revealed senders are a uniform sample, so that count bounds the share of the users left who
//! differ too. A class's power is at least the column's weight in the stand-in's mixture.

use crate::bound::{Lower, Strict, Upper, bisect};
use crate::shuffle::sampled_sum::columns::Range;

/// The logarithms of a class's two ends are the first apart, plus the second times their distance from
/// that of all senders, up to the third.
const WIDTH: (f64, f64, f64) = (0.02, 0.15, 0.69);
/// Powers rise by a factor of `1 + 2^-roots`, with at most so many roots.
const MOST_ROOTS: u32 = 5;
/// The last class takes every count that allows at most this many times the weight of a count of 0.
const LIKE_NONE: f64 = 1.05;
/// The number of users who differ is found to this relative error.
const COUNT_ERROR: f64 = 1e-3;

pub struct Class {
    pub counts: Range,
    /// The most weight of one of its columns. It is positive, and at most the power.
    pub weight: f64,
    pub power: Lower,
    /// The next class's power is `1 + 2^-roots` times as large, or else the same.
    pub roots: Option<u32>,
}

/// What ties the weight of a column to its count.
pub struct Tie {
    pub users: u64,
    pub senders: Range,
    pub hot: u64,
    /// The tie fails with a chance of at most `e^-level`.
    pub level: f64,
    /// The most weight that the target's second vector gets.
    pub second: f64,
}

/// `draws` draws, each marked with the chance `marked / all`, show at most `seen` marked ones with a
/// chance of at most `e^-x`. That is Hoeffding's bound by relative entropy, which needs no replacement.
fn surprise(seen: u64, draws: u64, marked: u64, all: u64) -> f64 {
    if u128::from(seen) * u128::from(all) >= u128::from(draws) * u128::from(marked) {
        return 0.0;
    }
    let term = |count: u64, of: u64| {
        let expected = Upper::new(of as f64) / all as f64 * draws as f64;
        (Lower::new(count as f64) / expected).ln() * count as f64
    };
    (term(seen, marked) + term(draws - seen, all - marked)).value()
}

impl Tie {
    /// The most weight of a column with at most this count.
    fn weight(&self, count: u64) -> f64 {
        let Self { users, senders, .. } = *self;
        let (others, revealed) = (users - 1, senders.0 - 1);
        if senders.1 == users {
            return 1.0;
        }
        // The tie may fail in the target's columns, and in those of more than one user in `senders.0`.
        let ln_columns = (Upper::new(self.hot as f64) * (senders.0 + 1) as f64).ln();
        let level = (ln_columns + self.level).value();
        // The count has the same law if the users who differ are the ones who are drawn.
        let is_excluded = |differing: f64| {
            let differing = differing.ceil() as u64;
            surprise(count, revealed, differing, others) >= level
                || surprise(count, differing, revealed, others) >= level
        };
        let differing = bisect(count as f64, others as f64, COUNT_ERROR, is_excluded).ceil() as u64;
        let left = (differing - count).max(others.div_ceil(senders.0));
        let share = Upper::new(left as f64) / (users - senders.1) as f64;
        (share * (Upper::ONE - self.second).value() + self.second).at_most(1.0).value()
    }

    /// They cover every count, and ascend. The last power is 1.
    pub fn classes(&self) -> Vec<Class> {
        let (revealed, lightest) = (self.senders.0 - 1, self.weight(0));
        let mut classes: Vec<Class> = Vec::new();
        let (mut next, mut power) = (Some(revealed), Lower::ONE);
        while let Some(most) = next {
            let depth = ((revealed + 1) as f64 / (most + 1) as f64).ln();
            let width = (WIDTH.0 + WIDTH.1 * depth).strict_min(WIDTH.2);
            // A smaller count never allows more weight, but a search may stop later.
            let weight =
                classes.iter().map(|class| class.weight).fold(self.weight(most), f64::strict_min);
            let is_last = lightest < 1.0 && weight <= LIKE_NONE * lightest;
            let fewest = if is_last { 0 } else { (most as f64 * (-width).exp()).ceil() as u64 };
            let lowered = |roots: u32| power / (1.0 + 0.5f64.powi(roots as i32));
            let roots = (0..=MOST_ROOTS).find(|&roots| lowered(roots).value() >= weight);
            power = roots.map_or(power, lowered);
            classes.push(Class { counts: (fewest, most), weight, power, roots });
            next = fewest.checked_sub(1);
        }
        classes.reverse();
        classes
    }
}
