//! An attack that counts the reports which favour each of the target's inputs.
//!
//! The loss is then about the logarithm of a ratio of the two counts. While they are small, no sum of
//! scores follows that.

use crate::bound::count::Count;
use crate::bound::window::Window;
use crate::bound::{Strict, Tail, UNIT, Upper};
use crate::shuffle::scores::{Chances, Pairs};

/// Larger counts are as good as normal.
const MOST_EXPECTED: f64 = 60.0;
/// The chance of the reports that favour neither is divided by.
const LEAST_NEUTRAL: f64 = 1e-9;

/// The events "so many favour the first input, and so many the second". The three classes of report
/// end with the neutral one. The others' chances are within a relative `error`.
pub fn events(
    others: u64,
    law: [f64; 3],
    target: [Chances; 3],
    error: f64,
    tail: Tail,
) -> Option<Pairs> {
    let [first, second, neutral] = law;
    if neutral < LEAST_NEUTRAL || others as f64 * first.strict_max(second) > MOST_EXPECTED {
        return None;
    }
    let [for_firsts, for_seconds] = tail.split();
    let firsts = Count::binomial(others, first / (second + neutral)).window(for_firsts);
    let given =
        |count: i64| Count::binomial(others - count as u64, second / neutral).window(for_seconds);
    let seconds: Vec<Window> = (firsts.first..=firsts.last()).map(given).collect();
    let at = |x: i64, y: i64| {
        let row = usize::try_from(x - firsts.first).ok().and_then(|row| seconds.get(row));
        row.map_or(0.0, |row| firsts.at(x) * row.at(y))
    };
    let event = |(x, y): (i64, i64)| {
        let mut chances = Chances::default();
        let rest = [at(x - 1, y), at(x, y - 1), at(x, y)];
        target.into_iter().zip(rest).for_each(|(own, rest)| chances.add(own, rest));
        chances
    };
    let last = seconds.iter().map(Window::last).max().expect("a window is not empty");
    let all = (firsts.first..=firsts.last() + 1).flat_map(|x| (0..=last + 1).map(move |y| (x, y)));
    let cut = firsts.cut + seconds.iter().map(|row| row.cut).fold(Upper::ZERO, Upper::max);
    let windows = firsts.error + seconds.iter().map(|row| row.error).fold(0.0, f64::strict_max);
    // The error of the odds counts once for each step across a window, and its scaling doubles that.
    let odds = 6.0 * error * (firsts.last() + last + 2) as f64;
    let error = 2.0 * (windows + cut.value()) + odds + 8.0 * UNIT;
    Some(Pairs { chances: all.map(event).collect(), error, stray: cut })
}
