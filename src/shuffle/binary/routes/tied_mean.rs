//! Different users under sampling, by the worst noise with a given variance and mean.
//!
//! By theorem 3 of docs/poisson-family.md, a sample's noise hides a report at least as well as the
//! worst `Poisson(a) + Binomial(k, x) + Bernoulli(y)` with `y <= x`, no less variance and no more
//! mean. Both follow from the pool's mean chance of a one, which also sets how well a user stands
//! in for the target. The family is covered by boxes in that mean, in `x`, and in the binomial's
//! variance `k x (1 - x)`. Inside a box, each variable is thinned to the `x` nearest 1/2, and the
//! number of trials that are left is revealed.

use super::sparse::is_for_composition;
use super::{Route, Situation, flipped, poisson};
use crate::bound::concentration::bernstein_deviation;
use crate::bound::count::Count;
use crate::bound::window::Window;
use crate::bound::{Interval, Lower, Strict, Tail, Upper};
use crate::error::Result;
use crate::kernel::envelope::Region;
use crate::kernel::{Direction, Method, Request};
use crate::shuffle::binary::headcount::quantile;
use crate::shuffle::binary::pool::{Outlook, Sample, widest_variance};
use crate::shuffle::binary::signal::{Dilution, Signal};
use crate::shuffle::mixture::few_levels;
use crate::strategy::envelope::envelope;

pub const ROUTE: Route = Route {
    method: Method("binomial and Poisson family"),
    holds: |at| at.is_pooled(),
    pays: |at, request| relative_variance(at, request).is_some_and(|share| share < 1.0),
    bound: profile,
};

/// With less noise than the first, only samples of more messages than the second gain, since tables
/// serve smaller ones. Below the third there is nothing to gain at all.
const LITTLE_NOISE: (f64, f64, f64) = (2.0, 500.0, 1e-4);
/// The gain fades with the variance: for one run, and sooner in a composition. The accuracy fades
/// with it, to where the Poisson family is as good.
const MOST_VARIANCE: (f64, f64) = (2e5, 500.0);
const FADED_ACCURACY: f64 = 0.004;
/// Flipped inputs are as good if they give up this share of the noise.
const RIVAL_LOSS: f64 = 0.025;
/// The accuracy need not be finer than this share of the doubt about the pool's size.
const ACCURACY_PER_DOUBT: f64 = 0.5;
/// A box is final if it gives up this many times the accuracy of the variance, besides this share
/// of what leaving out `Bernoulli(y)` costs anyway.
const FINAL_WASTE: (f64, f64) = (4.0, 0.5);
/// Numbers of messages are grouped by this many standard deviations, and a group's bound needs only
/// this share of that accuracy.
const GROUPING: (f64, f64) = (0.7, 0.15);
/// Noise with little variance loses much to its lattice anyway, so the accuracy may be this over the
/// variance, up to the second.
const LUMPY: (f64, f64) = (0.03, 0.01);
/// Losses are this many times the accuracy apart.
const LOSS_GAP: f64 = 4.0;
/// Revealing a count costs about this many of its standard deviations.
const REVEALING: f64 = 1.5;
/// An error in the stand-in's chance costs about as much variance as this many standard deviations.
const STAND_IN_WEIGHT: f64 = 4.0;
/// The count of the rarer bit bounds both tests while its mean chance, squared, times its variance
/// is below this. Past that, its skew costs more than the lattice of the other count.
const RARE_BIT: f64 = 0.01;
/// Above this share, the test on the commoner bit is usually the worse.
const LARGE_SHARE: f64 = 0.4;
/// The trials that thinning removes are counted exactly up to this mean.
const FEW_REMOVED: f64 = 30.0;
/// No box is split more often.
const DEEPEST: u32 = 60;

struct Family<'a> {
    sample: &'a Sample,
    signal: &'a Signal,
    tail: Tail,
    accuracy: f64,
}

/// One test, on the datasets whose mean chance of a one is in a range.
#[derive(Clone, Copy)]
struct Datasets {
    order: Direction,
    means: Interval,
    variance: Interval,
    /// The mean less the variance, which is the sum of the squared parameters.
    room: Interval,
    stand_in: Lower,
}

#[derive(Clone, Copy)]
enum Members {
    /// Every member, for every dataset and both tests.
    All,
    /// Those with at most one Bernoulli variable.
    Plain(Datasets),
    /// The rest, with `x` and the binomial's variance in these ranges.
    Mixed(Datasets, Interval, Interval),
    Empty,
}

#[derive(Clone, Copy)]
struct Cover<'a> {
    family: &'a Family<'a>,
    members: Members,
    depth: u32,
}

