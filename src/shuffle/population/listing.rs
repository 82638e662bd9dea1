//! A population as the user lists it. Who hides among whom is settled here, once, so that no later
//! change of values can merge two tiers.

use std::collections::HashMap;

use super::{Column, Population};
use crate::error::Result;
use crate::params::{self, MAX_USERS};

/// Each entry's tier name, as an index into `names`.
#[derive(Debug, Clone, Default)]
pub struct Labels {
    pub names: Vec<String>,
    pub indices: Vec<u32>,
}

/// Columns with one value for each entry.
#[derive(Debug, Clone, Default)]
pub struct Listing {
    pub eps0s: Vec<f64>,
    /// One rate for everyone will do.
    pub rates: Vec<f64>,
    /// Without counts, an entry is one user and not a tier.
    pub counts: Option<Vec<f64>>,
    pub labels: Option<Labels>,
    /// The crowds of a round that was stored.
    pub crowds: Option<Vec<u32>>,
}

/// What keeps the users of a round from hiding among each other.
#[derive(Debug, Clone, Copy, Default)]
pub struct Separation {
    /// A message shows its sender's tier.
    pub by_tier: bool,
    /// Users with different `eps0` may have no output in common.
    pub by_eps0: bool,
}

impl Listing {
    pub fn equal(n: f64, eps0: f64, sample_rate: f64) -> Result<Self> {
        params::whole("n", n, 1, MAX_USERS)?;
        params::non_negative("eps0", eps0)?;
        let (eps0s, rates, counts) = (vec![eps0], vec![sample_rate], Some(vec![n]));
        Ok(Self { eps0s, rates, counts, ..Self::default() })
    }

    pub fn into_population(self, separation: Separation) -> Result<Population> {
        self.check_lengths()?;
        let eps0s = params::each("eps0s", &self.eps0s, params::non_negative)?;
        let rates = match self.rates[..] {
            [rate] => vec![params::probability("sample_rate", rate)?],
            _ => params::each("sample_rate", &self.rates, params::probability)?,
        };
        let count = |name: &str, count| params::whole(name, count, 0, MAX_USERS);
        let counts = params::each("counts", self.counts.as_deref().unwrap_or(&[1.0]), count)?;
        let users = if self.counts.is_some() { counts.iter().sum() } else { eps0s.len() as u64 };
        params::whole("the number of users", users as f64, 1, MAX_USERS)?;
        let rates = Column::new(rates);
        let crowds = self.crowds(separation, &eps0s, &rates);
        let Labels { names, indices } =
            self.labels.unwrap_or(Labels { names: Vec::new(), indices: vec![0] });
        let (counts, labels) = (Column::new(counts), Column::new(indices));
        Ok(Population { eps0s, rates, counts, labels, crowds, names, users }.joined())
    }

    fn check_lengths(&self) -> Result<()> {
        let len = self.eps0s.len();
        let lengths = [
            ("sample_rate", Some(self.rates.len()).filter(|&len| len != 1)),
            ("counts", self.counts.as_ref().map(Vec::len)),
            ("names", self.labels.as_ref().map(|labels| labels.indices.len())),
            ("crowds", self.crowds.as_ref().map(Vec::len)),
        ];
        for (name, other) in lengths {
            params::same_length((name, other.unwrap_or(len)), ("eps0s", len))?;
        }
        Ok(())
    }

    /// Each entry's crowd, numbered by first use.
    fn crowds(&self, separation: Separation, eps0s: &[f64], rates: &Column<f64>) -> Column<u32> {
        if !separation.by_tier && !separation.by_eps0 {
            return Column(vec![0]);
        }
        let stored = |entry: usize| self.crowds.as_ref().map(|crowds| crowds[entry]);
        let tier = |entry: usize| match (&self.labels, &self.counts) {
            _ if !separation.by_tier => (0, 0),
            (Some(labels), _) => (labels.indices[entry].into(), 0),
            _ if self.crowds.is_some() => (0, 0),
            (None, Some(_)) => (entry as u64, 0),
            // Single users declare no tiers, so all that a message can show is how it was made.
            (None, None) => (eps0s[entry].to_bits(), rates.at(entry).to_bits()),
        };
        let randomizer = |entry: usize| separation.by_eps0.then(|| eps0s[entry].to_bits());
        let mut numbers = HashMap::new();
        let number = |entry: usize| {
            let next = numbers.len() as u32;
            *numbers.entry((stored(entry), tier(entry), randomizer(entry))).or_insert(next)
        };
        Column::new((0..eps0s.len()).map(number).collect())
    }
}
