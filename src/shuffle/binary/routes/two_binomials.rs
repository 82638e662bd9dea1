//! A limited number of different users, by the family of two binomials.
//!
//! A sum of `n` Bernoulli variables with variance `V` hides a report at least as well as the worst
//! `Binomial(k, x) + Binomial(n - k, y)` with that variance: see docs/poisson-family.md. The family
//! is covered by boxes in `k` and in the difference between the two users' variances.
//!
//! Inside a box, fold each parameter to at most 1/2. `Bernoulli(x)` with `x` in `[x1, x2]` is the
//! constant 1 with probability at most `(x2 - x1) / (1 - x1)`, and otherwise `Bernoulli(x1)`.
//! Reveal the constants and leave them out.

use super::{ROUGH, Route, effort_for};
use crate::bound::count::Count;
use crate::bound::window::Window;
use crate::bound::{Bound, Interval, Lower, Side, Strict, Tail, Upper};
use crate::error::Result;
use crate::kernel::envelope::{Region, raise};
use crate::kernel::{Method, Request};
use crate::shuffle::binary::SMOOTH_VARIANCE;
use crate::shuffle::binary::headcount::quantile;
use crate::shuffle::binary::signal::{Dilution, Signal};
use crate::shuffle::mixture::few_levels;
use crate::shuffle::population::Tier;
use crate::strategy::envelope::envelope_within;

pub const ROUTE: Route = Route {
    method: Method("two-binomial family"),
    holds: |at| !at.is_sampled() && !at.others.is_empty(),
    pays: |at, request| request.accuracy < ROUGH && at.has_lumpy_noise() && !at.is_enumerable(),
    bound: |at, request, ceiling| {
        let gap = if at.round.noise.variance().value() < SMOOTH_VARIANCE {
            LOSS_GAP.0
        } else {
            LOSS_GAP.1
        };
        at.sparingly(request, gap, ceiling, |signal, request, ceiling| {
            profile(&at.others, signal, request, ceiling)
        })
    },
};

/// The largest variance of one user.
const FAIR_COIN: f64 = 0.25;
/// About how many nanoseconds the search may take, up to this variance. The gain over the Poisson
/// family then falls, and so does the effort. A search may overrun by the last factor.
const BUDGET: (f64, f64, f64) = (2e8, 400.0, 4.0);
/// About the nanoseconds of a box: at all, for each standard deviation, and for each loss.
const WORK: (f64, f64, f64) = (4000.0, 500.0, 15.0);
/// The number of boxes goes with the inverse square of the accuracy, by this factor. It grows more
/// slowly below so many users, whose sizes are soon all decided, down to the last share.
const AFFORDABLE: (f64, f64, f64) = (0.8, 300.0, 0.25);
/// A box is final if it gives up this many times the accuracy of the variance.
const FINAL_WASTE: f64 = 2.0;
/// Losses are this many times the accuracy apart, for lumpy noise and for smooth.
const LOSS_GAP: (f64, f64) = (1.0, 8.0);
/// A range of gaps is not split below this share of the mean variance.
const NARROWEST_GAP: f64 = 1e-6;
/// Among fewer users than this, the lattice can make the family worse with one more noisy user than
/// without, so up to this many fewer are tried.
const SPARE_USERS: (u64, u64) = (80, 2);
/// Subsets keep at least this share of the variance, and at least this much.
const LEAST_KEPT: (f64, f64) = (0.7, 0.01);
/// About so many subsets are judged, by so many members, at so many losses.
const JUDGING: (usize, u64, usize) = (100, 3, 32);
/// In judging, deltas below this many tails do not count.
const JUDGED_TAILS: f64 = 100.0;

struct Family<'a> {
    users: u64,
    /// One user's variance, on average.
    mean: f64,
    signal: &'a Signal,
    tail: Tail,
    /// The share of the variance that merging cases may give up.
    tolerance: f64,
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
fn parameter<S: Side>(variance: Bound<S>) -> Bound<S> {
    let variance = variance.at_least(0.0).at_most(FAIR_COIN);
    (variance * 2.0 / ((1.0 - variance * 4.0).sqrt() + 1.0)).at_most(0.5)
}

