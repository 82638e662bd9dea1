//! Unequal users, thinned to equal ones.
//!
//! Every user is, with some probability, a copy of one anchor user, and otherwise does something
//! that does not depend on the target. Reveal which, and leave out all but the copies. A user
//! noisier than the anchor is a mixture of the anchor over its inputs. A quieter or rarer one is a
//! copy with probability `(rate / anchor's rate) * (floor / anchor's floor)`, where the floor is
//! the least chance of any one report.

use super::population::Tier;
use crate::bound::concentration::bernstein_deviation;
use crate::bound::ladder::Ladder;
use crate::bound::{Lower, Strict, Upper};
use crate::kernel::Request;

/// An anchor with a smaller floor is chosen as if nobody quieter could copy it.
const LEAST_USEFUL_FLOOR: f64 = 1e-12;
/// A smaller floor has lost its relative accuracy.
const LEAST_FLOOR: f64 = 1e-290;
/// An anchor is judged by its number of thinned copies, less this many standard deviations.
pub const CAUTION: f64 = 2.0;

pub struct Thinning {
    pub anchor: Tier,
    /// The users who are always copies; the mean and variance of the number of the others.
    sure: u64,
    mean: Lower,
    variance: Upper,
}

/// The anchor's rate. Those who are always present cannot stand in for a sampled target, unless all are.
pub fn sampled_rate(tiers: &[Tier]) -> f64 {
    let sampled = tiers.iter().map(|tier| tier.rate).filter(|&rate| rate < 1.0);
    sampled.reduce(f64::strict_max).unwrap_or(1.0)
}

/// The chance that a user acts like one with this rate.
fn presence(tier: Tier, rate: f64) -> f64 {
    if tier.rate <= rate { tier.rate / rate } else { 0.0 }
}

/// `floor` must fall with `eps0`, and be within 5 roundings.
pub fn chance_to_copy(tier: Tier, anchor: Tier, floor: impl Fn(Tier) -> f64) -> f64 {
    let quiet = match tier.eps0 <= anchor.eps0 {
        true if tier.rate == anchor.rate => return 1.0,
        true => 1.0,
        false => floor(tier) / floor(anchor).strict_max(LEAST_FLOOR),
    };
    // Two floors, two quotients and a product. Any smaller chance is valid, and then exact.
    Lower::counted(presence(tier, anchor.rate) * quiet, 13.0).at_least(0.0).value()
}

/// The tier whose copies have the most `worth` in all. Any tier would be sound.
pub fn best_anchor(
    tiers: &[Tier],
    floor: impl Fn(Tier) -> f64,
    worth: impl Fn(Tier) -> f64,
) -> Tier {
    let rate = sampled_rate(tiers);
    let presence = |tier: &Tier| presence(*tier, rate);
    let floors = |tier: &Tier| tier.count as f64 * presence(tier) * floor(*tier);
    let (mut noisier, mut quieter) = (0.0, tiers.iter().map(floors).sum::<f64>());
    let mut best = (f64::NEG_INFINITY, tiers[0]);
    for &tier in tiers {
        noisier += tier.count as f64 * presence(&tier);
        quieter -= floors(&tier);
        let thinned = if floor(tier) > LEAST_USEFUL_FLOOR {
            quieter.strict_max(0.0) / floor(tier)
        } else {
            0.0
        };
        let total = (noisier + (thinned - CAUTION * thinned.sqrt()).strict_max(0.0)) * worth(tier);
        if total >= best.0 {
            best = (total, tier);
        }
    }
    Tier { rate, ..best.1 }
}

impl Thinning {
    /// `tiers` are sorted, and not empty. `floor` must fall with `eps0`, and be within 5 roundings.
    pub fn new(tiers: &[Tier], floor: impl Fn(Tier) -> f64, worth: impl Fn(Tier) -> f64) -> Self {
        let anchor = best_anchor(tiers, &floor, worth);
        let (mut sure, mut mean, mut variance) = (0, 0.0, 0.0);
        for tier in tiers {
            let chance = chance_to_copy(*tier, anchor, &floor);
            if chance == 1.0 {
                sure += tier.count;
            } else {
                mean += tier.count as f64 * chance;
                variance += tier.count as f64 * chance * (1.0 - chance);
            }
        }
        // One rounding for each term of a sum, and three within a term.
        let roundings = tiers.len() as f64 + 3.0;
        Self {
            anchor,
            sure,
            mean: Lower::counted(mean, roundings),
            variance: Upper::counted(variance, roundings),
        }
    }

    /// Cases for the number of copies, less `spare` users who may be the target.
    pub fn copies(&self, spare: u64, request: &Request) -> Ladder<u64> {
        let copies = |thinned: Lower| {
            (self.sure + thinned.at_least(0.0).value() as u64).saturating_sub(spare)
        };
        if self.mean < Lower::ONE {
            return Ladder::certain(copies(Lower::ZERO));
        }
        let fewest =
            |level| copies(self.mean - bernstein_deviation(self.variance, Upper::ONE, level));
        let close = |a: &u64, b: &u64| (a - b) as f64 <= request.accuracy * *a as f64;
        Ladder::from_levels(request.tail.part(4), fewest, close)
    }
}
