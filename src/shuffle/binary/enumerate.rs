//! Few users, or few tiers: every dataset, by branch and bound over the ones in each tier.
//!
//! A box fixes a range of ones for each tier. Its datasets are post-processings of the one with
//! the undecided users left out. Flipping every bit swaps the two orders, so the first tier needs
//! only half its range. No law is ever deconvolved.

use std::sync::Arc;

use super::Sampling;
use super::signal::Signal;
use super::table::{Outcome, Table, Tally};
use crate::error::Result;
use crate::numeric::Strict;
use crate::numeric::count::Count;
use crate::pld::Request;
use crate::pld::envelope::{Region, envelope, envelope_within};
use crate::shuffle::population::Tier;

/// Only this many tiers are kept, the noisiest first.
pub const MOST_TIERS: usize = 24;
/// Splitting stops at this depth. Deciding a lone user counts 5 and any other split 4, so that
/// 18 different users, or three tiers of 60, are enumerated in full.
const DEEPEST: u32 = 80;

/// The other users and the target, as tables see them.
pub struct Worlds {
    pub tiers: Vec<Tier>,
    target_rate: f64,
    /// For a sample of fixed size: that size, and the number of all users.
    draw: Option<(u64, u64)>,
    tail: f64,
}

/// What to multiply each row by, with the relative error and the missing mass that result.
pub struct Weights<F> {
    pub weight: F,
    pub error: f64,
    pub cut: f64,
}

impl Worlds {
    pub fn new(
        target: Tier,
        others: &[Tier],
        most_tiers: usize,
        sampling: Sampling,
        tail: f64,
    ) -> Self {
        let mut tiers = others.to_vec();
        tiers.sort_by(|a, b| b.noise().total_cmp(&a.noise()));
        tiers.truncate(most_tiers);
        let Sampling::Fixed { drawn, users } = sampling else {
            return Self { tiers, target_rate: target.rate, draw: None, tail };
        };
        // A fixed sample is a Poisson sample that happens to have that size.
        let rate = drawn as f64 / users as f64;
        tiers.iter_mut().for_each(|tier| tier.rate = rate);
        Self {
            tiers,
            target_rate: rate,
            draw: Some((drawn, users)),
            tail: tail / (3.0 + 3.0 * (drawn as f64).sqrt()),
        }
    }

    /// The tail that one operation on a table may cut.
    fn step_tail(&self) -> f64 {
        0.125 * self.tail / (self.tiers.len() + 1) as f64
    }

    pub fn with_tier(&self, table: &Table, tier: usize, holders: [u64; 2]) -> Table {
        table.plus(&Table::of_tier(self.tiers[tier], holders, self.step_tail()), self.step_tail())
    }

    /// About how many nanoseconds a table with these zeros and ones takes, and its number of cells.
    pub fn work(&self, holders: impl Iterator<Item = (usize, [u64; 2])>) -> (f64, f64) {
        let (mut work, mut rows, mut columns) = (0.0, 1.0f64, 1.0f64);
        for (tier, holders) in holders {
            let tier = self.tiers[tier];
            let groups = if tier.rate == 1.0 { [holders[0] + holders[1], 0] } else { holders };
            for users in groups.into_iter().filter(|&users| users > 0) {
                let (height, width) = Table::shape(tier, users, self.tail);
                work +=
                    300.0 + 8.0 * height * width + rows * height * (10.0 + 0.15 * columns * width);
                (rows, columns) = (rows.hypot(height), columns.hypot(width));
            }
        }
        (work, rows * columns)
    }

    /// The weights for a table that holds `kept` of the others.
    pub fn weights(&self, table: &Table, kept: u64) -> Weights<impl Fn(i64) -> f64 + use<>> {
        let odds = self.target_rate / (1.0 - self.target_rate);
        let condition = self.draw.map(|(drawn, users)| {
            let law = |users| Count::binomial(users, odds).window(0.125 * self.tail);
            let (all, rest) = (law(users), law(users - 1 - kept));
            (
                drawn as i64,
                1.0 / all.at(drawn as i64),
                all.error + all.cut + rest.error + rest.cut,
                rest,
            )
        });
        let (error, cut) = match &condition {
            Some((_, scale, error, rest)) => (*error, 1.01 * scale * (table.cut + rest.cut)),
            None => (0.0, table.cut),
        };
        let weight = move |messages: i64| {
            condition
                .as_ref()
                .map_or(1.0, |(drawn, scale, _, rest)| scale * rest.at(drawn - messages))
        };
        Weights { weight, error, cut }
    }

    pub fn outcomes(&self, table: &Table, weight: impl Fn(i64) -> f64, visit: impl FnMut(Outcome)) {
        table.outcomes(self.target_rate, weight, visit);
    }

    /// The number of datasets, up to flipping every bit.
    pub fn datasets(&self) -> f64 {
        self.tiers.iter().map(|tier| (tier.count + 1) as f64).product::<f64>() / 2.0
    }

    /// Whether every dataset can be tried, whatever it costs.
    pub fn are_few(&self) -> bool {
        self.datasets() <= f64::from(1 << 16) && self.users() <= 250
    }

