//! Who takes part in a round: local epsilons, sample rates, counts, tier names and crowds.

mod listing;
mod resize;

use std::collections::HashMap;
use std::hash::{Hash, Hasher};

pub use listing::{Labels, Listing, Separation};
use rayon::prelude::*;
pub use resize::Hazard;

use crate::bound::{Interval, Lower, Strict, Upper};
use crate::error::Result;
use crate::params;

/// Smaller odds have lost their relative accuracy, and are taken as 0.
const LEAST_ODDS: f64 = 1e-290;

/// Users with one local epsilon and one sample rate.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Tier {
    pub count: u64,
    pub eps0: f64,
    pub rate: f64,
}

impl Tier {
    /// The odds of a flip, rounded down. Less noise is always safe: a noisier user is a mixture
    /// of a less noisy one over both inputs.
    pub fn odds(self) -> Lower {
        let odds = Lower::new(-self.eps0).exp().at_most(1.0f64.next_down());
        if odds.value() < LEAST_ODDS { Lower::ZERO } else { odds }
    }

    pub fn chance_of_truth(self) -> Interval {
        Interval::exact(1.0) / (Interval::exact(-self.eps0).exp() + 1.0)
    }

    /// Within 4 roundings.
    pub fn truthful(self) -> f64 {
        1.0 / (1.0 + (-self.eps0).exp())
    }

    /// Within 5 roundings.
    pub fn flipped(self) -> f64 {
        let odds = (-self.eps0).exp();
        odds / (1.0 + odds)
    }

    /// The variance of one report, whatever the input, at the rounded odds.
    pub fn variance(self) -> f64 {
        let odds = self.odds().value();
        odds / ((1.0 + odds) * (1.0 + odds))
    }

    /// How far a user's input moves the expected number of ones.
    pub fn signal(self) -> f64 {
        self.rate * (0.5 * self.eps0).tanh()
    }

    /// The variance that the whole tier's flips add, on average.
    pub fn noise(self) -> f64 {
        self.count as f64 * self.rate * self.variance()
    }
}

/// One value for each entry, stored once if they are all the same.
#[derive(Debug, Clone, PartialEq)]
struct Column<T>(Vec<T>);

impl<T: Copy + PartialEq> Column<T> {
    fn new(mut values: Vec<T>) -> Self {
        if values.iter().all(|value| *value == values[0]) {
            values = vec![values[0]];
        }
        Self(values)
    }

    fn uniform(&self) -> bool {
        self.0.len() == 1
    }

    fn at(&self, entry: usize) -> T {
        self.0[if self.uniform() { 0 } else { entry }]
    }
}

impl Column<u32> {
    /// The numbers of these entries, counted again by first use, so that equal populations compare
    /// equal. Also returns the old number of each new one.
    fn renumbered(&self, entries: &[usize]) -> (Self, Vec<u32>) {
        if self.uniform() {
            return (Self(vec![0]), self.0.clone());
        }
        let (mut old, mut new) = (Vec::new(), HashMap::new());
        let renumber = |&entry: &usize| {
            *new.entry(self.at(entry)).or_insert_with(|| {
                old.push(self.at(entry));
                old.len() as u32 - 1
            })
        };
        (Self::new(entries.iter().map(renumber).collect()), old)
    }
}

/// Entries in the user's order. Equal neighbours are joined, and empty entries dropped.
#[derive(Debug, Clone, PartialEq)]
pub struct Population {
    eps0s: Vec<f64>,
    rates: Column<f64>,
    counts: Column<u64>,
    labels: Column<u32>,
    /// A user hides only among those with the same number. Numbers are in order of first use.
    crowds: Column<u32>,
    names: Vec<String>,
    users: u64,
}

// No field can hold NaN.
impl Eq for Population {}

impl Hash for Population {
    /// A sample of the entries is enough: equality looks at all of them.
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.users, &self.names).hash(state);
        for entry in (0..self.len()).step_by(self.len() / 256 + 1) {
            let tier = self.entry(entry);
            (tier.count, tier.eps0.to_bits(), tier.rate.to_bits()).hash(state);
        }
    }
}

