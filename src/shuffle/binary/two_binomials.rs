//! A limited number of different users, by the family of two binomials.
//!
//! A sum of `n` Bernoulli variables with variance `V` hides a report at least as well as the worst
//! `Binomial(k, x) + Binomial(n - k, y)` with that variance: see docs/poisson-family.md. The family
//! is covered by boxes in `k` and in the difference between the two users' variances.
//!
//! Inside a box, fold each parameter to at most 1/2. `Bernoulli(x)` with `x` in `[x1, x2]` is the
//! constant 1 with probability at most `(x2 - x1) / (1 - x1)`, and otherwise `Bernoulli(x1)`.
//! Reveal the constants and leave them out.

use super::signal::{Dilution, Signal};
use crate::error::Result;
use crate::numeric::count::Count;
use crate::numeric::tails::Ladder;
use crate::numeric::window::Window;
use crate::numeric::{Strict, defined, down, up};
use crate::pld::Request;
use crate::pld::envelope::{Region, envelope_within, raise};
use crate::shuffle::population::Tier;

/// About how many nanoseconds the search may take.
const BUDGET: f64 = 2e8;

struct Family<'a> {
    users: u64,
    /// One user's variance, on average.
    mean: f64,
    signal: &'a Signal,
    tail: f64,
}

#[derive(Clone, Copy)]
struct Cover<'a> {
    family: &'a Family<'a>,
    /// The range of the smaller binomial's size.
    sizes: (u64, u64),
    /// The range of one of its users' variance, less one of the larger binomial's.
    gaps: (f64, f64),
    /// Whether the parameters are on the same side of 1/2. `None` stands for either.
    same_side: Option<bool>,
}

/// Users whose folded parameter is in a range.
#[derive(Clone, Copy)]
struct Group {
    users: u64,
    least: f64,
    most: f64,
}

/// The parameter at most 1/2 with this variance.
fn parameter(variance: f64) -> f64 {
    let variance = variance.clamp(0.0, 0.25);
    2.0 * variance / (1.0 + (1.0 - 4.0 * variance).sqrt())
}

impl Group {
    /// At least the chance that a user is a constant.
    fn constant(self) -> f64 {
        up((self.most - self.least) / (1.0 - self.least), 3.0)
    }

    fn constants(self, tail: f64) -> Window {
        Count::binomial(self.users, up(self.constant() / (1.0 - self.constant()), 2.0)).window(tail)
    }
}

/// The least value that the count exceeds with probability at most `chance`.
fn quantile(law: &Window, chance: f64) -> u64 {
    let mut above = law.cut;
    let within = law.mass.iter().rev().take_while(|&mass| {
        above += mass * (1.0 + 2.0 * law.error);
        above <= chance
    });
    (law.last() - within.count() as i64).max(0) as u64
}

impl Cover<'_> {
    /// The ranges of one user's variance in the smaller and in the larger binomial.
    fn variances(&self) -> [(f64, f64); 2] {
        let Family { users, mean, .. } = *self.family;
        let shares = [self.sizes.0, self.sizes.1].map(|size| size as f64 / users as f64);
        [1.0, 0.0].map(|own| {
            let corners =
                shares.map(|share| [self.gaps.0, self.gaps.1].map(|gap| gap * (own - share)));
            let range = |(low, high): (f64, f64), &offset: &f64| {
                (low.strict_min(offset), high.strict_max(offset))
            };
            let (low, high) = corners.as_flattened().iter().fold((1.0, -1.0), range);
            let margin = 1e-12 * (mean + self.gaps.0.abs() + self.gaps.1.abs());
            (mean + low - margin, mean + high + margin)
        })
    }

    /// For each binomial, the users who are surely in it and those who are merely added to it.
    /// A user who may be in either joins the one with the lower parameters, if on the same side.
    fn groups(&self) -> [[Group; 2]; 2] {
        let sure = [self.sizes.0, self.family.users - self.sizes.1];
        let variances = self.variances();
        let [least, most] = [variances.map(|v| parameter(v.0)), variances.map(|v| parameter(v.1))];
        let host = usize::from(least[1] <= least[0]);
        [0, 1].map(|side| {
            let own = Group { users: sure[side], least: least[side], most: most[side] };
            let hosts = side == host && self.same_side == Some(true);
            let guests = if hosts { self.sizes.1 - self.sizes.0 } else { 0 };
            [own, Group { users: guests, most: most[0].strict_max(most[1]), ..own }]
        })
    }

    fn inhabited(&self) -> bool {
        self.variances().iter().all(|&(low, high)| defined(low) <= 0.25 && defined(high) >= 0.0)
    }

    /// The share of the variance that the bound gives up.
    fn waste(&self) -> f64 {
        let kept = |g: &Group| g.users as f64 * g.least * (1.0 - g.least) * (1.0 - g.constant());
        let kept: f64 = self.groups().as_flattened().iter().map(kept).sum();
        1.0 - kept / (self.family.mean * self.family.users as f64)
    }
}

