//! How many users are copies of one anchor user, after thinning. See docs/sampled-users.md.
//!
//! A larger chance of being a copy is never worse. So whatever the users' rates, the worst ones to
//! lose to the adversary are those with the largest chances.

use super::headcount::Headcount;
use super::noise::Spread;
use crate::bound::ladder::Ladder;
use crate::bound::{Lower, Strict, Tail, Upper};
use crate::shuffle::mixture::{fine_levels, is_close};
use crate::shuffle::population::Tier;
use crate::shuffle::thinning::{CAUTION, best_anchor, chance_to_copy, sampled_rate};

/// Up to this many tiers, each is tried as the anchor.
const FEW_TIERS: usize = 32;
/// For the exact law of their number, users are merged into so many runs of similar chances.
const MOST_RUNS: usize = 256;

pub struct Copies {
    /// Its count is at least the mean number of copies, rounded down.
    pub anchor: Tier,
    pub spread: Spread,
    /// Their number, if it is not random.
    pub certain: Option<u64>,
    /// Users, and the least of their chances.
    runs: Vec<(u64, f64)>,
}

impl Copies {
    /// Among sorted `tiers`, of whom any `lost` may be missing. `None` if there are no tiers.
    pub fn new(tiers: &[Tier], lost: u64) -> Option<Self> {
        let rate = sampled_rate(tiers);
        if tiers.len() > FEW_TIERS {
            return Some(Self::of(best_anchor(tiers, Tier::flipped, Tier::variance), tiers, lost));
        }
        let worth = |copies: &Self| {
            (copies.mean() - CAUTION * copies.deviation()).strict_max(0.5 * copies.mean())
                * copies.anchor.variance()
        };
        let each = tiers.iter().map(|&tier| Self::of(Tier { rate, ..tier }, tiers, lost));
        each.max_by(|a, b| worth(a).total_cmp(&worth(b)))
    }

    fn of(anchor: Tier, tiers: &[Tier], mut lost: u64) -> Self {
        let mut groups: Vec<(u64, f64)> = tiers
            .iter()
            .map(|&tier| (tier.count, chance_to_copy(tier, anchor, Tier::flipped)))
            .collect();
        groups.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut spread = Spread::default();
        for (count, chance) in &mut groups {
            let taken = lost.min(*count);
            (*count, lost) = (*count - taken, lost - taken);
            spread.add(*count, 1.0, [*chance, 1.0 - *chance]);
        }
        let merged = |run: &[(u64, f64)]| (run.iter().map(|it| it.0).sum(), run[run.len() - 1].1);
        let runs = groups.chunks(groups.len().div_ceil(MOST_RUNS)).map(merged).collect();
        let count = spread.mean().high.value() as u64;
        let sure = |&(count, chance): &(u64, f64)| match chance {
            1.0 => Some(count),
            _ => (count == 0 || chance == 0.0).then_some(0),
        };
        let certain = groups.iter().map(sure).sum();
        Self { anchor: Tier { count, ..anchor }, spread, certain, runs }
    }

    fn mean(&self) -> f64 {
        self.spread.mean().low.value()
    }

    fn deviation(&self) -> f64 {
        self.spread.variance().value().sqrt()
    }

    /// The relative standard deviation of their number.
    pub fn doubt(&self) -> f64 {
        self.deviation() / self.mean().strict_max(1.0)
    }

    /// For a level, a number that they fall short of with probability at most `e^-level`.
    pub fn fewest(&self, tail: Tail, tolerance: f64) -> impl Fn(f64) -> u64 {
        let is_in_doubt = self.doubt() > tolerance;
        let exact = is_in_doubt.then(|| Headcount::new(&self.runs, tail.part(100)));
        move |level| {
            let estimated: Lower = self.spread.range(Upper::ONE, level).low.at_least(0.0);
            let counted = exact.as_ref().map_or(0, |exact| exact.fewest(level));
            counted.max(estimated.value().ceil() as u64)
        }
    }

    /// Cases for their number, which give up about `tolerance` of it by being few.
    pub fn cases(&self, tail: Tail, tolerance: f64) -> Ladder<u64> {
        if let Some(copies) = self.certain {
            return Ladder::certain(copies);
        }
        let fewest = self.fewest(tail, tolerance);
        let close = |&(level, a): &(f64, u64), &(_, b): &(f64, u64)| {
            is_close(level, share_lost(a, b), tail, tolerance)
        };
        Ladder::at_levels(fine_levels(), tail, |level| (level, fewest(level)), close)
            .map(|(_, copies)| copies)
    }
}

/// The share of `more` that `fewer` lacks.
pub fn share_lost(more: u64, fewer: u64) -> f64 {
    more.saturating_sub(fewer) as f64 / more.max(1) as f64
}
