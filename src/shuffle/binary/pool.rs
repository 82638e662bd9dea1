//! Different users at one rate, and what a sample of them adds, with nobody revealed.
//!
//! The ones among a uniform sample are a sum of Bernoulli variables, whose mean and variance depend
//! on the dataset only through the users' mean chance of a one. Users with a lower rate are
//! thinned: each joins the pool with some chance, and is otherwise silent. The proofs are in
//! docs/sampled-users.md.

use super::noise::{Noise, Spread, Total};
use crate::bound::concentration::bernstein_deviation;
use crate::bound::ladder::{Ladder, Rung};
use crate::bound::window::Window;
use crate::bound::{Interval, Lower, Strict, Tail, Upper};
use crate::shuffle::cohort::{Cohort, Sampling};
use crate::shuffle::mixture::{few_levels, steepness};
use crate::shuffle::population::Tier;

/// A rare group of large samples may be this many times wider than usual, or one deviation wide.
const SURE_SLACK: f64 = 4.0;

/// Honest users besides the target, who all have one rate.
#[derive(Debug, Clone, Copy)]
pub struct Pool {
    pub users: u64,
    /// The means of their chances of a flip, and of their reports' variances.
    pub flip: Lower,
    pub variance: Lower,
    /// The range and the variance of their chances of a flip.
    flips: Interval,
    scatter: Upper,
}

/// The pools that a round's users may form.
pub struct Pools {
    pub rate: f64,
    /// If users are thinned, this has the means to expect.
    typical: Pool,
    thinned: Option<Thinned>,
}

/// Rough figures for a typical sample, by which routes are chosen.
#[derive(Debug, Clone, Copy)]
pub struct Outlook {
    pub messages: f64,
    /// The least variance of their ones.
    pub variance: f64,
    /// The relative standard deviation of the pool's size.
    pub doubt: f64,
}

/// Sums over the users who join the pool: of 1, and of how far each is from the typical means.
struct Thinned {
    users: Spread,
    flip: Excess,
    variance: Excess,
}

/// A sum of independent terms, each `value - centre` with some chance and otherwise 0. Its mean
/// is at least 0.
struct Excess {
    variance: Upper,
    /// The largest `value`, which is also at least `centre`.
    largest: Upper,
}

/// The chance that a user joins a pool with this rate. Those who always take part are left out.
pub fn chance_to_join(tier: &Tier, rate: f64) -> f64 {
    // Any smaller chance is valid, and then exact: the rest of the user's messages are revealed.
    match tier.rate {
        own if own < rate => (Lower::new(own) / rate).value(),
        own => f64::from(own == rate),
    }
}

impl Excess {
    /// Also returns the centre. `value` is within 4 roundings.
    fn new(tiers: &[Tier], rate: f64, value: fn(&Tier) -> f64, largest: Upper) -> (Lower, Self) {
        let [mut users, mut values, mut squares] = [Total::default(); 3];
        for tier in tiers {
            let joining = tier.count as f64 * chance_to_join(tier, rate);
            users.add(joining);
            values.add(joining * value(tier));
        }
        let centre = values.value().low / users.value().high;
        for tier in tiers {
            let chance = chance_to_join(tier, rate);
            let gap = (value(tier) - centre.value()).abs() + 4.0 * f64::EPSILON * value(tier);
            squares.add(tier.count as f64 * chance * (1.0 - chance) * gap * gap);
        }
        (centre, Self { variance: squares.value().high, largest })
    }

    /// Without any one user, the sum is below this with probability at most `e^-level`.
    fn least(&self, level: f64) -> Lower {
        -(bernstein_deviation(self.variance, self.largest, level) + self.largest)
    }
}

impl Pools {
    /// With several rates, `tiers` and their `noise` include the target.
    pub fn new(tiers: &[Tier], noise: &Noise, cohort: &Cohort) -> Option<Self> {
        let rates = tiers.iter().map(|tier| tier.rate);
        let rate =
            rates.filter(|&rate| !cohort.sampling.is_certain(rate)).reduce(f64::strict_max)?;
        if cohort.population.common_rate().is_some() {
            return Some(Self { rate, typical: Pool::of(noise), thinned: None });
        }
        let flips = Interval { low: noise.floor, high: noise.most_flips };
        let mut users = Spread::default();
        for tier in tiers {
            let chance = chance_to_join(tier, rate);
            users.add(tier.count, 1.0, [chance, 1.0 - chance]);
        }
        let flip_of = |tier: &Tier| tier.odds().value() / (1.0 + tier.odds().value());
        let (flip, of_flip) = Excess::new(tiers, rate, flip_of, noise.most_flips);
        let (variance, of_variance) =
            Excess::new(tiers, rate, |tier| tier.variance(), noise.largest);
        let half_range = (flips.high - flips.low) / 2.0;
        let scatter = half_range * half_range;
        let expected = users.range(Upper::ONE, 0.0).low.at_least(0.0).value() as u64;
        let typical = Pool { users: expected, flip, variance, flips, scatter };
        let thinned = Some(Thinned { users, flip: of_flip, variance: of_variance });
        Some(Self { rate, typical, thinned })
    }

