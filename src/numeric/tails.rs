//! Concentration inequalities, and ladders that turn them into mixtures.

use super::window::Window;
use super::{Strict, up};

/// Bernstein: a sum of independent terms, each within `bound` of its mean, strays further than
/// this to one side with probability at most `e^-level`. Sampling without replacement has
/// smaller exponential moments than sampling with it, so the same bound holds there.
pub fn bernstein_deviation(variance: f64, bound: f64, level: f64) -> f64 {
    let linear = bound * level / 3.0;
    (linear + (linear * linear + 2.0 * variance * level).sqrt()) * (1.0 + 1e-9)
}

/// The lowest population share under which `draws` draws, with or without replacement, show a
/// share of `seen` or more with probability above `e^-level`. Bernstein's bound, inverted.
pub fn lowest_population_share(seen: f64, draws: f64, level: f64) -> f64 {
    let (lead, linear) = (draws + 2.0 * level, level * (2.0 * seen - 2.0 / 3.0));
    let gap = (linear + (linear * linear + 2.0 * level * lead * seen * (1.0 - seen)).sqrt()) / lead;
    (seen - gap * (1.0 + 1e-9) - 1e-15).strict_max(0.0)
}

/// `draws >= 1` draws show a share below this with probability at most `e^-level`.
pub fn lowest_sample_share(share: f64, draws: f64, level: f64) -> f64 {
    (share - bernstein_deviation(draws * share * (1.0 - share), 1.0, level) / draws - 1e-15)
        .strict_max(0.0)
}

/// One case of a mixture.
#[derive(Debug, Clone, Copy)]
pub struct Rung<T> {
    /// An upper bound on the case's probability.
    pub weight: f64,
    pub value: T,
}

/// Cases that bound a mixture, and the probability that none of them covers.
pub struct Ladder<T> {
    pub rungs: Vec<Rung<T>>,
    pub uncovered: f64,
}

impl<T> Ladder<T> {
    pub fn certain(value: T) -> Self {
        Self { rungs: vec![Rung { weight: 1.0, value }], uncovered: 0.0 }
    }

    pub fn map<U>(self, convert: impl Fn(T) -> U) -> Ladder<U> {
        let rungs = self
            .rungs
            .into_iter()
            .map(|Rung { weight, value }| Rung { weight, value: convert(value) });
        Ladder { rungs: rungs.collect(), uncovered: self.uncovered }
    }

    /// `worst(level)` must be at least as bad as the truth except with probability `e^-level`,
    /// and get worse with the level. The truth is then stochastically better than the ladder.
    /// A rung that is `close` to the next one hands over its weight.
    pub fn from_levels(
        tail: f64,
        worst: impl Fn(f64) -> T,
        close: impl Fn(&T, &T) -> bool,
    ) -> Self {
        let top = -tail.ln();
        let levels = std::iter::successors(Some(0.7), |level| Some(1.7 * level + 0.8));
        let mut rungs: Vec<Rung<T>> = Vec::new();
        let mut merged_from: Option<T> = None;
        let mut beyond = 1.0;
        for level in levels.take_while(|&level| level < 0.8 * top).chain([top]) {
            let (value, rest) = (worst(level), (-level).exp().strict_min(beyond));
            let mut weight = up(beyond - rest, 8.0);
            let previous = rungs.last().map(|rung| merged_from.as_ref().unwrap_or(&rung.value));
            if previous.is_some_and(|previous| close(previous, &value)) {
                let rung = rungs.pop().expect("there is a previous rung");
                weight = up(weight + rung.weight, 1.0);
                merged_from = merged_from.or(Some(rung.value));
            } else {
                merged_from = None;
            }
            rungs.push(Rung { weight, value });
            beyond = rest;
        }
        Self { rungs, uncovered: up(beyond, 2.0) }
    }
}

impl Ladder<(u64, u64)> {
    /// Groups a count's values into ranges `(least, most)`. Their relative width is `width` at
    /// the mode, and grows in the tails, where they weigh less.
    pub fn from_window(window: &Window, width: f64) -> Self {
        let peak = window.mass.iter().copied().fold(0.0, f64::strict_max);
        let mut rungs = Vec::new();
        let mut start = 0;
        while start < window.mass.len() {
            let least = window.first as u64 + start as u64;
            let fits = |end: usize| {
                let likeliest = window.mass[start].strict_max(window.mass[end]);
                let stretch = 1.0 + 0.5 * (peak / likeliest).ln();
                let short_of_the_mode = window.mass[end] < peak || stretch == 1.0;
                (end - start) as f64 <= width * stretch * least as f64 && short_of_the_mode
            };
            let end = (start + 1..window.mass.len()).find(|&end| !fits(end));
            let range = &window.mass[start..end.unwrap_or(window.mass.len())];
            let weight = up(range.iter().sum::<f64>() * (1.0 + window.error), range.len() as f64);
            rungs.push(Rung { weight, value: (least, least + range.len() as u64 - 1) });
            start += range.len();
        }
        Self { rungs, uncovered: window.cut }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::numeric::count::Count;

    fn mass_where(law: &Window, test: impl Fn(f64) -> bool) -> f64 {
        (law.first..=law.last()).filter(|&k| test(k as f64)).map(|k| law.at(k)).sum()
    }

    proptest! {
        #[test]
        fn bounds_hold_for_binomials(n in 1..400u64, p in 0.001..0.999f64, level in 0.1..30.0f64) {
            let (count, draws) = (Count::binomial(n, p / (1.0 - p)), n as f64);
            let law = count.window(1e-100);
            let reach = bernstein_deviation(count.variance(), 1.0, level);
            let failures = [
                mass_where(&law, |k| k > count.mean() + reach),
                mass_where(&law, |k| k < count.mean() - reach),
                mass_where(&law, |k| lowest_population_share(k / draws, draws, level) > p),
                mass_where(&law, |k| k / draws < lowest_sample_share(p, draws, level)),
            ];
            prop_assert!(failures.iter().all(|&chance| chance <= (-level).exp()));
        }

        #[test]
        fn a_ladder_is_stochastically_above_its_levels(digits in 1..40i32, gap in 0.0..9.0f64) {
            let ladder = Ladder::from_levels(0.1f64.powi(digits), |level| level, |a, b| b - a < gap);
            for level in (0..200).map(|step| f64::from(step) / 2.0) {
                let worse = ladder.rungs.iter().filter(|rung| rung.value > level);
                let weight = worse.map(|rung| rung.weight).sum::<f64>() + ladder.uncovered;
                prop_assert!(weight >= (-level).exp());
            }
        }
    }
}
