//! The standard mechanisms, as `dp_accounting` defines them. docs/events.md has each bound's source.

mod bounded_range;
mod finite;
pub mod gaussian;
pub mod gaussian_mixture;
mod laplace;
pub mod renyi;
mod truncated;
mod unbounded;

use std::sync::Arc;

use bounded_range::BoundedRange;
use finite::Finite;
use gaussian::Gaussian;
use gaussian_mixture::GaussianMixture;
use laplace::Laplace;
use ordered_float::OrderedFloat;
pub use truncated::sampled_gaussian;
pub use unbounded::unbounded;

use crate::error::{Error, Result};
use crate::numeric::{down, product_up, up};
use crate::params::{self, MAX_RECORDS, Relation, refuse};
use crate::pld::Mechanism;
use crate::pld::combine::Witnessed;
use crate::pld::sampled::Sampled;

type Real = OrderedFloat<f64>;

/// From this scale on, a discrete Gaussian is bounded by a continuous one.
const NEARLY_CONTINUOUS: f64 = 300.0;
/// Rounding with this variance links the discrete and the continuous law, within a factor 1 + 1e-308.
const ROUNDING_VARIANCE: f64 = 36.0;
const MOST_COMPONENTS: usize = 10_000;

/// A mechanism that has no event inside it. The fields are those of the event with its name.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Central {
    Gaussian {
        noise_multiplier: Real,
    },
    Laplace {
        noise_multiplier: Real,
    },
    DiscreteLaplace {
        noise_parameter: Real,
        sensitivity: Real,
    },
    DiscreteGaussian {
        sigma: Real,
        sensitivity: Real,
        dimension: Option<Real>,
    },
    MixtureOfGaussians {
        standard_deviation: Real,
        sensitivities: Vec<Real>,
        sampling_probs: Vec<Real>,
    },
    TruncatedSubsampledGaussian {
        dataset_size: Real,
        sampling_probability: Real,
        truncated_batch_size: Real,
        noise_multiplier: Real,
    },
    ExponentialMechanism {
        epsilon: Real,
    },
    PermuteAndFlip {
        epsilon: Real,
    },
    RandomizedResponse {
        noise_parameter: Real,
        num_buckets: Real,
    },
    EpsilonDelta {
        epsilon: Real,
        delta: Real,
    },
    Zcdp {
        rho: Real,
        xi: Real,
    },
    TreeAggregation {
        noise_multiplier: Real,
        step_counts: Vec<Real>,
    },
}

/// What a central mechanism adds to a plan.
pub enum Leaf {
    Nothing,
    /// A Gaussian mechanism with this squared ratio of sensitivity to noise.
    Gaussian(f64),
    Zcdp {
        rho: f64,
        xi: f64,
    },
    Other(Arc<dyn Mechanism>),
    /// One record's mechanism, which has no simple form for a group.
    OneRecord(Arc<dyn Mechanism>),
}

pub fn non_private() -> Arc<dyn Mechanism> {
    Arc::new(Finite::approximate(0.0, 1.0))
}

/// `a / b` rounded up, where no signal leaks nothing even without noise.
fn ratio(a: f64, b: f64) -> f64 {
    let quotient = if a == 0.0 || b == f64::INFINITY { return 0.0 } else { a / b };
    if quotient.mul_add(b, -a) < 0.0 || quotient < f64::MIN_POSITIVE {
        quotient.next_up()
    } else {
        quotient
    }
}

fn gaussian(shift: f64) -> Leaf {
    if shift == 0.0 { Leaf::Nothing } else { Leaf::Gaussian(product_up(shift, shift)) }
}

/// A mechanism that is `epsilon`-DP.
fn pure<M: Mechanism + 'static>(epsilon: f64, mechanism: impl Fn(f64) -> M) -> Leaf {
    match epsilon {
        0.0 => Leaf::Nothing,
        f64::INFINITY => Leaf::Other(non_private()),
        _ => Leaf::Other(Arc::new(mechanism(epsilon))),
    }
}