impl Group {
    /// The number of users who are constants.
    fn constants(self, tail: Tail) -> Window {
        let odds = (Upper::new(self.most) - self.least) / (Lower::ONE - self.most);
        Count::binomial(self.users, odds.value()).window(tail)
    }

    /// About the variance that the others add.
    fn kept(self) -> f64 {
        self.users as f64 * self.least * (1.0 - self.most)
    }
}

impl Cover<'_> {
    /// The ranges of one user's variance in the smaller and in the larger binomial.
    fn variances(&self) -> [Interval; 2] {
        let Family { users, mean, .. } = *self.family;
        // Each is the mean, plus the gap times the other binomial's share of the users, or less that.
        let range = |others: [u64; 2], gaps: [f64; 2]| {
            let (least, most) = (
                Lower::new(others[0] as f64) / users as f64,
                Upper::new(others[1] as f64) / users as f64,
            );
            Interval { low: Lower::new(gaps[0]), high: Upper::new(gaps[1]) }
                * Interval { low: least, high: most }
                + mean
        };
        let ((small, large), (low, high)) = (self.sizes, self.gaps);
        [range([users - large, users - small], [low, high]), range([small, large], [-high, -low])]
    }

    /// For each binomial, the users who are surely in it and those who are merely added to it.
    /// A user who may be in either joins the one with the lower parameters, if on the same side.
    fn groups(&self) -> [[Group; 2]; 2] {
        let sure = [self.sizes.0, self.family.users - self.sizes.1];
        let variances = self.variances();
        let least = variances.map(|variance| parameter(variance.low).value());
        let most = variances.map(|variance| parameter(variance.high).value());
        let host = usize::from(least[1] <= least[0]);
        [0, 1].map(|side| {
            let own = Group { users: sure[side], least: least[side], most: most[side] };
            let hosts = side == host && self.same_side == Some(true);
            let guests = if hosts { self.sizes.1 - self.sizes.0 } else { 0 };
            [own, Group { users: guests, most: most[0].strict_max(most[1]), ..own }]
        })
    }

    fn inhabited(&self) -> bool {
        self.variances()
            .iter()
            .all(|range| range.low.value() <= FAIR_COIN && range.high >= Upper::ZERO)
    }

    /// The share of the variance that the bound gives up.
    fn waste(&self) -> f64 {
        let kept: f64 = self.groups().as_flattened().iter().map(|group| group.kept()).sum();
        1.0 - kept / (self.family.mean * self.family.users as f64)
    }
}

impl Region for Cover<'_> {
    fn profile(&self, deltas: &mut [Upper]) {
        let Some(same_side) = self.same_side else { return deltas.fill(Upper::ONE) };
        let (tail, groups) = (self.family.tail.part(4), self.groups());
        let for_constants = tail.part(100);
        let count = |[own, guests]: [Group; 2]| {
            own.constants(for_constants).plus(&guests.constants(for_constants), for_constants)
        };
        let constants = groups.map(count);
        // Either of the two counts may be past its quantile.
        let worst = |level: f64| {
            constants
                .each_ref()
                .map(|law| quantile(law, Lower::new(-level).exp() / 2.0).unwrap_or(u64::MAX))
        };
        let lost = |a: &[u64; 2], b: &[u64; 2]| {
            let lost = |side: usize| (b[side] - a[side]) as f64 * groups[side][0].least;
            (lost(0) + lost(1)) / (self.family.mean * self.family.users as f64)
        };
        let ladder = few_levels(tail, self.family.tolerance, worst, lost);
        let cases = ladder.rungs.iter().map(|rung| {
            let [smaller, larger] = [0, 1].map(|side| {
                let [own, guests] = groups[side];
                let users = (own.users + guests.users).saturating_sub(rung.value[side]);
                Count::of_successes(users, own.least)
            });
            let smaller = if same_side { smaller.complement() } else { smaller };
            self.family.signal.among(
                &larger.minus(smaller, tail.part(5).given(rung.weight.value())),
                Dilution::NONE,
            )
        });
        deltas.copy_from_slice(&ladder.weigh(&cases.collect::<Vec<_>>()));
    }

    fn split(&self, accuracy: f64) -> Vec<Self> {
        if self.same_side.is_none() {
            return [true, false].map(|same| Self { same_side: Some(same), ..*self }).to_vec();
        }
        let ((small, large), (low, high)) = (self.sizes, self.gaps);
        let is_narrow = high - low < NARROWEST_GAP * self.family.mean;
        if self.waste() <= FINAL_WASTE * accuracy || (small == large && is_narrow) {
            return Vec::new();
        }
        // Split the side whose collapse would waste less.
        let (size, gap) = (small.midpoint(large), low.midpoint(high));
        let by_size = Self { sizes: (size, size), ..*self }.waste()
            < Self { gaps: (gap, gap), ..*self }.waste();
        let halves = if small < large && (by_size || is_narrow) {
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
        WORK.0 + WORK.1 * deviation + WORK.2 * self.family.signal.gains.len() as f64
    }
}

