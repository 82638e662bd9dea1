//! Any mix of users, by the Poisson family.
//!
//! Whatever the others hold, their count of ones is a sum of independent Bernoulli variables with
//! a known variance `V`. Such noise hides a report at least as well as the worst
//! `Poisson(a) - Poisson(b)` with `a + b = V - 1/4`: see docs/poisson-family.md. A range of `b` is
//! bounded by its smallest `a` and smallest `b`, since more independent noise is post-processing.
//!
//! Under sampling, all senders but one are revealed, and the last message is diluted by a user
//! whose input is left free. `V` and the dilution are then random, and are bounded by ladders.

use super::equal::block_edges;
use super::signal::{Dilution, Signal};
use super::{Crowd, Sampling};
use crate::error::Result;
use crate::numeric::count::Count;
use crate::numeric::tails::{Ladder, bernstein_deviation};
use crate::numeric::{Strict, down, up};
use crate::pld::Request;
use crate::pld::envelope::{Blocks, envelope};
use crate::shuffle::mixture::mix;
use crate::shuffle::population::Tier;

/// The bound for any Bernoulli noise with at least this variance.
pub fn family(
    signal: &Signal,
    variance: f64,
    dilution: Dilution,
    request: &Request,
    ceiling: &[f64],
) -> Result<Vec<f64>> {
    let total = down(variance - 0.25, 4.0).strict_max(0.0);
    let edges = if total > 0.0 { block_edges(request.accuracy) } else { vec![0.0, 0.5] };
    let profile = |start: usize, end: usize, deltas: &mut [f64]| {
        let (added, taken) = (total * (1.0 - edges[end]), total * edges[start]);
        signal.hidden_in(
            &Count::poisson(added).minus(Count::poisson(taken), request.tail),
            dilution,
            deltas,
        );
    };
    envelope(&Blocks { start: 0, end: edges.len() - 1, profile: &profile }, request, ceiling)
}

/// The mean and variance of a sum of independent terms.
#[derive(Debug, Clone, Copy, Default)]
struct Spread {
    mean: f64,
    variance: f64,
}

impl Spread {
    /// Adds `count` terms that are `size` with probability `chance`, and otherwise 0.
    fn add(&mut self, count: u64, size: f64, chance: f64) {
        self.mean += count as f64 * size * chance;
        self.variance += count as f64 * size * size * chance * (1.0 - chance);
    }

    /// The sum is outside these with probability at most `e^-level` each, if no term strays more
    /// than `bound` that way. The margin covers the rounding of up to 1e8 terms.
    fn range(self, bound: f64, level: f64) -> (f64, f64) {
        let reach =
            bernstein_deviation(self.variance, bound, level) * (1.0 + 1e-7) + 1e-7 * self.mean;
        (self.mean - reach, self.mean + reach)
    }
}

/// The users who may stand in for the target: those with a rate up to some cut-off.
#[derive(Debug, Clone, Copy, Default)]
struct StandIns {
    present: Spread,
    absent_odds: Spread,
}

/// What the Poisson family needs to know about a crowd.
pub struct Noise {
    users: u64,
    /// The total, and the total square, of the reports' variances, and the largest.
    total: f64,
    squares: f64,
    largest: f64,
    /// The least, the largest and the total chance of a flip.
    floor: f64,
    most_flips: f64,
    flips: f64,
    /// The variance of the reports that are sent.
    sent: Spread,
    stand_ins: [StandIns; 2],
}

impl Noise {
    pub fn new(tiers: &[Tier]) -> Self {
        let mut noise = Self {
            users: 0,
            total: 0.0,
            squares: 0.0,
            largest: 0.0,
            floor: 0.5,
            most_flips: 0.0,
            flips: 0.0,
            sent: Spread::default(),
            stand_ins: Default::default(),
        };
        for &tier in tiers {
            let (variance, odds) = (tier.variance(), tier.odds());
            noise.users += tier.count;
            noise.total += tier.count as f64 * variance;
            noise.squares += tier.count as f64 * variance * variance;
            noise.largest = noise.largest.strict_max(up(variance, 5.0));
            noise.floor = noise.floor.strict_min(down(odds / (1.0 + odds), 2.0));
            noise.most_flips = noise.most_flips.strict_max(up(tier.flipped(), 4.0));
            noise.flips += tier.count as f64 * odds / (1.0 + odds);
            noise.sent.add(tier.count, variance, tier.rate);
            for (stand_ins, cutoff) in noise.stand_ins.iter_mut().zip([0.5, 1.0f64.next_down()]) {
                if tier.rate <= cutoff {
                    stand_ins.present.add(tier.count, 1.0, tier.rate);
                    stand_ins.absent_odds.add(
                        tier.count,
                        tier.rate / (1.0 - tier.rate),
                        1.0 - tier.rate,
                    );
                }
            }
        }
        let roundings = tiers.len() as f64 + 6.0;
        Self { total: down(noise.total, roundings), flips: down(noise.flips, roundings), ..noise }
    }

