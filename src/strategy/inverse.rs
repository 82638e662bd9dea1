//! Makes delta at an epsilon agree with epsilon at a delta.
//!
//! The two queries choose their own grids and routes. Where the profile is steep, the same looseness in
//! epsilon is a large factor in delta. So delta is bounded more finely there, and then lowered for as
//! long as the other query certifies the same epsilon at a smaller delta.

use super::Settings;
use super::solve::{NEGLIGIBLE_DELTA, solve};
use crate::bound::{Strict, Upper};
use crate::error::Result;
use crate::exec::Cancel;
use crate::kernel::{Ceiling, Query, Term};

/// The logarithm of the factor within which the two queries agree.
const AGREEMENT: f64 = 0.025;
/// The finer accuracy is at least this share of the usual one, and is only tried below the second.
const FINER: (f64, f64) = (0.125, 0.5);
/// Nor unless `tilt * epsilon` is this many times `-ln delta`. In a normal tail it is twice that.
const STEEP: f64 = 4.0;
/// Beside a cliff, the other query can fail at one delta and not at a smaller. So it is also tried this
/// much lower, in the logarithm.
const PAST_A_CLIFF: f64 = 3.0;
/// Until a delta fails, each step down is at most this many times the one before.
const STRIDE: f64 = 30.0;
/// Every so many trials, the bracket is halved instead.
const HALVING: u32 = 3;

/// The logarithm of a delta, and by how much its epsilon is above the one asked about.
#[derive(Clone, Copy)]
struct Trial {
    ln_delta: f64,
    excess: f64,
}

pub fn delta_at(
    terms: &[Term],
    epsilon: f64,
    settings: Settings,
    cancel: &Cancel,
) -> Result<Upper> {
    let direct = |accuracy| {
        solve(terms, Query::DeltaAt { epsilon }, Settings { accuracy, ..settings }, cancel)
    };
    let (first, accuracy) = (direct(settings.accuracy)?, settings.accuracy);
    if first.is_basic || first.value.value() <= NEGLIGIBLE_DELTA {
        return Ok(first.value);
    }
    let (mut delta, steepness) = (first.value, first.tilt().map_or(0.0, |tilt| tilt * epsilon));
    let needed = AGREEMENT / steepness;
    if needed < FINER.1 * accuracy && steepness > STEEP * -delta.value().ln() {
        delta = delta.min(direct(needed.strict_max(FINER.0 * accuracy))?.value);
    }
    let least = Ceiling::of(terms).delta.value().strict_max(f64::MIN_POSITIVE).ln();
    let at = |ln_delta: f64| {
        let query = Query::EpsilonAt { delta: ln_delta.exp() };
        let excess = solve(terms, query, settings, cancel)?.value.value() - epsilon;
        Ok(Trial { ln_delta, excess })
    };
    let mut found = descend(delta.value().ln(), least, at)?;
    if !terms.iter().all(|term| term.mechanism.smooth()) {
        let reached = found.map_or(delta.value().ln(), |trial| trial.ln_delta);
        found = descend(reached - PAST_A_CLIFF, least, at)?.or(found);
    }
    Ok(found.map_or(delta, |trial| Upper::new(trial.ln_delta.exp())))
}

/// The lowest trial that was found to have no excess, between the two logarithms.
fn descend(start: f64, least: f64, at: impl Fn(f64) -> Result<Trial>) -> Result<Option<Trial>> {
    let crossing = |a: Trial, b: Trial| {
        let root = a.ln_delta - a.excess * (b.ln_delta - a.ln_delta) / (b.excess - a.excess);
        (b.excess > a.excess && root.is_finite()).then_some(root)
    };
    let (mut meets, mut step) = (None::<Trial>, AGREEMENT);
    let mut fails = loop {
        let from = meets.map_or(start, |trial| trial.ln_delta);
        if from - AGREEMENT <= least {
            return Ok(meets);
        }
        let trial = at((from - step).strict_max(least))?;
        if trial.excess > 0.0 {
            break trial;
        }
        let root = meets.and_then(|before| crossing(before, trial));
        step = root
            .map_or(f64::MAX, |root| trial.ln_delta - root + AGREEMENT)
            .strict_min(STRIDE * step);
        meets = Some(trial);
    };
    let Some(mut meets) = meets else { return Ok(None) };
    for trials in 1.. {
        let (low, high) = (fails.ln_delta, meets.ln_delta);
        if high - low <= 1.5 * AGREEMENT {
            break;
        }
        let guess = crossing(meets, fails).filter(|_| trials % HALVING != 0);
        let margin = AGREEMENT / 2.0;
        let trial = at(guess.unwrap_or(low.midpoint(high)).clamp(low + margin, high - margin))?;
        *(if trial.excess > 0.0 { &mut fails } else { &mut meets }) = trial;
    }
    Ok(Some(meets))
}