/// The number and the variance of the users to keep, without the `spare` noisiest. A quiet user can
/// widen the family by more than their noise is worth. Members with one parameter are usually the
/// family's worst, so they judge each choice.
fn best_subset(others: &[Tier], spare: u64, signal: &Signal, tail: Tail) -> Option<(u64, Lower)> {
    // A tier's noise is rounded 6 times, and a running total once for each tier.
    let spared = Upper::counted(spare as f64 * others[0].variance(), 6.0);
    let mut total = (0, 0.0);
    let running = others.iter().map(|tier| {
        total = (total.0 + tier.count, total.1 + tier.noise());
        (total.0.saturating_sub(spare), Lower::counted(total.1, others.len() as f64 + 6.0) - spared)
    });
    let prefixes: Vec<(u64, Lower)> = running.collect();
    let least = (LEAST_KEPT.0 * prefixes.last()?.1.value()).strict_max(LEAST_KEPT.1);
    let some = prefixes.into_iter().rev().step_by(1 + others.len() / JUDGING.0);
    let badness = |(users, variance): (u64, Lower)| {
        let flips = |count| Count::of_successes(count, parameter(variance / users as f64).value());
        let mut deltas = vec![Upper::ZERO; signal.gains.len()];
        for mirrored in 0..users.min(JUDGING.1) {
            raise(
                &mut deltas,
                &signal
                    .among(&flips(users - mirrored).minus(flips(mirrored), tail), Dilution::NONE),
            );
        }
        let judged = deltas.iter().step_by(1 + deltas.len() / JUDGING.2);
        judged.map(|delta| (delta.value() + JUDGED_TAILS * tail.mass()).ln()).sum::<f64>()
    };
    let useful = some.filter(|&(users, variance)| users > 0 && variance.value() > least);
    useful
        .map(|subset| (badness(subset), subset))
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, subset)| subset)
}

fn profile(
    others: &[Tier],
    signal: &Signal,
    request: &Request,
    ceiling: &[Upper],
) -> Result<Vec<Upper>> {
    let are_few = others.iter().map(|tier| tier.count).sum::<u64>() < SPARE_USERS.0;
    let spares = 0..=if are_few { SPARE_USERS.1 } else { 0 };
    let mut subsets = spares.filter_map(|spare| best_subset(others, spare, signal, request.tail));
    subsets.try_fold(ceiling.to_vec(), |ceiling, (users, variance)| {
        let mean = (variance / users as f64).value();
        let family =
            &Family { users, mean, signal, tail: request.tail, tolerance: request.accuracy };
        let root = Cover {
            family,
            sizes: (0, users / 2),
            gaps: (-2.0 * mean, FAIR_COIN),
            same_side: None,
        };
        let budget =
            effort_for(request) * BUDGET.0 * (BUDGET.1 / variance.value()).strict_min(1.0).powi(2);
        let for_few = (users as f64 / AFFORDABLE.1).clamp(AFFORDABLE.2, 1.0);
        let affordable = AFFORDABLE.0 * (root.work() / budget).sqrt() * for_few;
        let request = Request { accuracy: request.accuracy.strict_max(affordable), ..*request };
        envelope_within(&root, &request, &ceiling, BUDGET.2 * budget)
    })
}