fn range(low: f64, high: f64) -> Interval {
    Interval { low: Lower::new(low), high: Upper::new(high) }
}

fn width(range: Interval) -> f64 {
    range.high.value() - range.low.value()
}

/// The half that is nearer to `first`, then the other.
fn halves(whole: Interval, first: f64) -> [Interval; 2] {
    let (low, high) = (whole.low.value(), whole.high.value());
    let (lower, upper) = (range(low, low.midpoint(high)), range(low.midpoint(high), high));
    if first < low.midpoint(high) { [lower, upper] } else { [upper, lower] }
}

/// The most variance that `Bernoulli(y)` has, for `y <= most`.
fn last_variance(most: Upper) -> Upper {
    widest_variance(Interval { low: Lower::ZERO, high: most })
}

impl Datasets {
    fn new(sample: &Sample, order: Direction, means: Interval) -> Self {
        let tested = if order == Direction::Forward { means } else { 1.0 - means };
        let (variance, room) = (sample.variance(means), sample.room(means));
        Self { order, means, variance, room, stand_in: sample.stand_in(tested) }
    }

    /// The half with less noise goes first.
    fn halves(self, sample: &Sample) -> [Self; 2] {
        let quiet_end = if self.means.high.value() <= 0.5 { 0.0 } else { 1.0 };
        halves(self.means, quiet_end).map(|means| Self::new(sample, self.order, means))
    }

    /// The members with `x` and the binomial's variance in these ranges, if there can be any.
    fn mixed(self, x: Interval, binomial: Interval) -> Option<Members> {
        // `k x^2` is at most the room, and `k` is at least 1.
        if (x * x).low.value() > self.room.high.value() {
            return None;
        }
        let most = self.room.high * (1.0 - x.low) / x.low;
        let most = if x.low == Lower::ZERO { binomial.high } else { most.min(binomial.high) };
        // Either there is no Poisson term, or the room is filled to within 1.
        let alone = self.variance.low - last_variance(x.high);
        let filling = (self.room.low - 1.0 - x.high * x.high) * (1.0 - x.high) / x.high;
        let least = alone.min(filling).max(binomial.low);
        let binomial = Interval { low: least, high: most };
        (least.value() <= most.value()).then_some(Members::Mixed(self, x, binomial))
    }

    /// About the variance that one bound for all these datasets gives up.
    fn waste(&self) -> f64 {
        width(self.variance)
            + STAND_IN_WEIGHT * width(self.means) * self.variance.low.value().sqrt()
    }
}

impl Family<'_> {
    fn roots(&self) -> Vec<Members> {
        let (sample, all) = (self.sample, self.sample.means());
        let low = Datasets::new(sample, Direction::Forward, range(all.low.value(), 0.5));
        // Flipping every bit turns the lower test on these into the upper test on the rest.
        let other = if all.low.value().powi(2) * low.variance.low.value() < RARE_BIT {
            Datasets::new(sample, Direction::Reverse, low.means)
        } else {
            Datasets::new(sample, Direction::Forward, range(0.5, all.high.value()))
        };
        let tests = if sample.share.value() < LARGE_SHARE { [low, other] } else { [other, low] };
        let members = |datasets: Datasets| {
            let any = range(0.0, f64::INFINITY);
            let sides = [range(0.0, 0.5), range(0.5, 1.0)].map(|x| datasets.mixed(x, any));
            let [rare, common] = sides;
            let plain = Some(Members::Plain(datasets));
            match datasets.order {
                Direction::Reverse => [plain, rare, common],
                _ if datasets.means.high.value() <= 0.5 => [rare, plain, common],
                _ => [common, plain, rare],
            }
        };
        tests.into_iter().flat_map(members).flatten().collect()
    }

    fn test(&self, datasets: &Datasets, noise: &Window) -> Vec<Upper> {
        let dilution = Dilution { share: self.sample.share, floors: [datasets.stand_in; 2] };
        let mut deltas = vec![Upper::ZERO; self.signal.gains.len()];
        self.signal.raise(datasets.order, noise, dilution, &mut deltas);
        deltas
    }

    fn plain(&self, datasets: &Datasets) -> Vec<Upper> {
        let rate = datasets.variance.low - last_variance(datasets.room.high.at_least(0.0).sqrt());
        self.test(datasets, &Count::poisson(rate.at_least(0.0).value()).window(self.tail))
    }

    fn mixed(&self, datasets: &Datasets, x: Interval, binomial: Interval) -> Vec<Upper> {
        let rate = (datasets.variance.low - binomial.high - last_variance(x.high)).at_least(0.0);
        // The chance of each variable's rarer value, and the mean count of the values that are thinned.
        let counts_ones = x.high.value() <= 0.5;
        let rare = if counts_ones { x } else { 1.0 - x };
        let chance = rare.high.value();
        let squares = binomial.low * rare.low / (1.0 - rare.low);
        let variance =
            if counts_ones { datasets.variance.low - rate.value() } else { binomial.low };
        let trials = Trials {
            sure: (binomial.low / widest_variance(x)).value().ceil() as u64,
            kept: rare.low / chance,
            mean: (variance + squares) / chance,
            squares: squares / chance / chance,
        };
        let (tail, removed) = (self.tail.part(4), trials.removed(self.tail.part(100)));
        let fewest = |level: f64| trials.fewest(removed.as_ref(), level);
        let noise = |count: u64| rate.value() + count as f64 * chance * (1.0 - chance);
        let lost = |a: &u64, b: &u64| 1.0 - noise(*b) / noise(*a).strict_max(f64::MIN_POSITIVE);
        let ladder = few_levels(tail, 0.25 * self.accuracy, fewest, lost);
        let cases = ladder.rungs.iter().map(|rung| {
            let count = Count::of_successes(rung.value, chance);
            let taken = if counts_ones { count.complement() } else { count };
            let tail = tail.part(5).given(rung.weight.value());
            let noise = match rate.value() {
                0.0 if counts_ones => count.window(tail),
                rate => Count::poisson(rate).minus(taken, tail),
            };
            self.test(datasets, &noise)
        });
        ladder.weigh(&cases.collect::<Vec<_>>())
    }
}

