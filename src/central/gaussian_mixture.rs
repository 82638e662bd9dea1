//! Two mixtures of unit Gaussians, one shifted up and the other down.
//!
//! The loss rises with the output `x`, so `P(X > x) - e^loss(x) Q(X > x)` is the exact profile at
//! `loss(x)`. For a requested loss, an `x` is found whose loss is certainly no larger.

use crate::error::Result;
use crate::numeric::{Strict, UNIT, defined, ln_add, normal, up};
use crate::pld::{Ceiling, Cell, Direction, Mechanism, Profile, Request, Witness, WitnessRequest};

/// The logarithm of a component's weight, and the size of its shift.
type Components = Vec<(f64, f64)>;

/// The first law's components are shifted up, and the second's down.
pub struct GaussianMixture {
    sides: [Components; 2],
    /// The absolute error of the logarithms of the weights.
    error: f64,
}

/// The logarithm of a mixture's density over the unshifted one at `x`, its slope, and its error.
fn lift(components: &Components, x: f64) -> (f64, f64, f64) {
    let exponent = |&(ln_weight, shift): &(f64, f64)| ln_weight + shift * (x - 0.5 * shift);
    let peak = components.iter().map(exponent).fold(f64::MIN, f64::strict_max);
    let (mut total, mut slope, mut size) = (0.0, 0.0, 0.0);
    for component in components {
        let share = (exponent(component) - peak).exp();
        (total, slope) = (total + share, slope + share * component.1);
        size += share * (component.0.abs() + component.1 * (x.abs() + component.1));
    }
    (
        peak + total.ln(),
        slope / total,
        4.0 * UNIT * (size / total + peak.abs() + components.len() as f64),
    )
}

/// The logarithm of a mixture's mass between two points, and its error. `None` if the points round
/// together beside a large shift: the bin would seem impossible, which none is.
fn ln_chance(components: &Components, low: f64, high: f64) -> Option<(f64, f64)> {
    let part = |&(ln_weight, shift): &(f64, f64)| {
        let (ln, error) = normal::ln_between(low - shift, high - shift);
        defined(ln).is_finite().then_some((ln + ln_weight, error))
    };
    let parts: Vec<(f64, f64)> = components.iter().map(part).collect::<Option<_>>()?;
    let total = parts.iter().map(|part| part.0).fold(f64::NEG_INFINITY, ln_add);
    let error: f64 = parts.iter().map(|(ln, error)| (ln - total).exp() * error).sum();
    Some((total, 1.1 * error + (4.0 * UNIT) * parts.len() as f64 * (1.0 + total.abs())))
}

fn furthest(components: &Components) -> f64 {
    components.iter().map(|component| component.1).fold(0.0, f64::strict_max)
}

impl GaussianMixture {
    /// `components` are (weight, shift), and the weights stand for their own proportions.
    pub fn against_noise(components: Vec<(f64, f64)>) -> Self {
        let total: f64 = components.iter().map(|component| component.0).sum();
        let error = (components.len() + 2) as f64 * UNIT;
        let shifted =
            components.into_iter().map(|(weight, shift)| ((weight / total).ln(), shift)).collect();
        Self { sides: [shifted, vec![(0.0, 0.0)]], error }
    }

    /// A record is sampled at `rate`, and is `shift` in one dataset and `-shift` in the other.
    pub fn replaced(rate: f64, shift: f64) -> Self {
        let mut side = vec![((-rate).ln_1p(), 0.0), (rate.ln(), shift)];
        side.retain(|component| component.0.is_finite());
        Self { sides: [side.clone(), side], error: 2.0 * UNIT }
    }

    /// Mirroring the line swaps the two laws.
    fn ordered(&self, direction: Direction) -> (&Components, &Components) {
        (&self.sides[direction as usize], &self.sides[1 - direction as usize])
    }

    /// The loss at `x`, its slope, and its error.
    fn loss(&self, direction: Direction, x: f64) -> (f64, f64, f64) {
        let (p, q) = self.ordered(direction);
        let (upper, lower) = (lift(p, x), lift(q, -x));
        (upper.0 - lower.0, upper.1 + lower.1, upper.2 + lower.2 + 2.0 * self.error)
    }

    /// Newton's method inside a bracket. Returns a point and a lower bound on its loss, which is
    /// at most `loss`, or else a point so low that the bound is the trivial one.
    fn threshold(&self, direction: Direction, loss: f64, start: f64) -> (f64, f64) {
        let (p, q) = self.ordered(direction);
        let (mut low, mut high) = ((-furthest(q) - 40.0, f64::NEG_INFINITY), furthest(p) + 40.0);
        let mut x = start.clamp(low.0, high);
        for _ in 0..200 {
            let (value, slope, error) = self.loss(direction, x);
            let short = defined(loss - (value + error));
            if short >= 0.0 {
                low = (x, value - error)
            } else {
                high = x
            }
            let enough = 1e-9 * loss + 4.0 * error;
            if (0.0..=enough).contains(&short) || high - low.0 <= 1e-15 * high.abs() {
                break;
            }
            let newton = x + (short - 0.5 * enough) / slope;
            x = if newton > low.0 && newton < high { newton } else { low.0.midpoint(high) };
        }
        low
    }