    pub fn outlook(&self, sampling: Sampling) -> Outlook {
        let users = (self.typical.users + 1) as f64;
        let messages = users * sampling.presence(self.rate).high.value();
        let joining = self.thinned.as_ref().map_or(0.0, |thinned| thinned.users.variance().value());
        Outlook {
            messages,
            variance: messages * self.typical.variance.value(),
            doubt: joining.sqrt() / users,
        }
    }

    /// Cases for the pool, which give up about `tolerance` of its noise by being few.
    pub fn cases(&self, tail: Tail, tolerance: f64) -> Ladder<Pool> {
        let Some(thinned) = &self.thinned else { return Ladder::certain(self.typical) };
        let worst = |level: f64| {
            // Any of three bounds may fail. Only so many are kept, the noisiest first, and not the target.
            let level = (Upper::new(3.0).ln() + level).value();
            let users =
                (thinned.users.range(Upper::ONE, level).low - 1.0).at_least(0.0).value() as u64;
            let mean = |centre: Lower, excess: &Excess| {
                (centre + excess.least(level) / users.max(1) as f64).at_least(0.0)
            };
            Pool {
                users,
                flip: mean(self.typical.flip, &thinned.flip).max(self.typical.flips.low),
                variance: mean(self.typical.variance, &thinned.variance),
                ..self.typical
            }
        };
        let noise = |pool: &Pool| pool.users as f64 * pool.flip.value();
        let lost = |a: &Pool, b: &Pool| 1.0 - noise(b) / noise(a).strict_max(f64::MIN_POSITIVE);
        few_levels(tail.part(8), tolerance, worst, lost)
    }
}

/// The largest `x (1 - x)` on a range.
pub fn widest_variance(range: Interval) -> Upper {
    let nearest = 0.5f64.clamp(range.low.value(), range.high.value());
    (Upper::ONE - nearest) * nearest.strict_max(0.0)
}

/// The least `x (1 - x)` on a range, which is at an end.
fn narrowest_variance(range: Interval) -> Lower {
    let at = |x: f64| (Lower::ONE - x) * x.strict_max(0.0);
    at(range.low.value()).min(at(range.high.value()))
}

/// About the chance of not being sampled. The bound follows the odds of being sampled, so groups of
/// numbers of messages are narrower by this.
pub fn absence(sampling: Sampling, rate: f64) -> f64 {
    1.0 - sampling.presence(rate).low.value()
}

/// Groups numbers of messages, `width` apart where they matter. Returns the largest of each group,
/// and how many times coarser it may be. A small delta comes from the larger samples.
fn grouped(messages: &Window, width: f64, steepness: f64) -> Ladder<(u64, f64)> {
    let moment = |of: &dyn Fn(f64) -> f64| -> f64 {
        (messages.first..).zip(&messages.mass).map(|(count, mass)| mass * of(count as f64)).sum()
    };
    let mean = moment(&|count| count);
    let deviation = moment(&|count| (count - mean).powi(2)).sqrt().strict_max(1.0);
    let last_to_matter =
        (steepness * deviation / mean.strict_max(1.0)).strict_min(steepness.sqrt());
    let slack = |least: i64, most: i64| {
        let score = (mean.clamp(least as f64, most as f64) - mean) / deviation;
        1.0 + (score - score.clamp(0.0, last_to_matter)).powi(2)
    };
    let (mut rungs, mut most) = (Vec::new(), messages.last());
    while most >= messages.first {
        // With little noise, rare large samples are sensitive to their size.
        let widest = if most as f64 > mean { deviation } else { f64::INFINITY };
        let fits = |&least: &i64| {
            let usual = width * least as f64;
            (most - least) as f64
                <= (usual * slack(least, most)).strict_min(widest.strict_max(SURE_SLACK * usual))
        };
        let least = (messages.first..=most).rev().take_while(fits).last().unwrap_or(most);
        let weight = messages.at_most((least..=most).map(|count| messages.at(count)));
        rungs.push(Rung { weight, value: (most as u64, slack(least, most)) });
        most = least - 1;
    }
    Ladder { rungs, uncovered: messages.cut }
}

