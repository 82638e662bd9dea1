//! The Chernoff bound on a composition. It picks the tilt, and is the bound for Renyi curves.
//!
//! For `t > 0`, `(1 - e^-x)+ <= c(t) e^(t x)` with `c(t) = t^t / (t + 1)^(t + 1)`. So
//! `delta(epsilon) <= c(t) exp(K(t) - t epsilon)`, where `K` is the loss's cumulant function.

use rayon::prelude::*;

use super::Query;
use super::discrete::{Moments, Pld};
use crate::numeric::{Strict, UNIT, defined, minimise, up};

/// `ln t` stays within this.
const LN_TILTS: (f64, f64) = (-60.0, 60.0);

pub fn ln_constant(tilt: f64) -> f64 {
    -tilt * (1.0 / tilt).ln_1p() - tilt.ln_1p()
}

/// The bound at one tilt: an epsilon, or the logarithm of a delta.
pub fn bound_at(query: Query, tilt: f64, cumulant: f64) -> f64 {
    let total = |terms: [f64; 3]| {
        // A term that overflowed leaves no bound at this tilt.
        if terms.iter().any(|&term| defined(term).is_infinite()) {
            return f64::INFINITY;
        }
        terms.iter().sum::<f64>() + 8.0 * UNIT * terms.iter().map(|term| term.abs()).sum::<f64>()
    };
    match query {
        Query::EpsilonAt { delta } => {
            up(total([cumulant, ln_constant(tilt), -delta.ln()]) / tilt, 1.0)
        }
        Query::DeltaAt { epsilon } => total([cumulant, ln_constant(tilt), -tilt * epsilon]),
    }
}

/// The best bound over all tilts: an epsilon, or a delta.
pub fn best_bound(query: Query, cumulant: impl Fn(f64) -> f64) -> f64 {
    let bound = |ln_tilt: f64| defined(bound_at(query, ln_tilt.exp(), cumulant(ln_tilt.exp())));
    // A cumulant that is capped by a pure epsilon can have two basins, so scan before refining.
    let scan = (-10..=16).map(f64::from).map(|ln_tilt| (bound(ln_tilt), ln_tilt));
    let (scanned, at) = scan.min_by(|a, b| a.0.total_cmp(&b.0)).expect("the scan is not empty");
    let (low, high) = (
        if at > -10.0 { at - 1.0 } else { LN_TILTS.0 },
        if at < 16.0 { at + 1.0 } else { LN_TILTS.1 },
    );
    let best =
        minimise(low, high, if high - low > 2.0 { 24 } else { 14 }, bound).0.strict_min(scanned);
    match query {
        Query::EpsilonAt { .. } => best.strict_max(0.0),
        Query::DeltaAt { .. } => (up(best.exp(), 2.0) + f64::MIN_POSITIVE).strict_min(1.0),
    }
}

/// Where a query lies in a composition. These are estimates, and only tightness depends on them.
#[derive(Debug, Clone)]
pub struct Aim {
    /// The tilt that puts the peak of the composed loss at the query.
    pub tilt: f64,
    pub epsilon: f64,
    /// Each part's tilted variance, times its count.
    pub variances: Vec<f64>,
}

impl Aim {
    /// Newton's method in `ln t`, inside a bracket, from the tilt `start`.
    pub fn find(parts: &[(&Pld, u64)], query: Query, start: f64) -> Self {
        // Past this, `tilt * epsilon` only costs precision: the query is at the largest loss.
        const STEEPEST: f64 = 1e7;
        let (mut low, mut high) = LN_TILTS;
        let mut ln_tilt = start.ln().clamp(low, high);
        let mut stride = 1.0;
        loop {
            let tilt = ln_tilt.exp();
            let each: Vec<Moments> = parts
                .par_iter()
                .with_min_len(32)
                .map(|&(pld, count)| {
                    let (Moments { cumulant, mean, variance }, runs) =
                        (pld.moments(tilt), count as f64);
                    Moments {
                        cumulant: runs * cumulant,
                        mean: runs * mean,
                        variance: runs * variance,
                    }
                })
                .collect();
            let total = |part: fn(&Moments) -> f64| each.iter().map(part).sum::<f64>();
            let (cumulant, mean) = (total(|m| m.cumulant), total(|m| m.mean));
            let curvature = tilt * total(|m| m.variance) + 1.0 / (1.0 + tilt);
            // `excess` is zero at the best tilt, and grows with `ln t` at rate `tilt * curvature`.
            let (excess, epsilon) = match query {
                Query::EpsilonAt { delta } => (
                    tilt * mean - cumulant + tilt.ln_1p() + delta.ln(),
                    bound_at(query, tilt, cumulant),
                ),
                Query::DeltaAt { epsilon } => {
                    (tilt * (mean - (1.0 / tilt).ln_1p() - epsilon), epsilon)
                }
            };
            let steep = tilt * mean.abs() > STEEPEST;
            if excess > 0.0 || steep {
                high = ln_tilt
            } else {
                low = ln_tilt
            }
            if excess.abs() <= 0.05 * (tilt * curvature).sqrt() || high - low < 1e-3 {
                return Self {
                    tilt,
                    epsilon,
                    variances: each.iter().map(|m| m.variance).collect(),
                };
            }
            let newton = ln_tilt - (excess / (tilt * curvature)).clamp(-stride, stride);
            let margin = 0.1 * (high - low).strict_min(0.01);
            let inside = newton > low + margin && newton < high - margin && stride < 1e4;
            ln_tilt = if inside { newton } else { 0.5 * (low + high) };
            stride *= 1.6;
        }
    }
}