impl Population {
    pub fn equal(n: f64, eps0: f64, sample_rate: f64) -> Result<Self> {
        Listing::equal(n, eps0, sample_rate)?.into_population(Separation::default())
    }

    /// All that tells the users of two entries apart.
    fn identity(&self, entry: usize) -> (f64, f64, u32, u32) {
        (self.eps0s[entry], self.rates.at(entry), self.labels.at(entry), self.crowds.at(entry))
    }

    fn joined(self) -> Self {
        let is_new = |entry: usize| entry == 0 || self.identity(entry) != self.identity(entry - 1);
        if (0..self.len()).all(|entry| self.counts.at(entry) > 0 && is_new(entry)) {
            return self;
        }
        self.selected(0..self.len()).expect("there is a user")
    }

    /// The users of these entries, if there are any.
    fn selected(&self, entries: impl IntoIterator<Item = usize>) -> Option<Self> {
        let (mut kept, mut counts) = (Vec::new(), Vec::<u64>::new());
        for entry in entries.into_iter().filter(|&entry| self.counts.at(entry) > 0) {
            if kept.last().is_none_or(|&last| self.identity(last) != self.identity(entry)) {
                kept.push(entry);
                counts.push(0);
            }
            *counts.last_mut()? += self.counts.at(entry);
        }
        kept.first()?;
        let (labels, used) = self.labels.renumbered(&kept);
        Some(Self {
            eps0s: kept.iter().map(|&entry| self.eps0s[entry]).collect(),
            rates: Column::new(kept.iter().map(|&entry| self.rates.at(entry)).collect()),
            users: counts.iter().sum(),
            counts: Column::new(counts),
            labels,
            crowds: self.crowds.renumbered(&kept).0,
            names: used.iter().filter_map(|&old| self.names.get(old as usize).cloned()).collect(),
        })
    }

    /// With a new value for everyone. Names and crowds stay as they are.
    pub fn with_values(mut self, eps0: Option<f64>, sample_rate: Option<f64>) -> Result<Self> {
        if let Some(eps0) = eps0 {
            self.eps0s.fill(params::non_negative("eps0", eps0)?);
        }
        if let Some(rate) = sample_rate {
            self.rates = Column(vec![params::probability("sample_rate", rate)?]);
        }
        Ok(self.joined())
    }

    /// The same users, each kept with probability `rate` on top of their own rate.
    pub fn sampled(&self, rate: f64) -> Self {
        Self {
            rates: Column::new(
                self.rates.0.iter().map(|&own| (Upper::new(own) * rate).value()).collect(),
            ),
            ..self.clone()
        }
    }

    /// The number of entries.
    pub(crate) fn len(&self) -> usize {
        self.eps0s.len()
    }

    pub fn users(&self) -> u64 {
        self.users
    }

    pub fn entry(&self, entry: usize) -> Tier {
        Tier { count: self.counts.at(entry), eps0: self.eps0s[entry], rate: self.rates.at(entry) }
    }