impl Pool {
    /// All the users whose noise this is.
    pub fn of(noise: &Noise) -> Self {
        let (users, divisor) = (noise.users, noise.users.max(1) as f64);
        let (flip, variance) = (noise.flips / divisor, noise.variance() / divisor);
        let flips = Interval { low: noise.floor, high: noise.most_flips };
        let scatter = (widest_variance(flip) - variance).at_least(0.0);
        Self { users, flip: flip.low, variance, flips, scatter }
    }

    /// Cases for the number of messages, for the target's rate and the pool's, which is no smaller.
    /// A larger sample dominates a smaller.
    pub fn samples(
        self,
        sampling: Sampling,
        rates: [f64; 2],
        tail: Tail,
        width: f64,
    ) -> Ladder<Sample> {
        let ([own, rate], stray) = (rates, tail.part(4).risk(1));
        let sample = |(messages, slack): (u64, f64)| {
            let (senders, absent) = (messages.saturating_sub(1), self.users + 1 - messages);
            // The pool's odds of taking part, over the target's.
            let relative = match own == rate {
                true => Lower::ONE,
                false => (Lower::ONE - own) * rate / ((Upper::ONE - rate) * own),
            };
            let share = match messages {
                0 => Upper::ZERO,
                _ => 1.0 / (relative * absent as f64 / messages as f64 + 1.0),
            };
            let mut sample = Sample {
                pool: self,
                senders,
                share,
                slack,
                level: stray.level,
                least_stand_in: self.flips.low,
            };
            let flips = Interval { low: self.flip, high: self.flips.high };
            sample.least_stand_in = sample.unsampled_mean(flips, self.flips, self.scatter);
            sample
        };
        let messages = match sampling {
            Sampling::Fixed { drawn, users } if users == self.users + 1 => {
                Ladder::certain((drawn, 1.0))
            }
            _ => {
                let messages = sampling.window(self.users + 1, rate, tail.part(8));
                grouped(&messages, width * absence(sampling, rate), steepness(tail))
            }
        };
        messages.map(sample).unless(stray.chance)
    }
}

/// One message that may be the target's, among those of some `senders` from a pool. A bound may use
/// one claim about the stand-in for each dataset and order, whose failure is already charged.
#[derive(Debug, Clone, Copy)]
pub struct Sample {
    pool: Pool,
    pub senders: u64,
    /// The chance that the last message is the target's.
    pub share: Upper,
    /// How many times coarser its bound may be, since it matters less.
    pub slack: f64,
    level: f64,
    /// The chance that the stand-in sends a given bit, whatever the others hold.
    pub least_stand_in: Lower,
}

impl Sample {
    /// The range of the pool's mean chance of a one.
    pub fn means(&self) -> Interval {
        Interval { low: self.pool.flip, high: 1.0 - self.pool.flip }
    }

    /// The finite-population share `(N - 1) / (users - 1)`.
    fn overlap(&self) -> Interval {
        let [senders, users] = [self.senders, self.pool.users].map(|count| count.saturating_sub(1));
        Interval::exact(senders as f64) / users.max(1) as f64
    }

    /// Encloses `V`, which is at most the variance of the senders' ones, on a range of means.
    pub fn variance(&self, means: Interval) -> Interval {
        let of_one = Interval { low: narrowest_variance(means), high: widest_variance(means) };
        let overlap = self.overlap();
        (of_one * (1.0 - overlap) + overlap * self.pool.variance.value()) * self.senders as f64
    }

    /// Encloses their mean less `V`.
    pub fn room(&self, means: Interval) -> Interval {
        let overlap = self.overlap();
        let each = means * means * (1.0 - overlap) + (means - self.pool.variance.value()) * overlap;
        each * self.senders as f64
    }

    /// The chance that the stand-in sends a bit whose mean chance in the pool is in this range.
    pub fn stand_in(&self, means: Interval) -> Lower {
        let scatter = (widest_variance(means) - self.pool.variance).at_least(0.0);
        let values = Interval { low: Lower::ZERO, high: Upper::ONE };
        self.unsampled_mean(means, values, scatter)
    }

    /// The mean of some chances over the users who did not send, or the least known so far.
    fn unsampled_mean(&self, mean: Interval, values: Interval, scatter: Upper) -> Lower {
        let (senders, unsampled) = (self.senders, self.pool.users - self.senders);
        let (above, below) = (values.high - mean.low, mean.high - values.low);
        // The senders' excess is the others' shortfall, and both are samples.
        let stray = |count: u64, bound: Upper| {
            let bound = bound.at_least(0.0);
            bernstein_deviation(scatter * count as f64, bound, self.level).min(bound * count as f64)
        };
        let shortfall = stray(senders, above).min(stray(unsampled, below));
        (mean.low - shortfall / unsampled.max(1) as f64).max(self.least_stand_in)
    }
}
