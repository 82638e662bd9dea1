//! Bernstein's inequality, and its inverse.

use super::{Lower, Strict, Upper};

/// A guess is lowered by this share, so that round-off does not fail its check.
const SLACK: f64 = 1e-12;
/// At least what underflow can take from a square root.
const ROOT_OF_UNDERFLOW: f64 = 1e-160;

/// A sum of independent terms, each within `bound` of its mean, strays further than this to one
/// side with probability at most `e^-level`. Sampling without replacement has smaller exponential
/// moments than sampling with it, so the same bound holds there.
pub fn bernstein_deviation(variance: Upper, bound: Upper, level: f64) -> Upper {
    // Every block of a search calls this. No term is negative, and none is rounded more than 6 times.
    let linear = bound.value() * level / 3.0;
    let root = (linear * linear + 2.0 * level * variance.value()).sqrt();
    Upper::counted(linear + root + ROOT_OF_UNDERFLOW, 6.0)
}

/// The lowest population share under which `draws` draws, with or without replacement, show `seen`
/// or more with probability above `e^-level`. Bernstein's bound, solved for the share.
pub fn lowest_population_share(seen: u64, draws: u64, level: f64) -> Lower {
    let (size, share) = (draws as f64, seen as f64 / draws as f64);
    let (lead, linear) = (size + 2.0 * level, (share - 1.0 / 3.0) * 2.0 * level);
    let root = (linear * linear + lead * share * (1.0 - share) * 2.0 * level).sqrt();
    let guess = (share - (linear + root) / lead - SLACK * (1.0 + level / size)).strict_max(0.0);
    // The mean plus the deviation is concave in the share, and at 1 it is above `seen`. So if it is
    // below `seen` at the guess, it is for every smaller share.
    let mean = Upper::new(guess) * size;
    let reach = mean + bernstein_deviation(mean * (Upper::ONE - guess), Upper::ONE, level);
    if reach.value() <= seen as f64 { Lower::new(guess) } else { Lower::ZERO }
}

/// `draws >= 1` draws show a share below this with probability at most `e^-level`. A larger
/// population share only makes that rarer.
pub fn lowest_sample_share(share: Lower, draws: u64, level: f64) -> Lower {
    let variance = (1.0 - share) * share.value() * draws as f64;
    (share - bernstein_deviation(variance, Upper::ONE, level) / draws as f64).at_least(0.0)
}
