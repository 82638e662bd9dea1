//! Equal users, by blocks of datasets.
//!
//! Blocks: every dataset with `j1..=j2` ones among the others is a post-processing of the one with
//! `j1` ones, as many zeros as `j2` leaves, and the undecided users left out. Flipping every bit
//! swaps the two orders, so half of the range is enough.
//!
//! Sampling: given `m` messages, reveal who sent `m - 1` of them. The last is the target's, or an
//! unsampled user's. Those users' share of ones is close to the share among the revealed, except
//! with a probability that is charged to delta. See "Sampling" in docs/mathematics.md.

use super::signal::{Dilution, Signal};
use super::{Crowd, Sampling};
use crate::error::Result;
use crate::numeric::count::Count;
use crate::numeric::tails::{Ladder, lowest_population_share, lowest_sample_share};
use crate::numeric::{Strict, down, product_up, up};
use crate::pld::Request;
use crate::pld::envelope::{Blocks, envelope};
use crate::shuffle::mixture::mix;
use crate::shuffle::population::Tier;
use crate::shuffle::thinning::Thinning;

/// Edges from 0 to 1/2, about `1.2 * accuracy` apart, which costs half that in epsilon. They are
/// closer near 0, where the worst dataset usually is.
pub fn block_edges(accuracy: f64) -> Vec<f64> {
    let edge = |index: u32| 1.2 * accuracy * f64::from(index).powi(2) / (f64::from(index) + 12.0);
    (0..).map(edge).take_while(|&edge| edge < 0.5).chain([0.5]).collect()
}

/// One message among those of `revealed` other users.
struct Sample {
    revealed: u64,
    /// At most the number of other users who could have sent the last message.
    unsampled: u64,
    /// At least the chance that the target sent it.
    share: f64,
}

/// At most the chance that a random user reports a bit, when this share of the users hold it.
fn chance_of_report(odds: f64, share: f64) -> f64 {
    down((odds + share * (1.0 - odds)) / (1.0 + odds), 5.0)
}

fn blocks(
    signal: &Signal,
    user: Tier,
    sample: &Sample,
    request: &Request,
    ceiling: &[f64],
) -> Result<Vec<f64>> {
    let others = sample.revealed;
    let starts =
        block_edges(request.accuracy).into_iter().map(|edge| (edge * others as f64) as u64);
    let mut starts: Vec<u64> = starts.chain([others / 2 + 1]).collect();
    starts.dedup();
    let (odds, level) = (user.odds(), (4.0 / request.tail).ln());
    let tied = sample.share < 1.0 && others > 0 && sample.unsampled > 0;
    let floor = |holders: u64| {
        let population =
            || lowest_population_share(holders as f64 / others as f64, others as f64, level);
        let share = if tied {
            lowest_sample_share(population(), sample.unsampled as f64, level)
        } else {
            0.0
        };
        chance_of_report(odds, share)
    };
    let profile = |start: usize, end: usize, deltas: &mut [f64]| {
        let (ones, zeros) = (starts[start], others + 1 - starts[end]);
        let noise =
            Count::binomial(zeros, odds).minus(Count::binomial(ones, odds), 0.5 * request.tail);
        signal.hidden_in(
            &noise,
            Dilution { share: sample.share, floors: [floor(ones), floor(zeros)] },
            deltas,
        );
        if tied {
            deltas.iter_mut().for_each(|delta| *delta = up(*delta + 0.5 * request.tail, 0.0));
        }
    };
    envelope(&Blocks { start: 0, end: starts.len() - 1, profile: &profile }, request, ceiling)
}

/// The bound for the users who are copies of the thinning's anchor.
pub fn profile(
    thinning: &Thinning,
    crowd: &Crowd,
    signal: &Signal,
    request: &Request,
    ceiling: &[f64],
) -> Result<Vec<f64>> {
    let copies = thinning.copies(u64::from(crowd.holds_target), request);
    mix(&copies, request, ceiling, |&others, request, ceiling| {
        let samples = samples(crowd, others, thinning.anchor.rate, request);
        mix(&samples, request, ceiling, |sample, request, ceiling| {
            blocks(signal, thinning.anchor, sample, request, ceiling)
        })
    })
}

/// The cases for the number of messages from the target and `others` users with this rate.
fn samples(crowd: &Crowd, others: u64, rate: f64, request: &Request) -> Ladder<Sample> {
    let own_rate = crowd.target.rate;
    if own_rate == rate {
        // A larger sample dominates a smaller: dropping messages at random is post-processing.
        return crowd.sampling.messages(others + 1, rate, request).map(|messages| Sample {
            revealed: messages.saturating_sub(1),
            unsampled: others + 1 - messages,
            share: messages as f64 / (others + 1) as f64,
        });
    }
    if rate == 1.0 {
        return Ladder::certain(Sample { revealed: others, unsampled: 0, share: 1.0 });
    }
    let window = Sampling::Poisson.window(others, rate, 0.25 * request.tail);
    Ladder::from_window(&window, request.accuracy).map(|(least, most)| {
        let own = product_up(own_rate, (1.0 - rate) * (most + 1) as f64);
        let theirs = rate * (1.0 - own_rate) * (others - most) as f64;
        Sample {
            revealed: least.saturating_sub(1),
            unsampled: others - most,
            share: up(own / (own + theirs), 10.0).strict_min(1.0),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exec::Cancel;
    use crate::pld::Direction;

    fn request(cancel: &Cancel) -> Request<'_> {
        let losses = &[0.0, 1e-4, 3e-4, 1e-3, 3e-3];
        Request { losses, direction: Direction::Forward, accuracy: 1e-3, tail: 1e-12, cancel }
    }

    #[test]
    fn blocks_cover_stand_ins_who_resemble_the_revealed() {
        let (cancel, revealed, share) = (Cancel::default(), 100_000, 0.3);
        let (request, sample) = (request(&cancel), Sample { revealed, unsampled: 1 << 30, share });
        for eps0 in [0.3, 1.0, 3.0] {
            let user = Tier { count: 1, eps0, rate: share };
            let signal = Signal::new(user, request.losses);
            let bound = blocks(&signal, user, &sample, &request, &[1.0; 5]).unwrap();
            for ones in (0..=20).map(|step| step * revealed / 20) {
                let flips = |users| Count::binomial(users, user.odds());
                let held = ones as f64 / revealed as f64;
                let one = held * user.truthful() + (1.0 - held) * user.flipped();
                assert!((0.0..1e-14).contains(&(one - chance_of_report(user.odds(), held))));
                let (noise, mut leaked) =
                    (flips(revealed - ones).minus(flips(ones), 1e-30), [0.0; 5]);
                signal.hidden_in(&noise, Dilution { share, floors: [one, 1.0 - one] }, &mut leaked);
                assert!(
                    bound.iter().zip(leaked).all(|(&bound, leaked)| bound >= leaked * (1.0 - 1e-8))
                );
            }
        }
    }

    #[test]
    fn no_user_is_both_revealed_and_a_stand_in() {
        let (cancel, target) = (Cancel::default(), Tier { count: 1, eps0: 1.0, rate: 0.3 });
        let crowd = Crowd { target, sampling: Sampling::Poisson, holds_target: false };
        for rate in [0.3, 0.6] {
            let rungs = samples(&crowd, 999, rate, &request(&cancel)).rungs;
            assert!(rungs.len() > 1);
            assert!(rungs.iter().all(|rung| rung.value.revealed + rung.value.unsampled <= 999));
        }
    }
}