    pub fn variance(&self) -> f64 {
        self.total
    }

    /// The reports of `drawn` of these users have less variance with probability at most `e^-level`.
    fn of_sample(&self, drawn: u64, level: f64) -> f64 {
        if drawn >= self.users {
            return self.total;
        }
        let mean = self.total / self.users as f64;
        let spread =
            (self.squares / self.users as f64 * (1.0 + 1e-7) - mean * mean).strict_max(0.0);
        // The undrawn are a sample too, and the smaller of the two strays less.
        let (smaller, bound) = if 2 * drawn <= self.users {
            (drawn, mean)
        } else {
            (self.users - drawn, self.largest - mean)
        };
        down(drawn as f64 * mean, 3.0) - bernstein_deviation(smaller as f64 * spread, bound, level)
    }

    /// The same for all senders but two: the target, and the one who may stand in for them.
    pub fn of_revealed(&self, sampling: Sampling, level: f64) -> f64 {
        let sent = sampling
            .draw()
            .map_or(self.sent.range(self.largest, level).0, |drawn| self.of_sample(drawn, level));
        sent - 2.0 * self.largest
    }

    pub(super) fn profile(
        &self,
        crowd: &Crowd,
        signal: &Signal,
        request: &Request,
        ceiling: &[f64],
    ) -> Result<Vec<f64>> {
        let ladder = if crowd.holds_target {
            self.unequal_rates(crowd, request)
        } else {
            self.one_rate(crowd, request)
        };
        mix(&ladder, request, ceiling, |&(dilution, variance), request, ceiling| {
            family(signal, variance, dilution, request, ceiling)
        })
    }

    /// Tells the adversary whether the target took part, which is best when no one can stand in.
    pub fn with_presence_shown(
        &self,
        presence: f64,
        signal: &Signal,
        request: &Request,
        ceiling: &[f64],
    ) -> Result<Vec<f64>> {
        let least = |level| self.of_revealed(Sampling::Poisson, level);
        let ladder = Ladder::from_levels(0.25 * request.tail, least, |a, b| {
            a - b <= request.accuracy * a.strict_max(1.0)
        });
        let caps: Vec<f64> =
            ceiling.iter().map(|cap| up(cap / presence, 1.0).strict_min(1.0)).collect();
        let deltas = mix(&ladder, request, &caps, |&variance, request, caps| {
            family(signal, variance, Dilution::NONE, request, caps)
        })?;
        Ok(deltas.iter().map(|delta| up(delta * presence, 1.0)).collect())
    }

    /// Cases of the last message's dilution, and the variance of the rest.
    fn one_rate(&self, crowd: &Crowd, request: &Request) -> Ladder<(Dilution, f64)> {
        if crowd.sampling.presence(crowd.target.rate) == 1.0 {
            return Ladder::certain((Dilution::NONE, self.total));
        }
        let (users, level) = (self.users + 1, (4.0 / request.tail).ln());
        let mut ladder =
            crowd.sampling.messages(users, crowd.target.rate, request).map(|messages| {
                // At worst the revealed senders are the noisiest, and the stand-in is one of the rest.
                let revealed = messages.saturating_sub(1);
                let flips_left = self.flips - up(revealed as f64 * self.most_flips, 1.0);
                let floor = down(flips_left / (self.users - revealed).max(1) as f64, 3.0)
                    .strict_max(self.floor);
                (
                    Dilution { share: messages as f64 / users as f64, floors: [floor; 2] },
                    self.of_sample(revealed, level),
                )
            });
        ladder.uncovered = up(ladder.uncovered + 0.25 * request.tail, 40.0);
        ladder
    }

    /// The last message is the target's with probability `o / (o + u / N)`, for the target's odds
    /// `o`, `N` messages, and the total odds `u` of the absent stand-ins.
    fn unequal_rates(&self, crowd: &Crowd, request: &Request) -> Ladder<(Dilution, f64)> {
        let rate = crowd.target.rate;
        let share = |stand_ins: StandIns, level: f64| {
            let own = rate * (stand_ins.present.range(1.0, level).1.floor() + 1.0);
            // The sums include the target, who adds at most 1 to this one's mean.
            let theirs =
                (1.0 - rate) * (stand_ins.absent_odds.range(1.0, level).0 - rate).strict_max(0.0);
            up(own / (own + theirs), 6.0).strict_min(1.0)
        };
        let [few, many] = self.stand_ins;
        let stand_ins = if share(few, 4.0) < share(many, 4.0) { few } else { many };
        let worst = |level: f64| {
            let level = level + 3.0f64.ln();
            (share(stand_ins, level), self.of_revealed(Sampling::Poisson, level))
        };
        let close = |a: &(f64, f64), b: &(f64, f64)| {
            b.0 / a.0 - 1.0 + (a.1 - b.1) / a.1.strict_max(1.0) <= request.accuracy
        };
        Ladder::from_levels(0.25 * request.tail, worst, close)
            .map(|(share, variance)| (Dilution { share, floors: [self.floor; 2] }, variance))
    }
}