/// The number of trials that thinning leaves: a sum of Bernoulli and Poisson variables.
struct Trials {
    /// At least so many of them have at least this chance.
    sure: u64,
    kept: Lower,
    /// The sum's mean, and its mean less its variance.
    mean: Lower,
    squares: Lower,
}

impl Trials {
    /// How many of the sure ones are removed, if that is few.
    fn removed(&self, tail: Tail) -> Option<Window> {
        let odds = (1.0 - self.kept) / self.kept;
        let is_few = self.kept > Lower::ZERO && self.sure as f64 * odds.value() < FEW_REMOVED;
        is_few.then(|| Count::binomial(self.sure, odds.value()).window(tail))
    }

    /// There are fewer with probability at most `e^-level`.
    fn fewest(&self, removed: Option<&Window>, level: f64) -> u64 {
        let most_removed = removed.and_then(|law| quantile(law, Lower::new(-level).exp()));
        let counted = most_removed.map_or(0, |removed| self.sure.saturating_sub(removed));
        // From half the level on, more mean adds more than it strays.
        let variance = (self.mean.value() - self.squares).at_least(0.5 * level);
        let least = self.mean - bernstein_deviation(variance, Upper::ONE, level);
        counted.max(least.at_least(0.0).value().ceil() as u64)
    }
}

impl Region for Cover<'_> {
    fn profile(&self, deltas: &mut [Upper]) {
        match self.members {
            Members::All => deltas.fill(Upper::ONE),
            Members::Empty => deltas.fill(Upper::ZERO),
            Members::Plain(datasets) => deltas.copy_from_slice(&self.family.plain(&datasets)),
            Members::Mixed(datasets, x, binomial) => {
                deltas.copy_from_slice(&self.family.mixed(&datasets, x, binomial));
            }
        }
    }

    fn split(&self, accuracy: f64) -> Vec<Self> {
        let sample = self.family.sample;
        let allowed = |datasets: &Datasets, most: Upper| {
            accuracy * datasets.variance.low.value() + FINAL_WASTE.1 * last_variance(most).value()
        };
        let parts = match self.members {
            Members::All => self.family.roots(),
            _ if self.depth >= DEEPEST => Vec::new(),
            Members::Plain(datasets) if datasets.waste() <= allowed(&datasets, Upper::ZERO) => {
                Vec::new()
            }
            Members::Plain(datasets) => datasets.halves(sample).map(Members::Plain).to_vec(),
            Members::Mixed(datasets, x, binomial) => {
                let wastes = wastes(&datasets, x, binomial);
                let [by_means, by_x, by_binomial] = wastes;
                let parts = if wastes.iter().sum::<f64>() <= allowed(&datasets, x.high) {
                    return Vec::new();
                } else if by_means >= by_x.strict_max(by_binomial) {
                    datasets.halves(sample).map(|half| half.mixed(x, binomial))
                } else if by_x >= by_binomial {
                    halves(x, likeliest(&datasets)).map(|half| datasets.mixed(half, binomial))
                } else {
                    let capped = range(binomial.low.value(), largest(&datasets, binomial));
                    let [upper, lower] = halves(capped, f64::INFINITY);
                    [Interval { high: binomial.high, ..upper }, lower]
                        .map(|half| datasets.mixed(x, half))
                };
                let parts: Vec<Members> = parts.into_iter().flatten().collect();
                // A box that turns out to be empty must not pass for a final one.
                if parts.is_empty() { vec![Members::Empty] } else { parts }
            }
            Members::Empty => Vec::new(),
        };
        parts.into_iter().map(|members| Self { members, depth: self.depth + 1, ..*self }).collect()
    }

    fn work(&self) -> f64 {
        0.0
    }
}

