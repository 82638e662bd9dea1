//! Discrete Gaussian noise: exact in one dimension, and otherwise by its zCDP. A wide one lies between
//! two continuous Gaussians: see docs/events.md.

use std::sync::Arc;

use super::{AS_GIVEN, Central, Leaf, Nature, over};
use crate::bound::{Interval, UNIT, Upper};
use crate::error::Result;
use crate::evidence::{Assumption, Topic};
use crate::evidence::{Noise, Pair};
use crate::mechanism::pairs::finite::{Finite, Origin, Outcome};
use crate::mechanism::pairs::gaussian::Gaussian;
use crate::mechanism::registry::{Fields, Registration};
use crate::params::{self, MAX_RECORDS, Relation, non_negative};

pub const EVENT: Registration<dyn Central> = Registration {
    name: "DiscreteGaussianDpEvent",
    build: |fields| {
        let sigma = fields.number("sigma", non_negative)?;
        let sensitivity = fields
            .number("sensitivity", |name, value| params::within(name, value, 0.0, f64::MAX))?;
        let is_scalar = fields.has("dimension") && fields.whole("dimension", 1, MAX_RECORDS)? == 1;
        Ok(Arc::new(Event { sigma, sensitivity, is_scalar }))
    },
    examples: || {
        let scalar = |sigma, sensitivity| {
            Fields::of([("sigma", sigma), ("sensitivity", sensitivity), ("dimension", 1.0)])
        };
        vec![scalar(2.0, 1.0), scalar(400.0, 150.0), scalar(2.0, 1.0).with("dimension", 3.0)]
    },
};

/// From this scale on, it is bounded by a continuous Gaussian.
const NEARLY_CONTINUOUS: f64 = 300.0;
/// Rounding with this variance links the discrete and the continuous law, within a factor 1 + 1e-308.
const ROUNDING_VARIANCE: f64 = 36.0;
/// Past this many standard deviations, less than `UNDERFLOW` is left.
const LISTED_DEVIATIONS: f64 = 38.0;
/// For a larger shift over the noise, zCDP is as tight.
const LARGEST_LISTED_SHIFT: f64 = 1e6;

struct Event {
    sigma: f64,
    sensitivity: f64,
    is_scalar: bool,
}

impl Central for Event {
    fn nature(&self) -> Nature {
        Nature::BlackBox
    }

    fn leaf(&self, _: Relation, group: f64) -> Result<Leaf> {
        let sensitivity = Interval::exact(self.sensitivity) * group;
        let (shift, largest) = (over(sensitivity, self.sigma), sensitivity.high.value());
        let rho = shift.high * shift.high / 2.0;
        Ok(if shift.high == Upper::ZERO {
            Leaf::Nothing
        } else if self.sigma >= NEARLY_CONTINUOUS {
            let rounding = Interval::exact(ROUNDING_VARIANCE) / self.sigma / self.sigma;
            // A real record moves one coordinate by a whole number.
            let whole = over(sensitivity.low.value().floor().into(), self.sigma);
            let (low, high) = (
                whole.low / (rounding + 1.0).sqrt().high,
                shift.high / (1.0 - rounding).sqrt().low,
            );
            Leaf::Group(Gaussian::of(Interval { low, high }))
        } else if self.is_scalar
            && largest.fract() == 0.0
            && shift.high.value() < LARGEST_LISTED_SHIFT
        {
            Leaf::Group(Arc::new(listed(self.sigma, largest).with_unlisted_tails(rho)))
        } else {
            Leaf::Zcdp { rho, xi: Upper::ZERO }
        })
    }

    fn assumptions(&self, _: Relation) -> Vec<Assumption> {
        let (sum, sensitivity) =
            (if self.is_scalar { "one number" } else { "a vector" }, self.sensitivity);
        let words = format!(
            "the sensitivity used for the discrete Gaussian noise on {sum} is {sensitivity} in 2-norm, {AS_GIVEN}"
        );
        vec![Topic::Sensitivity.that(words).with("norm", 2.0).with("sensitivity", sensitivity)]
    }
}

/// One dimension, and a whole `shift`.
fn listed(sigma: f64, shift: f64) -> Finite {
    let reach = (LISTED_DEVIATIONS * sigma).ceil() as i32 + 1;
    let noises = (-reach..=reach).rev().map(f64::from);
    let exponent = |noise: f64| -0.5 * (noise / sigma).powi(2);
    let ln_total = noises.clone().map(|noise| exponent(noise).exp()).sum::<f64>().ln();
    // The total is rounded for each outcome. An exponent is rounded 3 times, and so is a loss.
    let total_error = f64::from(2 * reach + 32) * UNIT;
    let outcome = |noise: f64| {
        let (loss, ln_p) =
            (shift * (noise + 0.5 * shift) / sigma / sigma, exponent(noise) - ln_total);
        Outcome {
            loss: Interval::around(loss, 5.0 * UNIT * loss.abs()),
            ln_p: Interval::around(ln_p, total_error + 5.0 * UNIT * ln_p.abs()),
        }
    };
    let (first, second) = (vec![[1.0, shift]], vec![[1.0, 0.0]]);
    let pair = Pair::NoisySum { noise: Noise::DiscreteGaussian, scale: sigma, first, second };
    Finite::symmetric(noises.map(outcome), Origin::Described(Box::new(pair)))
}
