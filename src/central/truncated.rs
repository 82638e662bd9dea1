//! Poisson sampling with a cap on the batch (arXiv 2508.15089), as `dp_accounting`
//! bounds it. Reveal whether the others alone fill the batch. If not, this is the plain sampled
//! Gaussian. If so, the record may push another out: a replacement, at half the noise.

use std::sync::Arc;

use super::gaussian::{Gaussian, LARGEST_SHIFT};
use super::gaussian_mixture::GaussianMixture;
use crate::numeric::count::Count;
use crate::numeric::{Strict, defined, up};
use crate::params::Relation;
use crate::pld::Mechanism;
use crate::pld::combine::Cases;
use crate::pld::sampled::Sampled;

/// A Gaussian on a Poisson sample. `shift` is one record's norm over the noise.
pub fn sampled_gaussian(rate: f64, shift: f64, relation: Relation) -> Arc<dyn Mechanism> {
    match relation {
        Relation::ReplaceOne if shift < LARGEST_SHIFT => {
            Arc::new(GaussianMixture::replaced(rate, shift))
        }
        Relation::ReplaceOne => Arc::new(Cases::new(vec![(rate, Gaussian::of(shift))])),
        _ if rate < 1.0 => Arc::new(Sampled { rate, inner: Gaussian::of(shift) }),
        _ => Gaussian::of(shift),
    }
}

/// `None` if nothing is released.
pub fn mechanism(
    [records, cap]: [u64; 2],
    rate: f64,
    shift: f64,
    relation: Relation,
) -> Option<Arc<dyn Mechanism>> {
    if records == 0 || cap == 0 || rate == 0.0 || shift == 0.0 {
        return None;
    }
    let plain = sampled_gaussian(rate, shift, relation);
    if cap >= records {
        return Some(plain);
    }
    let others = if rate < 1.0 {
        Count::binomial(records - 1, rate / (1.0 - rate)).window(1e-290)
    } else {
        crate::numeric::window::Window::point(records as i64 - 1)
    };
    let sum = |weight: &dyn Fn(u64) -> f64| {
        (others.first as u64..)
            .zip(&others.mass)
            .map(|(sampled, mass)| mass * weight(sampled))
            .sum::<f64>()
    };
    let (full, open) =
        (sum(&|sampled| f64::from(sampled >= cap)), sum(&|sampled| f64::from(sampled < cap)));
    let kept =
        rate * sum(&|sampled| if sampled >= cap { cap as f64 / (sampled + 1) as f64 } else { 0.0 });
    let margin = 1.0 + 4.0 * others.error + 4.0 * f64::EPSILON;
    let conditional_rate =
        if full > 0.0 { up(kept / full * margin, 4.0).strict_min(1.0) } else { rate };
    let pushing = sampled_gaussian(conditional_rate, 2.0 * shift, Relation::ReplaceOne);
    // The cut tails could be either case, at the full rate.
    let either = sampled_gaussian(rate, 2.0 * shift, Relation::ReplaceOne);
    let cases =
        [(open * margin + others.cut, plain), (full * margin, pushing), (others.cut, either)];
    Some(Arc::new(Cases::new(cases.into_iter().filter(|case| defined(case.0) > 0.0).collect())))
}
