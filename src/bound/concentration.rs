//! Bernstein's inequality, and its inverse.

use super::{Interval, Lower, Upper};

/// A sum of independent terms, each within `bound` of its mean, strays further than this to one
/// side with probability at most `e^-level`. Sampling without replacement has smaller exponential
/// moments than sampling with it, so the same bound holds there.
pub fn bernstein_deviation(variance: Upper, bound: Upper, level: f64) -> Upper {
    let linear = bound * level / 3.0;
    linear + (linear * linear + variance * 2.0 * level).sqrt()
}

/// The lowest population share under which `draws` draws, with or without replacement, show `seen`
/// or more with probability above `e^-level`. Bernstein's bound, solved for the share.
pub fn lowest_population_share(seen: u64, draws: u64, level: f64) -> Lower {
    let seen = Interval::exact(seen as f64) / draws as f64;
    let lead = Interval::exact(draws as f64) + 2.0 * level;
    let linear = (seen - Interval::exact(1.0) / 3.0) * (2.0 * level);
    let size = linear.high.max(-linear.low);
    let root = (size * size + lead.high * (seen * (1.0 - seen)).high * (2.0 * level)).sqrt();
    (seen.low - (linear.high + root) / lead.low).at_least(0.0)
}

/// `draws >= 1` draws show a share below this with probability at most `e^-level`. A larger
/// population share only makes that rarer.
pub fn lowest_sample_share(share: Lower, draws: u64, level: f64) -> Lower {
    let variance = (1.0 - share) * share.value() * draws as f64;
    (share - bernstein_deviation(variance, Upper::ONE, level) / draws as f64).at_least(0.0)
}
