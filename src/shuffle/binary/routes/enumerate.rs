//! Few users, or few tiers: every dataset, by branch and bound over the boxes of `worlds`.

use super::sparse::is_for_composition;
use super::{ROUGH, Situation, effort_for, flipped};
use crate::bound::{Strict, Upper};
use crate::error::Result;
use crate::kernel::Request;
use crate::kernel::envelope::Region;
use crate::shuffle::binary::signal::Signal;
use crate::shuffle::binary::table::Tally;
use crate::shuffle::binary::worlds::{Datasets, Weights, Worlds};
use crate::shuffle::population::Tier;
use crate::strategy::diligence;
use crate::strategy::envelope::{envelope, envelope_within};

/// A search within a budget splits no deeper.
const DEEPEST: u32 = 80;
/// About the nanoseconds that a box takes besides its table, and for each cell.
const WORK: (f64, f64) = (600.0, 15.0);
/// And for each loss.
const WORK_PER_LOSS: f64 = 10.0;
/// About the nanoseconds up to which trying every dataset beats trying other routes first.
const QUICK: f64 = 2e8;
/// And up to which it is tried at all, for one run at the usual accuracy.
const SLOW: f64 = 2e9;
/// Losses are this many times the accuracy apart.
pub const LOSS_GAP: f64 = 0.5;
/// The accuracy of a search that has to finish.
const ROUGHEST: f64 = 0.04;
/// The effort falls once flipped inputs give up less than this share of the noise.
const WORTH_FULL_EFFORT: f64 = 0.1;
/// For one run of up to so many tiers, a search usually finishes, and gets this many times the budget.
const FEW_TIERS: (usize, f64) = (2, 7.0);
/// Two budgets in nanoseconds, each with the number of messages or the variance from which it falls.
/// The effort falls smoothly with size, as do the gains over the other routes.
const BUDGET_BY_MESSAGES: (f64, f64) = (4e8, 40.0);
const BUDGET_BY_NOISE: (f64, f64) = (6e7, 300.0);

/// A box of datasets, and how to bound it.
pub struct Bounded<'a> {
    pub datasets: Datasets<'a>,
    pub tally: &'a Tally<'a>,
    /// Whether boxes are split down to single datasets.
    pub complete: bool,
}

impl Region for Bounded<'_> {
    fn profile(&self, deltas: &mut [Upper]) {
        let (worlds, (table, kept)) = (self.datasets.worlds, self.datasets.table());
        let Weights { weight, error, cut } = worlds.weights(&table, kept);
        self.tally.profile(&table, worlds.target_rate, weight, (error, cut), deltas);
    }

    fn split(&self, accuracy: f64) -> Vec<Self> {
        let halves = if self.complete {
            self.datasets.halves(0.0, u32::MAX)
        } else {
            self.datasets.halves(accuracy, DEEPEST)
        };
        halves.into_iter().map(|datasets| Self { datasets, ..*self }).collect()
    }

    fn work(&self) -> f64 {
        let (work, cells) = self.datasets.work();
        WORK.0 + work + WORK.1 * cells
    }
}

/// Sorted tiers with one rate, joined into `groups` tiers by rounding `eps0` up. Each cut is the
/// one that saves the most variance.
pub fn rounded_up(tiers: &[Tier], groups: usize) -> Vec<Tier> {
    let joined = |part: &[Tier]| Tier {
        count: part.iter().map(|tier| tier.count).sum(),
        ..part[part.len() - 1]
    };
    let mut parts = vec![tiers];
    for _ in 1..groups {
        let cuts = parts.iter().enumerate().flat_map(|(index, part)| {
            let (floor, mut below) = (part[part.len() - 1].variance(), 0.0);
            part[..part.len() - 1].iter().enumerate().map(move |(last, tier)| {
                below += tier.count as f64;
                (below * (tier.variance() - floor), index, last + 1)
            })
        });
        if let Some((_, index, cut)) = cuts.max_by(|a, b| a.0.total_cmp(&b.0)) {
            let (low, high) = parts.remove(index).split_at(cut);
            parts.extend([low, high]);
        }
    }
    parts.into_iter().map(joined).collect()
}

/// The share of its budget that a search deserves, beside the route of flipped inputs.
pub fn worth(at: &Situation) -> f64 {
    (flipped::expected_loss(at) / WORTH_FULL_EFFORT).strict_min(1.0).powi(2)
}