    pub fn entries(&self) -> impl Iterator<Item = Tier> {
        (0..self.len()).map(|entry| self.entry(entry))
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn name_of(&self, entry: usize) -> Option<&str> {
        self.names.get(self.labels.at(entry) as usize).map(String::as_str)
    }

    /// The number that stands for a tier name, if there is such a tier.
    pub fn label(&self, name: &str) -> Option<u32> {
        self.names.iter().position(|known| known == name).map(|label| label as u32)
    }

    /// Every entry has the label `None`.
    pub fn has_label(&self, entry: usize, label: Option<u32>) -> bool {
        label.is_none_or(|label| self.labels.at(entry) == label)
    }

    /// The users with this label, if there are any.
    pub fn labelled(&self, label: u32) -> Option<Self> {
        self.selected((0..self.len()).filter(|&entry| self.has_label(entry, Some(label))))
    }

    pub fn crowd_of(&self, entry: usize) -> u32 {
        self.crowds.at(entry)
    }

    pub fn crowd_count(&self) -> usize {
        self.crowds.0.iter().max().map_or(0, |&last| last as usize + 1)
    }

    /// The users of each of these crowds.
    pub fn split(&self, crowds: &[u32]) -> Vec<Self> {
        let mut entries: HashMap<u32, Vec<usize>> =
            crowds.iter().map(|&crowd| (crowd, Vec::new())).collect();
        for entry in 0..self.len() {
            entries.entry(self.crowd_of(entry)).and_modify(|own| own.push(entry));
        }
        let users = |crowd| self.selected(entries[crowd].iter().copied());
        crowds.iter().map(|crowd| users(crowd).expect("a crowd has a user")).collect()
    }

    pub fn has_one_eps0(&self) -> bool {
        self.eps0s.iter().all(|&eps0| eps0 == self.eps0s[0])
    }

    /// The rate that everyone shares, if they do.
    pub fn common_rate(&self) -> Option<f64> {
        self.rates.uniform().then(|| self.rates.at(0))
    }

    /// Whether a position says anything about a user. One entry is only a count.
    pub fn tells_users_apart(&self) -> bool {
        self.len() > 1
    }

    /// The position of the first user whose entry is `wanted`.
    pub fn first_user(&self, wanted: impl Fn(usize) -> bool) -> Option<u64> {
        let entry = (0..self.len()).find(|&entry| wanted(entry))?;
        Some((0..entry).map(|earlier| self.counts.at(earlier)).sum())
    }

    /// The entry that holds the user at this position.
    pub fn entry_of_user(&self, user: u64) -> Option<usize> {
        if self.counts.uniform() {
            return (user < self.users).then(|| (user / self.counts.at(0)) as usize);
        }
        let mut seen = 0;
        (0..self.len()).find(|&entry| {
            seen += self.counts.at(entry);
            seen > user
        })
    }

    /// The distinct tiers, by ascending `eps0` and then rate.
    pub fn exact_tiers(&self) -> Vec<Tier> {
        let mut tiers: Vec<Tier> = self.entries().collect();
        tiers.par_sort_unstable_by_key(|tier| (tier.eps0.to_bits(), tier.rate.to_bits()));
        tiers.dedup_by(|next, kept| {
            let same = (next.eps0, next.rate) == (kept.eps0, kept.rate);
            kept.count += if same { next.count } else { 0 };
            same
        });
        tiers
    }

    /// The same, except that very many epsilons are rounded up to their near neighbours.
    pub fn tiers(&self) -> Vec<Tier> {
        const BINS_PER_UNIT: f64 = 2048.0;
        const LARGEST_BINNED: f64 = 32.0;
        const MOST_UNBINNED: usize = 8192;
        let Some(rate) = self.common_rate().filter(|_| self.len() > MOST_UNBINNED) else {
            return self.exact_tiers();
        };
        let mut bins =
            vec![Tier { count: 0, eps0: 0.0, rate }; (BINS_PER_UNIT * LARGEST_BINNED) as usize + 1];
        for tier in self.entries() {
            let bin = &mut bins[(tier.eps0.strict_min(LARGEST_BINNED) * BINS_PER_UNIT) as usize];
            (bin.count, bin.eps0) = (bin.count + tier.count, bin.eps0.strict_max(tier.eps0));
        }
        bins.retain(|bin| bin.count > 0);
        bins
    }
}

/// Takes one user out of the first of the sorted tiers that could hold `user`.
pub fn remove_user(tiers: &mut Vec<Tier>, user: Tier) {
    if let Some(index) =
        tiers.iter().position(|tier| tier.eps0 >= user.eps0 && tier.rate == user.rate)
    {
        tiers[index].count -= 1;
        tiers.retain(|tier| tier.count > 0);
    }
}

/// Takes the `number` noisiest users out of sorted tiers. Among users with one rate, any other
/// choice leaves noisier users behind. Across rates no choice is the worst, so with `per_rate`
/// each rate loses that many.
pub fn remove_noisiest(tiers: &mut Vec<Tier>, number: u64, per_rate: bool) {
    if number == 0 {
        return;
    }
    let mut left = HashMap::new();
    for tier in tiers.iter_mut() {
        let left = left.entry(if per_rate { tier.rate.to_bits() } else { 0 }).or_insert(number);
        let taken = tier.count.min(*left);
        (tier.count, *left) = (tier.count - taken, *left - taken);
    }
    tiers.retain(|tier| tier.count > 0);
}
