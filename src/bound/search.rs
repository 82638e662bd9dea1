//! Searches in one variable. Each returns a point at which it evaluated its function.

/// Narrows `(fails, holds)` to a relative `tolerance`, and returns an end where `test` held or was
/// assumed to.
pub fn bisect(mut fails: f64, mut holds: f64, tolerance: f64, test: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..200 {
        if (holds - fails).abs() <= tolerance * holds.abs() {
            break;
        }
        let middle = 0.5 * (fails + holds);
        if test(middle) { holds = middle } else { fails = middle }
    }
    holds
}

/// The least value that golden-section search finds of `f` on `[low, high]`, and where.
pub fn minimise(mut low: f64, mut high: f64, steps: u32, f: impl Fn(f64) -> f64) -> (f64, f64) {
    const SHRINK: f64 = 0.381_966_011_250_105;
    let at = |x| (f(x), x);
    let (mut left, mut right) = (at(low + SHRINK * (high - low)), at(high - SHRINK * (high - low)));
    for _ in 0..steps {
        if left.0 <= right.0 {
            (high, right) = (right.1, left);
            left = at(low + SHRINK * (high - low));
        } else {
            (low, left) = (left.1, right);
            right = at(high - SHRINK * (high - low));
        }
    }
    if left.0 <= right.0 { left } else { right }
}