impl Region for Cover<'_> {
    fn profile(&self, deltas: &mut [f64]) {
        let Some(same_side) = self.same_side else { return deltas.fill(1.0) };
        let (tail, groups) = (0.25 * self.family.tail, self.groups());
        let small = 0.01 * tail;
        let constants =
            groups.map(|[own, guests]| own.constants(small).plus(&guests.constants(small), small));
        let worst =
            |level: f64| constants.each_ref().map(|law| quantile(law, 0.499 * (-level).exp()));
        let ladder = Ladder::from_levels(tail, worst, |a, b| a == b);
        deltas.fill(ladder.uncovered);
        let mut case = vec![0.0; deltas.len()];
        for rung in &ladder.rungs {
            let [smaller, larger] = [0, 1].map(|side| {
                let [own, guests] = groups[side];
                let users = (own.users + guests.users).saturating_sub(rung.value[side]);
                Count::binomial(users, down(own.least / (1.0 - own.least), 2.0))
            });
            let tail = (0.2 * tail / rung.weight).strict_min(1e-3);
            let noise = larger.minus(if same_side { smaller.complement() } else { smaller }, tail);
            self.family.signal.hidden_in(&noise, Dilution::NONE, &mut case);
            deltas.iter_mut().zip(&case).for_each(|(total, delta)| *total += rung.weight * delta);
        }
        deltas.iter_mut().for_each(|total| *total = up(*total, 40.0));
    }

    fn split(&self, accuracy: f64) -> Vec<Self> {
        if self.same_side.is_none() {
            return [true, false].map(|same| Self { same_side: Some(same), ..*self }).to_vec();
        }
        let ((small, large), (low, high)) = (self.sizes, self.gaps);
        if self.waste() <= 2.0 * accuracy
            || (small == large && high - low < 1e-6 * self.family.mean)
        {
            return Vec::new();
        }
        // Split the side whose collapse would waste less.
        let (size, gap) = (small.midpoint(large), low.midpoint(high));
        let by_size = Self { sizes: (size, size), ..*self }.waste()
            < Self { gaps: (gap, gap), ..*self }.waste();
        let halves = if small < large && (by_size || high - low < 1e-6 * self.family.mean) {
            [(small, size), (size + 1, large)].map(|sizes| Self { sizes, ..*self })
        } else {
            let halves =
                if gap > 0.0 { [(low, gap), (gap, high)] } else { [(gap, high), (low, gap)] };
            halves.map(|gaps| Self { gaps, ..*self })
        };
        halves.into_iter().filter(Self::inhabited).collect()
    }

    fn work(&self) -> f64 {
        let deviation = (self.family.mean * self.family.users as f64).sqrt();
        4000.0 + 500.0 * deviation + 15.0 * self.family.signal.gains.len() as f64
    }
}

/// The number and the variance of the users to keep, without the `spare` noisiest. A quiet user can
/// widen the family by more than their noise is worth. Members with one parameter are usually the
/// family's worst, so they judge each choice.
fn best_subset(others: &[Tier], spare: u64, signal: &Signal, tail: f64) -> Option<(u64, f64)> {
    let mut total = (0, -(spare as f64) * others[0].variance() * (1.0 + 1e-9));
    let running = others.iter().map(|tier| {
        total = (total.0 + tier.count, total.1 + tier.noise());
        (total.0.saturating_sub(spare), total.1)
    });
    let prefixes: Vec<(u64, f64)> = running.collect();
    let least = (0.7 * prefixes.last()?.1).strict_max(0.01);
    let useful = prefixes
        .into_iter()
        .rev()
        .step_by(1 + others.len() / 100)
        .filter(|&(users, variance)| users > 0 && variance > least);
    let (mut deltas, mut member) = (vec![0.0; signal.gains.len()], vec![0.0; signal.gains.len()]);
    let mut badness = |(users, variance): (u64, f64)| {
        let odds = parameter(variance / users as f64) / (1.0 - parameter(variance / users as f64));
        deltas.fill(0.0);
        for mirrored in 0..users.min(3) {
            let noise = Count::binomial(users - mirrored, odds)
                .minus(Count::binomial(mirrored, odds), tail);
            signal.hidden_in(&noise, Dilution::NONE, &mut member);
            raise(&mut deltas, &member);
        }
        deltas
            .iter()
            .step_by(1 + deltas.len() / 32)
            .map(|delta| (delta + 100.0 * tail).ln())
            .sum::<f64>()
    };
    useful
        .map(|subset| (badness(subset), subset))
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, subset)| subset)
}

/// `others` are sorted, and always present.
pub fn profile(
    others: &[Tier],
    signal: &Signal,
    request: &Request,
    ceiling: &[f64],
) -> Result<Vec<f64>> {
    // Among few users, the lattice can make the family worse with one more noisy user than without.
    let spares = if others.iter().map(|tier| tier.count).sum::<u64>() < 80 { 3 } else { 1 };
    let mut subsets =
        (0..spares).filter_map(|spare| best_subset(others, spare, signal, request.tail));
    subsets.try_fold(ceiling.to_vec(), |ceiling, (users, variance)| {
        let mean = down(variance / users as f64, 4.0 * others.len() as f64 + 8.0);
        let family = &Family { users, mean, signal, tail: request.tail };
        let root =
            Cover { family, sizes: (0, users / 2), gaps: (-2.0 * mean, 0.25), same_side: None };
        // The gain over the Poisson family falls as the variance grows, and so does the effort.
        let budget = BUDGET * (400.0 / variance).strict_min(1.0).powi(2);
        // The number of boxes goes with the inverse square of the accuracy, but more slowly among
        // few users, whose sizes are soon all decided.
        let affordable =
            0.8 * (root.work() / budget).sqrt() * (users as f64 / 300.0).clamp(0.25, 1.0);
        let request = Request { accuracy: request.accuracy.strict_max(affordable), ..*request };
        envelope_within(&root, &request, &ceiling, 4.0 * budget)
    })
}
