//! Chooses tilts, from Chernoff's bound.

use rayon::prelude::*;

use crate::bound::{Side, Strict, Upper, minimise};
use crate::kernel::loss::{Atom, Moments};
use crate::kernel::{Query, chernoff};

/// `ln t` stays within this.
const LN_TILTS: (f64, f64) = (-60.0, 60.0);
/// The whole values of `ln t` at which a best bound is first looked for.
const SCANNED: (i32, i32) = (-10, 16);
/// Golden-section steps between two scanned tilts, and beyond the last one.
const REFINING_STEPS: (u32, u32) = (14, 24);
/// Past this, `tilt * epsilon` only costs precision: the query is at the largest loss.
const STEEPEST: f64 = 1e7;
/// Newton's method stops this many standard deviations from the peak, or at this width in `ln t`.
const CLOSE_ENOUGH: (f64, f64) = (0.05, 1e-3);
/// Each of its steps may be this much longer than the last, until bisection takes over at the second.
const STRIDE: (f64, f64) = (1.6, 1e4);
/// A step must land inside the bracket by this share of its width, or of the second if that is less.
const MARGIN: (f64, f64) = (0.1, 0.01);
/// Fewer terms are not worth another thread.
const TERMS_PER_THREAD: usize = 32;

/// The tilt at which a cumulant gives the least bound.
pub fn best_tilt(query: Query, cumulant: impl Fn(f64) -> Upper) -> f64 {
    let bound = |ln_tilt: f64| {
        let tilt = ln_tilt.exp();
        chernoff::exponent(query, tilt, cumulant(tilt)).value()
    };
    // A cumulant that is capped by a pure epsilon can have two basins, so scan before refining.
    let scan = (SCANNED.0..=SCANNED.1).map(|ln_tilt| (bound(ln_tilt.into()), ln_tilt));
    let (scanned, at) = scan.min_by(|a, b| a.0.total_cmp(&b.0)).expect("the scan is not empty");
    let (low, high) = (f64::from(at - 1), f64::from(at + 1));
    let (refined, ln_tilt) = match at {
        _ if at == SCANNED.0 => minimise(LN_TILTS.0, high, REFINING_STEPS.1, bound),
        _ if at == SCANNED.1 => minimise(low, LN_TILTS.1, REFINING_STEPS.1, bound),
        _ => minimise(low, high, REFINING_STEPS.0, bound),
    };
    if refined < scanned { ln_tilt } else { at.into() }.exp()
}

/// Chernoff's bound at its best tilt.
pub fn best_bound(query: Query, cumulant: impl Fn(f64) -> Upper) -> Upper {
    let tilt = best_tilt(query, &cumulant);
    chernoff::bound(query, tilt, cumulant(tilt))
}

/// About where a query lies in a composition.
#[derive(Debug, Clone)]
pub struct Aim {
    /// The tilt that puts the peak of the composed loss at the query.
    pub tilt: f64,
    pub epsilon: f64,
    /// Each part's tilted variance, times its count.
    pub variances: Vec<f64>,
}

impl Aim {
    /// Chernoff's bound typically overstates epsilon, which is about this share of it.
    pub const TYPICAL_SHARE: f64 = 0.85;

    /// Newton's method in `ln t`, inside a bracket, from the tilt `start`.
    pub fn find<S: Side>(parts: &[(&[Atom<S>], u64)], query: Query, start: f64) -> Self {
        let (mut low, mut high) = LN_TILTS;
        let mut ln_tilt = start.ln().clamp(low, high);
        let mut stride = 1.0;
        loop {
            let tilt = ln_tilt.exp();
            let of_runs = |&(atoms, count): &(&[Atom<S>], u64)| {
                let (Moments { cumulant, mean, variance }, runs) =
                    (Moments::of(atoms, tilt), count as f64);
                Moments { cumulant: runs * cumulant, mean: runs * mean, variance: runs * variance }
            };
            let each: Vec<Moments> =
                parts.par_iter().with_min_len(TERMS_PER_THREAD).map(of_runs).collect();
            let total = |part: fn(&Moments) -> f64| each.iter().map(part).sum::<f64>();
            let (cumulant, mean) = (total(|m| m.cumulant), total(|m| m.mean));
            let curvature = tilt * total(|m| m.variance) + 1.0 / (1.0 + tilt);
            // `excess` is zero at the best tilt, and grows with `ln t` at rate `tilt * curvature`.
            let (excess, epsilon) = match query {
                Query::EpsilonAt { delta } => (
                    tilt * mean - cumulant + tilt.ln_1p() + delta.ln(),
                    chernoff::exponent(query, tilt, Upper::new(cumulant)).value(),
                ),
                Query::DeltaAt { epsilon } => {
                    (tilt * (mean - (1.0 / tilt).ln_1p() - epsilon), epsilon)
                }
            };
            if excess > 0.0 || tilt * mean.abs() > STEEPEST {
                high = ln_tilt
            } else {
                low = ln_tilt
            }
            if excess.abs() <= CLOSE_ENOUGH.0 * (tilt * curvature).sqrt()
                || high - low < CLOSE_ENOUGH.1
            {
                return Self {
                    tilt,
                    epsilon,
                    variances: each.iter().map(|m| m.variance).collect(),
                };
            }
            let newton = ln_tilt - (excess / (tilt * curvature)).clamp(-stride, stride);
            let margin = MARGIN.0 * (high - low).strict_min(MARGIN.1);
            let inside = newton > low + margin && newton < high - margin && stride < STRIDE.1;
            ln_tilt = if inside { newton } else { low.midpoint(high) };
            stride *= STRIDE.0;
        }
    }
}