impl Central {
    pub fn check(&self) -> Result<()> {
        let at_least_0 = |name, value: &Real| params::non_negative(name, value.0).map(drop);
        let chance = |name, value: &Real| params::probability(name, value.0).map(drop);
        let whole =
            |name, value: &Real, least| params::whole(name, value.0, least, MAX_RECORDS).map(drop);
        let list = |name, values: &[Real], check: fn(&str, f64) -> Result<f64>| {
            params::whole(&format!("len({name})"), values.len() as f64, 1, MOST_COMPONENTS as u64)?;
            params::each(name, &values.iter().map(|value| value.0).collect::<Vec<_>>(), check)
        };
        match self {
            Self::Gaussian { noise_multiplier } | Self::Laplace { noise_multiplier } => {
                at_least_0("noise_multiplier", noise_multiplier)
            }
            Self::DiscreteLaplace { noise_parameter, sensitivity } => at_least_0(
                "noise_parameter",
                noise_parameter,
            )
            .and(whole("sensitivity", sensitivity, 0)),
            Self::DiscreteGaussian { sigma, sensitivity, dimension } => {
                at_least_0("sigma", sigma)?;
                params::within("sensitivity", sensitivity.0, 0.0, f64::MAX)?;
                dimension.map_or(Ok(()), |dimension| whole("dimension", &dimension, 1))
            }
            Self::MixtureOfGaussians { standard_deviation, sensitivities, sampling_probs } => {
                at_least_0("standard_deviation", standard_deviation)?;
                let len = list("sensitivities", sensitivities, params::non_negative)?.len();
                let chances = list("sampling_probs", sampling_probs, params::probability)?;
                if chances.len() != len {
                    return refuse(
                        "len(sampling_probs)",
                        &format!("equal to len(sensitivities), which is {len}"),
                        chances.len(),
                    );
                }
                params::within(
                    "the sum of sampling_probs",
                    chances.iter().sum(),
                    1.0 - 1e-9,
                    1.0 + 1e-9,
                )
                .map(drop)
            }
            Self::TruncatedSubsampledGaussian {
                dataset_size,
                sampling_probability,
                truncated_batch_size,
                noise_multiplier,
            } => {
                whole("dataset_size", dataset_size, 0)
                    .and(chance("sampling_probability", sampling_probability))?;
                params::within(
                    "the expected batch size",
                    dataset_size.0 * sampling_probability.0,
                    0.0,
                    1e10,
                )?;
                whole("truncated_batch_size", truncated_batch_size, 0)
                    .and(at_least_0("noise_multiplier", noise_multiplier))
            }
            Self::ExponentialMechanism { epsilon } | Self::PermuteAndFlip { epsilon } => {
                at_least_0("epsilon", epsilon)
            }
            Self::RandomizedResponse { noise_parameter, num_buckets } => {
                chance("noise_parameter", noise_parameter).and(whole("num_buckets", num_buckets, 1))
            }
            Self::EpsilonDelta { epsilon, delta } => {
                at_least_0("epsilon", epsilon).and(chance("delta", delta))
            }
            Self::Zcdp { rho, xi } => at_least_0("rho", rho).and(at_least_0("xi", xi)),
            Self::TreeAggregation { noise_multiplier, step_counts } => {
                list("step_counts", step_counts, |name, count| {
                    Ok(params::whole(name, count, 0, MAX_RECORDS)? as f64)
                })?;
                at_least_0("noise_multiplier", noise_multiplier)
            }
        }
    }

    /// Whether this is noise on a sum of bounded records, so that a missing record is a zero one.
    pub fn is_additive(&self) -> bool {
        matches!(
            self,
            Self::Gaussian { .. }
                | Self::Laplace { .. }
                | Self::DiscreteLaplace { .. }
                | Self::MixtureOfGaussians { .. }
        )
    }

    /// Whether this is known by its guarantee alone, which says nothing about datasets of two sizes
    /// unless records are added or removed. It may then show how many records it was given.
    pub fn may_show_size(&self) -> bool {
        !self.is_additive()
            && !matches!(
                self,
                Self::TreeAggregation { .. } | Self::TruncatedSubsampledGaussian { .. }
            )
    }

    /// The number of records that the mechanism draws its own sample from, if it does.
    pub fn source_size(&self) -> Option<u64> {
        match self {
            Self::TruncatedSubsampledGaussian { dataset_size, .. } => Some(dataset_size.0 as u64),
            _ => None,
        }
    }

