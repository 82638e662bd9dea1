//! Chernoff's bound, from a cumulant `K(t) = ln E exp(t * loss)` at any one tilt `t > 0`.
//!
//! `(1 - e^-x)+ <= c(t) e^(t x)` with `c(t) = t^t / (t + 1)^(t + 1)`. So
//! `delta(epsilon) <= c(t) exp(K(t) - t epsilon)`.

use super::Query;
use crate::bound::{Lower, Upper};

/// `ln c(t)`.
pub fn ln_constant(tilt: f64) -> Upper {
    if tilt == 0.0 {
        return Upper::ZERO;
    }
    -((Lower::ONE / tilt).ln_1p() * tilt + Lower::new(tilt).ln_1p())
}

/// An epsilon, which may be negative, or the logarithm of a delta.
pub fn exponent(query: Query, tilt: f64, cumulant: Upper) -> Upper {
    let lifted = cumulant + ln_constant(tilt);
    match query {
        _ if cumulant == Upper::INFINITY => cumulant,
        Query::EpsilonAt { delta } => (lifted - Lower::new(delta).ln()) / tilt,
        Query::DeltaAt { epsilon } => lifted - Lower::new(epsilon) * tilt,
    }
}

/// What the query asks for.
pub fn bound(query: Query, tilt: f64, cumulant: Upper) -> Upper {
    let exponent = exponent(query, tilt, cumulant);
    match query {
        Query::EpsilonAt { .. } => exponent.at_least(0.0),
        Query::DeltaAt { .. } => exponent.exp().at_least(f64::MIN_POSITIVE).at_most(1.0),
    }
}
