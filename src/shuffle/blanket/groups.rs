//! The total score of many equal users, for an attack.
//!
//! The adversary splits the reports at random into halves, and those again, and adds up from the
//! bottom. They may round a group's total as they like, and give up on it with any chance. So the
//! lattice stays short however many users there are. And a law that was rounded down is exact, for an
//! adversary who gives up that little more often, so its error does not double with the group.

use crate::bound::{Strict, UNDERFLOW, UNIT, convolve, trim_ends};
use crate::error::Result;
use crate::exec::Cancel;
use crate::shuffle::scores::{Chances, Pairs};

/// A lattice is halved once it holds fewer than this many standard deviations.
const DEVIATIONS: f64 = 26.0;

/// One output of the randomizer.
pub struct Output {
    pub score: i64,
    /// The chance that another user sends it.
    pub others: f64,
    pub target: Chances,
}

#[derive(Clone)]
struct Group {
    users: u64,
    /// The law of the total if the target is not in the group. It is exact, but for underflow.
    others: Vec<f64>,
    /// If the target is: the common part, and each dataset's own.
    target: [Vec<f64>; 3],
    /// The relative error of each of those.
    error: f64,
}

/// For `users` users with the target. The others' chances are within a relative `error`. A lattice has
/// about `bins` points, and each step may give up with a chance of `cut`.
pub fn totals(
    (outputs, error): (&[Output], f64),
    users: u64,
    bins: usize,
    cut: f64,
    cancel: &Cancel,
) -> Result<Pairs> {
    let (mut group, mut unit) = (Group::of_one(outputs, error, 1.0), 1.0);
    for bit in (0..users.ilog2()).rev() {
        cancel.check()?;
        group.trim(cut, (users / group.users) as f64);
        while group.others.len() > bins || DEVIATIONS * group.deviation() > bins as f64 {
            (group, unit) = (group.halved(), 2.0 * unit);
        }
        group = group.doubled();
        if users >> bit & 1 == 1 {
            group = group.joined(&Group::of_one(outputs, error, unit));
        }
    }
    let [common, first, second] = &group.target;
    let chances = |bin: usize| Chances { common: common[bin], own: [first[bin], second[bin]] };
    let chances = (0..common.len()).map(chances).collect();
    Ok(Pairs { chances, error: group.error, ..Pairs::default() })
}

impl Group {
    fn of_one(outputs: &[Output], error: f64, unit: f64) -> Self {
        let rounded = |output: &Output| (output.score as f64 / unit).round() as i64;
        let lowest = outputs.iter().map(rounded).min().unwrap_or(0);
        let zeros =
            vec![0.0; (outputs.iter().map(rounded).max().unwrap_or(0) - lowest) as usize + 1];
        let (mut others, mut target) = (zeros.clone(), [zeros.clone(), zeros.clone(), zeros]);
        for output in outputs {
            let (bin, Chances { common, own }) =
                ((rounded(output) - lowest) as usize, output.target);
            others[bin] += output.others;
            target.iter_mut().zip([common, own[0], own[1]]).for_each(|(law, it)| law[bin] += it);
        }
        Self { users: 1, others, target, error: 0.0 }.thinned(error + outputs.len() as f64 * UNIT)
    }

    /// After every entry gained this relative error. The others' law is put below the truth, and the
    /// adversary gives up by just the difference, which is up to twice as much.
    fn thinned(mut self, error: f64) -> Self {
        let error = error + 2.0 * UNIT;
        self.others.iter_mut().for_each(|chance| *chance *= 1.0 - error);
        Self { error: (self.error + 3.0 * error) * (1.0 + 4.0 * error), ..self }
    }

    /// The two halves are alike, so it does not matter which holds the target.
    fn doubled(&self) -> Self {
        let plus_others = |law: &Vec<f64>| convolve::direct(law, &self.others);
        let (others, target) = (plus_others(&self.others), self.target.each_ref().map(plus_others));
        Self { users: 2 * self.users, others, target, ..*self }
            .thinned(convolve::direct_error(&self.others, &self.others))
    }

    /// The target is in either group in proportion to its size.
    fn joined(&self, other: &Self) -> Self {
        let users = self.users + other.users;
        let either = |part: usize| {
            let mut law = vec![0.0; self.others.len() + other.others.len() - 1];
            for (holder, rest) in [(self, other), (other, self)] {
                let share = holder.users as f64 / users as f64;
                let scaled: Vec<f64> = holder.target[part].iter().map(|it| it * share).collect();
                convolve::accumulate(&mut law, &scaled, &rest.others);
            }
            law
        };
        let (others, error) =
            (convolve::direct(&self.others, &other.others), self.error.strict_max(other.error));
        Self { users, others, target: [0, 1, 2].map(either), error }
            .thinned(2.0 * convolve::direct_error(&self.others, &other.others))
    }

    fn halved(&self) -> Self {
        let merged = |law: &Vec<f64>| law.chunks(2).map(|two| two.iter().sum()).collect();
        Self { others: merged(&self.others), target: self.target.each_ref().map(merged), ..*self }
            .thinned(UNIT)
    }

    /// Gives up on each end, where there are so many `groups` like this one.
    fn trim(&mut self, cut: f64, groups: f64) {
        let chance = |bin: usize| {
            groups * self.others[bin] + self.target.iter().map(|law| law[bin]).sum::<f64>()
        };
        let kept = trim_ends(&(0..self.others.len()).map(chance).collect::<Vec<_>>(), cut).0;
        for law in self.target.iter_mut().chain([&mut self.others]) {
            *law = law[kept.clone()].to_vec();
        }
    }

    /// About the standard deviation of the others' total, in bins.
    fn deviation(&self) -> f64 {
        let moment = |of: &dyn Fn(f64) -> f64| {
            self.others.iter().enumerate().map(|(bin, chance)| chance * of(bin as f64)).sum::<f64>()
        };
        let mean = moment(&|bin| bin) / (moment(&|_| 1.0) + UNDERFLOW);
        moment(&|bin| (bin - mean).powi(2)).sqrt()
    }
}