    fn delta(&self, direction: Direction, x: f64, loss: f64) -> f64 {
        let (p, q) = self.ordered(direction);
        // The logarithm of a weighted tail, and the error that covers rounding its argument too.
        let term = |ln_weight: f64, z: f64, scale: f64| {
            let error = normal::error(z.strict_max(0.0))
                + 4.0
                    * UNIT
                    * (ln_weight.abs()
                        + scale.abs().strict_min(1e300)
                        + (p.len() + q.len()) as f64);
            (ln_weight + scale + normal::ln_tail(z), error + self.error)
        };
        let above: f64 = p
            .iter()
            .map(|&(ln_weight, shift)| term(ln_weight, x - shift, 0.0))
            .map(|(ln, error)| (ln + error).exp())
            .sum();
        let below: f64 = q
            .iter()
            .map(|&(ln_weight, shift)| term(ln_weight, x + shift, loss))
            .map(|(ln, error)| (ln - error).exp())
            .sum();
        (up(above - below, 1.0).strict_max(0.0) + 1e-305).strict_min(1.0)
    }
}

impl Mechanism for GaussianMixture {
    fn profile(&self, request: &Request) -> Result<Profile> {
        let (mut x, ceiling) = (0.0, self.ceiling(request.direction).loss);
        let delta = |&loss: &f64| {
            request.cancel.check()?;
            if loss >= ceiling {
                return Ok(0.0);
            }
            let found = self.threshold(request.direction, loss, x);
            x = found.0;
            Ok(self.delta(request.direction, found.0, found.1))
        };
        Ok(Profile {
            deltas: request.losses.iter().map(delta).collect::<Result<_>>()?,
            method: "Gaussian mixture profile",
        })
    }

    fn ceiling(&self, direction: Direction) -> Ceiling {
        let (p, q) = self.ordered(direction);
        let unshifted = q
            .iter()
            .filter(|component| component.1 == 0.0)
            .map(|component| component.0)
            .fold(f64::NEG_INFINITY, ln_add);
        Ceiling::pure(if furthest(p) > 0.0 {
            f64::INFINITY
        } else {
            up(-unshifted, 4.0 * q.len() as f64) + 4.0 * self.error
        })
    }

    fn symmetric(&self) -> bool {
        self.sides[0] == self.sides[1]
    }

    fn smooth(&self) -> bool {
        self.sides.iter().all(|side| furthest(side) < 20.0)
    }

    fn reach(&self, direction: Direction, tail: f64) -> f64 {
        let p = self.ordered(direction).0;
        let far = |&(ln_weight, shift): &(f64, f64)| {
            (ln_weight > tail.ln() - 5.0)
                .then(|| shift + normal::beyond(tail / ln_weight.exp() / p.len() as f64))
        };
        let (loss, _, error) =
            self.loss(direction, p.iter().filter_map(far).fold(0.0, f64::strict_max));
        loss + 8.0 * error
    }

    fn witness(&self, request: &WitnessRequest) -> Result<Option<Witness>> {
        const WIDTH: f64 = 0.04;
        let (p, q) = self.ordered(request.direction);
        let half = ((normal::beyond(request.tail) + 1.0) / WIDTH).ceil();
        let heavy = |side: &Components| {
            side.iter()
                .filter(|part| part.0 > request.tail.ln())
                .map(|part| (part.1 / WIDTH).round())
                .collect::<Vec<_>>()
        };
        let centres = heavy(p).into_iter().chain(heavy(q).into_iter().map(|centre| -centre));
        let mut edges: Vec<f64> = centres
            .flat_map(|centre| {
                (0..=2 * half as u32).map(move |step| centre - half + f64::from(step))
            })
            .collect();
        edges.sort_by(f64::total_cmp);
        edges.dedup();
        let stride = 1 + edges.len() * (p.len() + q.len()) / 2_000_000;
        let edges: Vec<f64> = edges.into_iter().step_by(stride).map(|edge| edge * WIDTH).collect();
        let cell = |bin: &[f64]| {
            let (ln_p, p_error) = ln_chance(p, bin[0], bin[1])?;
            let (ln_q, q_error) = ln_chance(q, -bin[1], -bin[0])?;
            Some(Cell::from_logs(ln_p, ln_q, p_error.strict_max(q_error) + self.error))
        };
        let cells = edges.windows(2).filter_map(cell).filter(|cell| cell.slop < 0.1).collect();
        let largest_loss = if furthest(p) > 0.0 { f64::INFINITY } else { 0.0 };
        Ok(Some(Witness {
            cells,
            largest_loss,
            description: "the record moves the noisy sum as far as it may".into(),
        }))
    }

    /// Moments are jointly convex, so the furthest pair of components bounds them.
    fn cumulant(&self, direction: Direction, tilt: f64) -> f64 {
        let shift = furthest(&self.sides[0]) + furthest(&self.sides[1]);
        up(
            (0.5 * shift * shift * (tilt + 1.0)).strict_min(self.ceiling(direction).loss) * tilt,
            8.0,
        )
    }
}
