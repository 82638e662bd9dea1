//! Unequal users, thinned to equal ones.
//!
//! Every user is, with some probability, a copy of one anchor user, and otherwise does something
//! that does not depend on the target. Reveal which, and leave out all but the copies. A user
//! noisier than the anchor is a mixture of the anchor over its inputs. A quieter or rarer one is a
//! copy with probability `(rate / anchor's rate) * (floor / anchor's floor)`, where the floor is
//! the least chance of any one report.

use super::population::Tier;
use crate::numeric::tails::{Ladder, bernstein_deviation};
use crate::numeric::{Strict, down, up};
use crate::pld::Request;

pub struct Thinning {
    pub anchor: Tier,
    /// The users who are always copies; the mean and variance of the number of the others.
    sure: u64,
    mean: f64,
    variance: f64,
}

impl Thinning {
    /// Picks the anchor whose copies have the most `worth` in all. `tiers` are sorted, and not
    /// empty. `floor` must fall with `eps0`, and be within 5 roundings.
    pub fn new(tiers: &[Tier], floor: impl Fn(Tier) -> f64, worth: impl Fn(Tier) -> f64) -> Self {
        // Those who are always present cannot stand in for a sampled target, unless all are.
        let sampled = tiers.iter().map(|tier| tier.rate).filter(|&rate| rate < 1.0);
        let rate = sampled.reduce(f64::strict_max).unwrap_or(1.0);
        let presence = |tier: &Tier| if tier.rate <= rate { tier.rate / rate } else { 0.0 };
        let floors = |tier: &Tier| tier.count as f64 * presence(tier) * floor(*tier);
        let (mut noisier, mut quieter) = (0.0, tiers.iter().map(floors).sum::<f64>());
        let (mut best, mut anchor) = (-1.0, tiers[0]);
        for tier in tiers {
            noisier += tier.count as f64 * presence(tier);
            quieter -= floors(tier);
            let thinned =
                if floor(*tier) > 1e-12 { quieter.strict_max(0.0) / floor(*tier) } else { 0.0 };
            let total = (noisier + (thinned - 2.0 * thinned.sqrt()).strict_max(0.0)) * worth(*tier);
            if total >= best {
                (best, anchor) = (total, Tier { rate, ..*tier });
            }
        }
        let (mut sure, mut mean, mut variance) = (0, 0.0, 0.0);
        for tier in tiers {
            if tier.eps0 <= anchor.eps0 && tier.rate == rate {
                sure += tier.count;
            } else {
                let quiet = if tier.eps0 <= anchor.eps0 {
                    1.0
                } else {
                    floor(*tier) / floor(anchor).strict_max(1e-290)
                };
                let chance = down(presence(tier) * quiet, 14.0);
                mean += tier.count as f64 * chance;
                variance += tier.count as f64 * chance * (1.0 - chance);
            }
        }
        let roundings = 3.0 * tiers.len() as f64;
        Self { anchor, sure, mean: down(mean, roundings), variance: up(variance, roundings) }
    }

    /// Cases for the number of copies, less `spare` users who may be the target.
    pub fn copies(&self, spare: u64, request: &Request) -> Ladder<u64> {
        let copies =
            |thinned: f64| (self.sure + thinned.strict_max(0.0) as u64).saturating_sub(spare);
        if self.mean < 1.0 {
            return Ladder::certain(copies(0.0));
        }
        let fewest = |level| copies(self.mean - bernstein_deviation(self.variance, 1.0, level));
        let close = |a: &u64, b: &u64| (a - b) as f64 <= request.accuracy * *a as f64;
        Ladder::from_levels(0.25 * request.tail, fewest, close)
    }
}
