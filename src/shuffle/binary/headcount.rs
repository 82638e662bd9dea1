//! How few of some users can turn up, when each does so independently.

use super::noise::Spread;
use crate::bound::count::Count;
use crate::bound::window::Window;
use crate::bound::{Lower, Tail, Upper};

/// Up to this variance the exact law is worked out. Past it, Bernstein's bound is close.
const LITTLE_VARIANCE: f64 = 2e4;

/// The law of the sum of one independent count for each group. There is at least one.
pub fn law_of_sum<T>(groups: &[T], law: &impl Fn(&T) -> Window, tail: Tail) -> Window {
    if let [group] = groups {
        return law(group);
    }
    let (left, right) = groups.split_at(groups.len() / 2);
    law_of_sum(left, law, tail).plus(&law_of_sum(right, law, tail), tail)
}

/// The least value that the count exceeds with probability at most `chance`. `None` if more than
/// that was cut.
pub fn quantile(law: &Window, chance: Lower) -> Option<u64> {
    let mut above = law.cut.value();
    let is_known = above <= chance.value();
    // A window's error is many roundings for each entry, so twice that covers this sum too.
    let within = law.mass.iter().rev().take_while(|&mass| {
        above += mass * (1.0 + 2.0 * law.error);
        above <= chance.value()
    });
    is_known.then(|| (law.last() - within.count() as i64).max(0) as u64)
}

pub struct Headcount {
    pub users: u64,
    pub spread: Spread,
    /// The law of the number who do not turn up.
    missing: Option<Window>,
}

impl Headcount {
    /// From some `(users, chance)`. Chances below about `tail` are not resolved.
    pub fn new(groups: &[(u64, f64)], tail: Tail) -> Self {
        let (mut users, mut spread) = (0, Spread::default());
        for &(count, chance) in groups {
            users += count;
            spread.add(count, 1.0, [chance, 1.0 - chance]);
        }
        let tail = tail.part(8.0 * groups.len() as f64);
        let law = |&(count, chance): &(u64, f64)| match chance < 1.0 {
            true => Count::of_successes(count, chance).window(tail),
            false => Window::point(count as i64),
        };
        let missing = (spread.variance().value() < LITTLE_VARIANCE)
            .then(|| law_of_sum(groups, &law, tail).subtracted_from(users as i64));
        Self { users, spread, missing }
    }

    /// Fewer turn up with probability at most `e^-level`.
    pub fn fewest(&self, level: f64) -> u64 {
        let missing = self.missing.as_ref().and_then(|law| quantile(law, Lower::new(-level).exp()));
        let estimated = || self.spread.range(Upper::ONE, level).low.at_least(0.0).value() as u64;
        missing.map_or_else(estimated, |missing| self.users - missing)
    }
}