    pub fn users(&self) -> u64 {
        self.tiers.iter().map(|tier| tier.count).sum()
    }

    /// Every dataset.
    pub fn root(&self) -> Datasets<'_> {
        let mut open: Vec<_> = self
            .tiers
            .iter()
            .enumerate()
            .map(|(tier, users)| Open { tier, least: 0, most: users.count })
            .collect();
        let first = (!open.is_empty()).then(|| open.remove(0));
        let all = Datasets { worlds: self, settled: Arc::new(Table::nobody()), open, depth: 0 };
        first.into_iter().fold(all, |all, first| all.with(Open { most: first.most / 2, ..first }))
    }
}

/// A tier whose number of ones is in a range.
#[derive(Debug, Clone, Copy)]
struct Open {
    tier: usize,
    least: u64,
    most: u64,
}

#[derive(Clone)]
pub struct Datasets<'a> {
    worlds: &'a Worlds,
    /// The law of the small tiers that are decided, shared with the boxes inside this one.
    settled: Arc<Table>,
    open: Vec<Open>,
    depth: u32,
}

impl Datasets<'_> {
    fn with(mut self, range: Open) -> Self {
        let users = self.worlds.tiers[range.tier].count;
        if range.least == range.most && users <= 16 {
            self.settled = Arc::new(self.worlds.with_tier(
                &self.settled,
                range.tier,
                [users - range.least, range.least],
            ));
        } else {
            self.open.push(range);
        }
        self
    }

    fn holders(&self) -> impl Iterator<Item = (usize, [u64; 2])> {
        let holders =
            |open: &Open| (open.tier, [self.worlds.tiers[open.tier].count - open.most, open.least]);
        self.open.iter().map(holders).filter(|(_, holders)| *holders != [0, 0])
    }

    /// The law of the decided users, and their number.
    pub fn table(&self) -> (Arc<Table>, u64) {
        let add = |table: Arc<Table>, (tier, holders)| {
            Arc::new(self.worlds.with_tier(&table, tier, holders))
        };
        let undecided: u64 = self.open.iter().map(|open| open.most - open.least).sum();
        (self.holders().fold(self.settled.clone(), add), self.worlds.users() - undecided)
    }

    /// Halves the tier with the most undecided noise, unless what is undecided matters little.
    pub fn halves(&self, accuracy: f64, deepest: u32) -> Vec<Self> {
        let tiers = &self.worlds.tiers;
        // A sampled user's absence is noise too, even if their report has none.
        let noise = |tier: Tier| {
            tier.noise()
                + 1e-6 * tier.count as f64 * tier.rate * (1.0 - tier.rate)
                + 1e-300 * tier.count as f64
        };
        let undecided =
            |open: &Open| noise(Tier { count: open.most - open.least, ..tiers[open.tier] });
        let total: f64 = tiers.iter().copied().map(noise).sum();
        // With little noise, epsilon can be very sensitive to a little more.
        let negligible = 1.2 * accuracy * total * (total / 100.0).clamp(0.1, 1.0);
        if self.depth >= deepest || self.open.iter().map(undecided).sum::<f64>() <= negligible {
            return Vec::new();
        }
        let widest = (0..self.open.len())
            .max_by(|&a, &b| undecided(&self.open[a]).total_cmp(&undecided(&self.open[b])));
        let mut rest = self.clone();
        let range = rest.open.remove(widest.expect("some tier is undecided"));
        rest.depth += if tiers[range.tier].count == 1 { 5 } else { 4 };
        let middle = range.least.midpoint(range.most);
        vec![
            rest.clone().with(Open { most: middle, ..range }),
            rest.with(Open { least: middle + 1, ..range }),
        ]
    }
}

struct Bounded<'a> {
    datasets: Datasets<'a>,
    tally: &'a Tally<'a>,
    /// Whether boxes are split down to single datasets.
    complete: bool,
}

impl Region for Bounded<'_> {
    fn profile(&self, deltas: &mut [f64]) {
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
        let (work, cells) = self.datasets.worlds.work(self.datasets.holders());
        600.0 + work + 15.0 * cells * self.datasets.settled.cells() as f64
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

/// `effort` is the share of the usual budget that this search may use.
pub fn profile(
    worlds: &Worlds,
    signal: &Signal,
    request: &Request,
    ceiling: &[f64],
    effort: f64,
) -> Result<Vec<f64>> {
    let (tally, rough) = (&Tally::new(signal), request.accuracy > 0.02);
    let effort = if rough { 0.05 * effort } else { effort };
    let root = Bounded { datasets: worlds.root(), tally, complete: worlds.are_few() && !rough };
    if worlds.are_few() {
        return envelope(&root, request, ceiling);
    }
    let noise: f64 = worlds.tiers.iter().map(|tier| tier.noise()).sum();
    let messages: f64 = worlds.tiers.iter().map(|tier| tier.count as f64 * tier.rate).sum();
    // The effort falls smoothly with size, as do the gains over the other routes.
    let budget = 3e9 * (40.0 / messages).strict_min(1.0).powi(2)
        + 2e8 * (300.0 / noise).strict_min(1.0).powi(2);
    envelope_within(&root, request, ceiling, effort * budget)
}