/// Over the situation's own datasets. The targets of a front share one budget.
pub fn profile(at: &Situation, request: &Request, ceiling: &[Upper]) -> Result<Vec<Upper>> {
    let worlds = at.worlds.as_ref().expect("the route holds");
    search(at, worlds, request, ceiling, worth(at) / at.round.front.len() as f64)
}

/// About the nanoseconds that every dataset may take. A composition asks several times.
pub fn affordable(request: &Request) -> f64 {
    let usual = if is_for_composition(request) { QUICK } else { SLOW };
    usual * diligence(request.accuracy).powi(2)
}

/// Whether even a look at every dataset would take little time.
pub fn is_quick(at: &Situation) -> bool {
    let worlds = at.worlds.as_ref().expect("the route holds");
    work_for_all(worlds) + worlds.datasets() * WORK_PER_LOSS * at.signal.gains.len() as f64 <= QUICK
}

/// About the nanoseconds for a look at every dataset.
pub fn work_for_all(worlds: &Worlds) -> f64 {
    let halves =
        worlds.tiers.iter().enumerate().map(|(tier, users)| (tier, [users.count.div_ceil(2); 2]));
    let (work, cells) = worlds.work(halves);
    worlds.datasets() * (WORK.0 + work + WORK.1 * cells)
}

/// Whatever it costs, though at fewer losses unless that is little.
pub fn every_dataset(at: &Situation, request: &Request, ceiling: &[Upper]) -> Result<Vec<Upper>> {
    let bound = |signal: &Signal, request: &Request, ceiling: &[Upper]| {
        let (datasets, tally) =
            (at.worlds.as_ref().expect("the route holds").root(), &Tally::new(signal));
        envelope(
            &Bounded { datasets, tally, complete: request.accuracy <= ROUGH },
            request,
            ceiling,
        )
    };
    match is_for_composition(request) && !is_quick(at) {
        true => at.sparingly(request, LOSS_GAP, ceiling, bound),
        false => bound(&at.signal, request, ceiling),
    }
}

/// Over some datasets.
pub fn whatever_it_costs(
    datasets: Datasets,
    tally: &Tally,
    request: &Request,
    ceiling: &[Upper],
) -> Result<Vec<Upper>> {
    envelope(&Bounded { datasets, tally, complete: false }, request, ceiling)
}

/// Over some datasets, in about `budget` nanoseconds, or as long as a rough search takes.
pub fn at_least_roughly(
    datasets: Datasets,
    tally: &Tally,
    request: &Request,
    ceiling: &[Upper],
    budget: f64,
) -> Result<Vec<Upper>> {
    let root = Bounded { datasets, tally, complete: false };
    let accuracy = request.accuracy.strict_max(ROUGHEST);
    let rough = envelope(&root, &Request { accuracy, ..*request }, ceiling)?;
    match request.accuracy < accuracy {
        true => envelope_within(&root, request, &rough, budget),
        false => Ok(rough),
    }
}

/// `effort` is the share of the usual budget that this search may use.
pub fn search(
    at: &Situation,
    worlds: &Worlds,
    request: &Request,
    ceiling: &[Upper],
    effort: f64,
) -> Result<Vec<Upper>> {
    let is_narrow = at.others.len() <= FEW_TIERS.0 && !is_for_composition(request);
    let least = diligence(request.accuracy).log2();
    let effort = (effort * effort_for(request)).strict_max(least)
        * if is_narrow { FEW_TIERS.1 } else { 1.0 };
    let noise: f64 = worlds.tiers.iter().map(|tier| tier.noise()).sum();
    let messages: f64 = worlds.tiers.iter().map(|tier| tier.count as f64 * tier.rate).sum();
    let falling =
        |(most, from): (f64, f64), size: f64| most * (from / size).strict_min(1.0).powi(2);
    let budget = falling(BUDGET_BY_MESSAGES, messages) + falling(BUDGET_BY_NOISE, noise);
    at.sparingly(request, LOSS_GAP, ceiling, |signal, request, ceiling| {
        let root = Bounded { datasets: worlds.root(), tally: &Tally::new(signal), complete: false };
        envelope_within(&root, request, ceiling, effort * budget)
    })
}