/// The `x` of the plain binomial that has all the room, which is usually the worst member.
fn likeliest(datasets: &Datasets) -> f64 {
    let room = datasets.room.high.value();
    room / (room + datasets.variance.low.value())
}

/// More variance than this in the binomial makes no difference.
fn largest(datasets: &Datasets, binomial: Interval) -> f64 {
    binomial.high.value().strict_min(datasets.variance.low.value()).strict_max(binomial.low.value())
}

/// About the variance that a box gives up to its ranges of means, of `x`, and of the binomial's variance.
fn wastes(datasets: &Datasets, x: Interval, binomial: Interval) -> [f64; 3] {
    let (low, high, most) = (x.low.value(), x.high.value(), largest(datasets, binomial));
    let open = most - binomial.low.value();
    let of_x = most * width(x) / (high * (1.0 - low));
    let of_room = open.strict_min(width(datasets.room) * (1.0 - high) / high);
    let own = if open > 2.0 * (of_x + of_room) { open } else { 0.0 };
    // Thinning to a small chance saves most of the variance that is in doubt.
    let thinned = |doubt: f64, chance: f64| {
        doubt.strict_min(doubt * chance + REVEALING * (doubt * chance).sqrt())
    };
    let (for_x, for_rest) = if high <= 0.5 { (high, high) } else { (1.0 - low, 1.0) };
    let last = last_variance(x.high).value() - last_variance(Upper::new(low)).value();
    [
        datasets.waste() + thinned(of_room, for_rest),
        thinned(of_x, for_x) + last,
        thinned(own, for_rest),
    ]
}

/// The variance of a typical sample, over the most at which the route pays. `None` if it does not
/// pay for another reason.
pub fn relative_variance(at: &Situation, request: &Request) -> Option<f64> {
    let Outlook { messages, variance, .. } = at.outlook().filter(|_| at.is_mixed())?;
    let least = if messages > LITTLE_NOISE.1 { LITTLE_NOISE.2 } else { LITTLE_NOISE.0 };
    let is_needed = variance >= least && flipped::expected_loss(at) > RIVAL_LOSS;
    is_needed.then(|| variance / most_variance(request))
}

/// A composition asks for all losses, and weighs the small ones, where skew matters little.
fn most_variance(request: &Request) -> f64 {
    if is_for_composition(request) { MOST_VARIANCE.1 } else { MOST_VARIANCE.0 }
}

fn profile(at: &Situation, request: &Request, ceiling: &[Upper]) -> Result<Vec<Upper>> {
    let Outlook { messages, variance, doubt } = at.outlook().expect("the route holds");
    let scatter = if at.sampling.draw().is_some() { 0.0 } else { 1.0 / (messages + 1.0).sqrt() };
    let faded = FADED_ACCURACY * (variance / most_variance(request)).strict_min(1.0).sqrt();
    let width = (2.0 * request.accuracy.strict_max(faded)).strict_max(GROUPING.0 * scatter);
    let coarse = (LUMPY.0 / variance)
        .strict_min(LUMPY.1)
        .strict_max(GROUPING.1 * width)
        .strict_max(ACCURACY_PER_DOUBT * doubt);
    let accuracy = request.accuracy.strict_max(faded).strict_max(coarse);
    let request = &Request { accuracy, ..*request };
    at.sparingly(request, LOSS_GAP, ceiling, |signal, request, ceiling| {
        at.over_samples(request, width, ceiling, |sample, request, ceiling| {
            let rough = &Request { accuracy: 2.0 * request.accuracy, ..*request };
            let ceiling = poisson::of_sample(signal, sample, rough, ceiling)?;
            if sample.variance(sample.means()).low.value() < LITTLE_NOISE.2 {
                return Ok(ceiling);
            }
            let (tail, accuracy) = (request.tail, FINAL_WASTE.0 * request.accuracy);
            let request = &Request { accuracy, ..*request };
            let family = &Family { sample, signal, tail, accuracy };
            envelope(&Cover { family, members: Members::All, depth: 0 }, request, &ceiling)
        })
    })
}