    /// The mechanism when `group` records change.
    pub fn leaf(&self, relation: Relation, group: f64) -> Result<Leaf> {
        // Replacing a record can move a sum by twice its bound.
        let reach = if relation == Relation::ReplaceOne { 2.0 * group } else { group };
        let no_meaning = |reason: &str| Err(Error::unsupported(reason));
        Ok(match self {
            Self::Gaussian { noise_multiplier } => gaussian(ratio(reach, noise_multiplier.0)),
            Self::Laplace { noise_multiplier } => {
                pure(ratio(reach, noise_multiplier.0), Laplace::continuous)
            }
            Self::DiscreteLaplace { noise_parameter, sensitivity } => {
                let shift = product_up(reach, sensitivity.0);
                pure(product_up(noise_parameter.0, shift), |_| {
                    Laplace::discrete(noise_parameter.0, shift)
                })
            }
            Self::DiscreteGaussian { sigma, sensitivity, dimension } => discrete_gaussian(
                sigma.0,
                product_up(sensitivity.0, group),
                *dimension == Some(1.0.into()),
            ),
            Self::MixtureOfGaussians { .. } if relation == Relation::ReplaceOne => {
                return no_meaning(
                    "a mixture of Gaussians describes a record against its absence, not against another record",
                );
            }
            Self::MixtureOfGaussians { standard_deviation, sensitivities, sampling_probs } => {
                let shifts = sensitivities.iter().map(|shift| ratio(shift.0, standard_deviation.0));
                mixture(sampling_probs.iter().map(|chance| chance.0).zip(shifts).collect())
            }
            Self::TruncatedSubsampledGaussian {
                dataset_size,
                sampling_probability,
                truncated_batch_size,
                noise_multiplier,
            } => {
                let sizes = [dataset_size, truncated_batch_size].map(|size| size.0 as u64);
                truncated::mechanism(
                    sizes,
                    sampling_probability.0,
                    ratio(1.0, noise_multiplier.0),
                    relation,
                )
                .map_or(Leaf::Nothing, Leaf::OneRecord)
            }
            Self::ExponentialMechanism { epsilon } => {
                pure(product_up(epsilon.0, group), BoundedRange)
            }
            Self::PermuteAndFlip { epsilon } => {
                pure(product_up(epsilon.0, group), Laplace::continuous)
            }
            Self::RandomizedResponse { .. } if relation == Relation::AddOrRemoveOne => {
                return no_meaning(
                    "randomized response reports on one record, so the record cannot be absent; use replace-one or replace-special",
                );
            }
            Self::RandomizedResponse { noise_parameter, num_buckets }
                if noise_parameter.0 == 1.0 || num_buckets.0 == 1.0 =>
            {
                Leaf::Nothing
            }
            Self::RandomizedResponse { noise_parameter, num_buckets } => {
                Leaf::OneRecord(Arc::new(Finite::response(
                    noise_parameter.0,
                    num_buckets.0,
                    relation == Relation::ReplaceSpecial,
                )))
            }
            Self::EpsilonDelta { epsilon, .. } if epsilon.is_infinite() => {
                Leaf::Other(non_private())
            }
            Self::EpsilonDelta { epsilon, delta } if epsilon.0 == 0.0 && delta.0 == 0.0 => {
                Leaf::Nothing
            }
            Self::EpsilonDelta { epsilon, delta } => {
                Leaf::OneRecord(Arc::new(Finite::approximate(epsilon.0, delta.0)))
            }
            Self::Zcdp { rho, xi } => {
                // Group privacy of Bun and Steinke (2016). The harmonic number is at most 1 + ln(group).
                let harmonic = if group > 1.0 { up(1.0 + group.ln(), 2.0) } else { 1.0 };
                Leaf::Zcdp {
                    rho: product_up(rho.0, product_up(group, group)),
                    xi: product_up(xi.0, product_up(group, harmonic)),
                }
            }
            Self::TreeAggregation { .. } if relation != Relation::ReplaceSpecial => {
                return no_meaning(
                    "tree aggregation is defined for replace-special only, where the other records keep their places",
                );
            }
            Self::TreeAggregation { noise_multiplier, step_counts } => {
                let depth = step_counts
                    .iter()
                    .map(|steps| u64::BITS - (steps.0 as u64).leading_zeros())
                    .max()
                    .unwrap_or(0);
                let shift = ratio(group, noise_multiplier.0);
                Leaf::Gaussian(product_up(product_up(shift, shift), depth.into()))
            }
        })
    }
}

fn discrete_gaussian(sigma: f64, sensitivity: f64, scalar: bool) -> Leaf {
    let shift = ratio(sensitivity, sigma);
    if shift == 0.0 {
        Leaf::Nothing
    } else if sigma >= NEARLY_CONTINUOUS {
        // Each of the two laws is the other with a little more noise: see docs/events.md.
        let stretch = |sign: f64| (1.0 + sign * ROUNDING_VARIANCE / sigma / sigma).sqrt();
        let bound = Gaussian::of(up(shift / stretch(-1.0), 6.0));
        let witness = Gaussian::of(down(sensitivity.floor() / sigma / stretch(1.0), 6.0));
        Leaf::Other(Arc::new(Witnessed::new(bound, witness)))
    } else if scalar && sensitivity.fract() == 0.0 && shift < 1e6 {
        Leaf::Other(Arc::new(Finite::discrete_gaussian(sigma, sensitivity)))
    } else {
        Leaf::Zcdp { rho: product_up(product_up(shift, shift), 0.5), xi: 0.0 }
    }
}

/// `components` are (chance, shift over noise).
fn mixture(mut components: Vec<(f64, f64)>) -> Leaf {
    components.retain(|&(chance, _)| chance > 0.0);
    let mass = |test: fn(f64) -> bool| {
        components.iter().filter(|part| test(part.1)).map(|part| part.0).sum::<f64>()
    };
    if components.iter().all(|&(_, shift)| shift == 0.0) {
        Leaf::Nothing
    } else if components.iter().all(|&(_, shift)| shift < gaussian::LARGEST_SHIFT) {
        Leaf::OneRecord(Arc::new(GaussianMixture::against_noise(components)))
    } else {
        // Some shift is seen for certain. Treat every shift so.
        let rate = up(mass(|shift| shift > 0.0) / mass(|_| true), 2.0 * components.len() as f64);
        let exact = components.iter().all(|&(_, shift)| shift == 0.0 || shift.is_infinite());
        let inner = if exact { non_private() } else { unbounded() };
        Leaf::OneRecord(if rate < 1.0 { Arc::new(Sampled { rate, inner }) } else { inner })
    }
}
