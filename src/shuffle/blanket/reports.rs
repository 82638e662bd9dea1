//! The variables `G` of a round at one epsilon: for each pair of inputs, under the blanket or under
//! each kind of other user.

use super::channel::Channel;
use super::terms::Terms;
use crate::bound::{Lower, Strict, UNIT, Upper};

/// Values of `G` are raised to this, so that their sums stay finite.
const LOWEST_VALUE: f64 = -1e200;
/// An output with a smaller chance is treated as one that nobody else sends.
const RAREST: f64 = 1e-150;

/// What is known of the users among whom the target hides.
#[derive(Clone, Copy)]
pub struct Crowd<'a> {
    /// The target's randomizer, with its sampling.
    pub channel: &'a Channel,
    pub blanket: &'a [f64],
    /// How many users a sample of fixed size leaves out.
    pub absent: u64,
    /// The chance that a user draws from the channel's secret law, at most half its `secret_share`.
    pub secret: f64,
    /// Whether each report is shown with its sender.
    pub labelled: bool,
}

pub struct Reports<'a> {
    pub crowd: Crowd<'a>,
    /// `e^epsilon - 1`, taken as exact.
    pub beta: f64,
    /// The number of reports. If some users are absent, it must be exact.
    pub count: u64,
    pub accuracy: f64,
}

impl Reports<'_> {
    /// Above each of the pair's kinds.
    pub fn under_blanket(&self, pair: [usize; 2]) -> Terms {
        let Crowd { channel, blanket, secret, .. } = self.crowd;
        let kept = if secret > 0.0 { 1.0 - secret / channel.secret_share().value() } else { 1.0 };
        self.terms(pair.map(|row| &channel.rows[row][..]), blanket.iter().map(|floor| floor * kept))
    }

    /// One for each kind of other user, or the blanket's if reports have no labels.
    pub fn kinds(&self, pair: [usize; 2]) -> Vec<Terms> {
        let Crowd { channel, secret, labelled, .. } = self.crowd;
        if !labelled {
            return vec![self.under_blanket(pair)];
        }
        let secret = secret * (1.0 + 4.0 * channel.error);
        let each = channel.kinds(pair).map(|kind| {
            let rest = kind.held.iter().zip(kind.secret).map(|(own, law)| own - secret * law);
            self.terms(kind.target, rest)
        });
        each.collect()
    }

    /// The cumulant of a term that has this share less variance than one with `cumulant`.
    pub fn below(&self, cumulant: f64, tilt: f64, share: f64) -> f64 {
        let count = self.count as f64;
        let mean = -self.beta * (count + self.crowd.absent as f64) / count;
        // Among few users the cumulant is far from its first two terms, and its own size is the guide.
        cumulant
            - share * (cumulant - tilt * mean).clamp(0.0, cumulant.abs().strict_max(0.5 / count))
    }

    /// `floors` are the chances that another user sends each output, other than by a secret draw.
    fn terms(&self, [first, second]: [&[f64]; 2], floors: impl Iterator<Item = f64>) -> Terms {
        let Crowd { channel, absent, secret, .. } = self.crowd;
        let (error, silence) = (channel.error, channel.is_sampled.then(|| first.len() - 1));
        // A floor is a difference of which at least half is left, and that doubles its error.
        let scale = (1.0 - 4.0 * error) / (1.0 - secret);
        let drag = Lower::new(self.beta) * absent as f64 / self.count as f64;
        let dragged = |value: Upper| (value - drag).at_least(LOWEST_VALUE).value();
        let (mut atoms, mut outside, mut covered) = (Vec::with_capacity(first.len() + 1), 0.0, 0.0);
        for (output, ((p, q), floor)) in first.iter().zip(second).zip(floors).enumerate() {
            // Silence is exactly as likely under both inputs.
            let doubt = if Some(output) == silence { 0.0 } else { error * (p + q) };
            // The channel's error has room for the roundings of this line.
            let (excess, floor) = ((p - q + doubt) - self.beta * q * (1.0 - error), floor * scale);
            if floor > RAREST {
                let value = (excess / floor).strict_max(LOWEST_VALUE);
                atoms.push((dragged(Upper::counted(value, 2.0)), floor));
                covered += floor;
            } else {
                outside += excess.strict_max(0.0);
            }
        }
        // Each of the two sums is rounded once for each output.
        let roundings = first.len() as f64;
        let rest = (1.0 - covered).strict_max(0.0) + (roundings + 2.0) * UNIT;
        atoms.push((dragged(Upper::ZERO), rest));
        let deficit = self.beta * (self.count + absent) as f64;
        Terms { atoms, beyond: Upper::counted(outside, roundings) }.capped(
            self.count as f64,
            deficit.strict_min(-LOWEST_VALUE),
            self.accuracy,
        )
    }
}
