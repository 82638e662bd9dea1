//! Each building block against its claim. Cuts are coarse, so that a wrong charge for them shows.

use proptest::prelude::*;

use super::concentration::{bernstein_deviation, lowest_population_share, lowest_sample_share};
use super::count::Count;
use super::ladder::Ladder;
use super::window::Window;
use super::*;

fn close(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-11 * b.abs()
}

fn ln_choose(n: f64, k: f64) -> f64 {
    libm::lgamma(n + 1.0) - libm::lgamma(k + 1.0) - libm::lgamma(n - k + 1.0)
}

fn binomial(n: u64, odds: f64) -> Vec<f64> {
    let chance = |k: f64| (ln_choose(n as f64, k) + k * odds.ln() - n as f64 * odds.ln_1p()).exp();
    (0..=n).map(|k| chance(k as f64)).collect()
}

/// `exact` starts at 0, and is itself good to 1e-9.
fn keeps_its_claim(window: &Window, exact: &[f64]) -> bool {
    let entries = || (0..).zip(exact).map(|(value, &exact)| (window.at(value), exact));
    let rest: f64 =
        entries().map(|(own, exact)| (exact - own * (1.0 + 1e-9)).strict_max(0.0)).sum();
    let outside: f64 = entries().filter(|entry| entry.0 == 0.0).map(|entry| entry.1).sum();
    (f64::MIN_POSITIVE..1e-9).contains(&window.error)
        && rest.strict_max(outside) <= window.cut.value() * (1.0 + 1e-9)
        && entries().all(|(own, exact)| own * (1.0 - 1e-9 - window.cut.value()) <= exact)
}

proptest! {
    #[test]
    fn counted_roundings_go_outward(value in -1e9..1e9f64, roundings in prop_oneof![Just(0.0), 0.0..50.0f64]) {
        let room = (roundings + 0.5) * UNIT * value.abs();
        let (up, down) = (Upper::counted(value, roundings).value(), Lower::counted(value, roundings).value());
        prop_assert!(up - value >= room && close(up, value));
        prop_assert!(value - down >= room && close(down, value));
    }

    #[test]
    fn arithmetic_gives_the_neighbouring_floats(a in 1..1u64 << 53, b in 1..1u64 << 53) {
        let encloses = |found: Interval, exact: u128| {
            let (low, high) = (found.low.value(), found.high.value());
            low as u128 <= exact && exact <= high as u128 && high <= low.next_up()
        };
        let (x, y, a, b) = (Interval::exact(a as f64), b as f64, u128::from(a), u128::from(b));
        prop_assert!(encloses(x * y, a * b) && encloses(-(-x * y), a * b));
        prop_assert!(encloses(x * 64.0 + y, a * 64 + b) && encloses(-(-y - x * 64.0), a * 64 + b));
        // Scaled up until every float is a whole number, a quotient and a root can be checked exactly.
        let scale = 1u128 << (b.ilog2() + 54 - a.ilog2()).min(73);
        let quotient = x * scale as f64 / y;
        prop_assert!(quotient.low.value().ceil() as u128 * b <= a * scale || quotient.low.value().fract() > 0.0);
        prop_assert!(quotient.high.value().ceil() as u128 * b >= a * scale);
        let shift = (107 - a.ilog2()) / 2 * 2;
        let root = (x * (1u128 << shift) as f64).sqrt();
        prop_assert!((root.low.value() as u128).pow(2) <= a << shift && (root.high.value() as u128).pow(2) >= a << shift);
    }

    #[test]
    fn functions_enclose_a_second_library(x in prop_oneof![-700.0..700.0f64, -1.0..1.0f64, -1e-9..1e-9f64]) {
        let (exact, size) = (Interval::exact(x), Interval::exact(x.abs()));
        let cases = [
            (exact.exp(), libm::exp(x)),
            (exact.exp_m1(), libm::expm1(x)),
            (exact.one_minus_exp_neg(), -libm::expm1(-x)),
            (size.ln(), libm::log(x.abs())),
            (size.ln_1p(), libm::log1p(x.abs())),
            (size.ln_add(size), x.abs() + std::f64::consts::LN_2),
        ];
        for (found, second) in cases {
            let (low, high) = (found.low.value(), found.high.value());
            prop_assert!(low <= second && second <= high && low < high && close(low, high));
        }
        prop_assert!(close(ln_add(x.abs(), 1.0), (x.abs().exp() + 1f64.exp()).ln()));
        prop_assert!(close(one_minus_exp_neg(x), -libm::expm1(-x)));
    }

    #[test]
    fn trimming_reports_what_it_takes(mass in prop::collection::vec(0.0..1.0f64, 1..30), allowed in 0.0..4.0f64) {
        let (kept, taken) = trim_ends(&mass, allowed);
        let ends = [sum(&mass[..kept.start]), sum(&mass[kept.end..])];
        prop_assert!(!kept.is_empty() && taken.value() >= ends[0] + ends[1]);
        prop_assert!(ends.iter().all(|&end| end <= allowed));
    }

    #[test]
    fn bisection_ends_where_the_test_holds(edge in 0.1..9.0f64) {
        let found = bisect(0.0, 10.0, 1e-6, |x| x >= edge);
        prop_assert!(found >= edge && found <= edge * (1.0 + 2e-6));
        let (least, at) = minimise(0.0, 10.0, 30, |x| (x - edge).abs());
        prop_assert!(least < 1e-4 && least == (at - edge).abs());
    }

    #[test]
    fn windows_keep_their_claim(n in 1..900u64, m in 1..900u64, ln_odds in -5.0..3.0f64, digits in 1..30i32) {
        let (odds, tail) = (ln_odds.exp(), Tail::new(0.1f64.powi(digits)));
        let [a, b] = [n, m].map(|n| Count::binomial(n, odds).window(tail));
        prop_assert!(keeps_its_claim(&a, &binomial(n, odds)) && a.cut.value() <= 2.0 * tail.mass());
        let failures = Count::binomial(n, odds).complement().window(tail);
        prop_assert!(keeps_its_claim(&failures, &binomial(n, 1.0 / odds)));
        prop_assert!(keeps_its_claim(&failures.subtracted_from(n as i64), &binomial(n, odds)));
        let whole = Count::binomial(m, odds).window(Tail::new(1e-200));
        for (other, trim) in [(&b, Tail::SMALLEST), (&whole, Tail::SMALLEST), (&whole, Tail::new(0.2))] {
            for sum in [a.plus(other, trim), other.plus_quickly(&a, trim)] {
                prop_assert!(keeps_its_claim(&sum, &binomial(n + m, odds)));
                prop_assert!(sum.error >= a.error + other.error);
            }
        }
        let drawn = (n + m) / 3;
        let chance = |k: u64| {
            let ways = |of: u64, taken: u64| if taken > of { f64::NEG_INFINITY } else { ln_choose(of as f64, taken as f64) };
            (ways(n, k) + ways(m, drawn - k) - ways(n + m, drawn)).exp()
        };
        let exact: Vec<f64> = (0..=drawn).map(chance).collect();
        prop_assert!(keeps_its_claim(&Window::hypergeometric(n + m, n, drawn, tail), &exact));
    }

    #[test]
    fn a_ladder_covers_its_window(n in 1..900u64, odds in 0.01..3.0f64, width in 0.0..0.2f64) {
        let window = Count::binomial(n, odds).window(Tail::new(1e-4));
        let (ladder, mut next) = (Ladder::from_window(&window, width), window.first);
        for rung in &ladder.rungs {
            let (least, most) = (rung.value.0 as i64, rung.value.1 as i64);
            let mass: f64 = (least..=most).map(|value| window.at(value)).sum();
            prop_assert!(least == next && rung.weight.value() >= mass * (1.0 + window.error));
            next = most + 1;
        }
        prop_assert!(next == window.last() + 1 && ladder.uncovered >= window.cut);
    }

    #[test]
    fn the_deviation_solves_bernsteins_bound(variance in 0.0..1e4f64, bound in 0.01..9.0f64, level in 0.1..99.0f64) {
        let reach = bernstein_deviation(Upper::new(variance), Upper::new(bound), level).value();
        let exponent = reach * reach / (2.0 * (variance + bound * reach / 3.0));
        prop_assert!(exponent > level && exponent < level * (1.0 + 1e-8));
    }

    #[test]
    fn an_inverted_share_sits_on_bernsteins_bound(share in 0.2..0.99f64, draws in 2000..100_000u64, level in 0.1..30.0f64) {
        let (lowest, size) = (lowest_sample_share(Lower::new(share), draws, level).value(), draws as f64);
        let reach = |share: f64| bernstein_deviation(Upper::new(size * share * (1.0 - share)), Upper::ONE, level).value() / size;
        prop_assert!(lowest <= share - reach(share) && close(lowest, share - reach(share)));
        let seen = (share * size) as u64;
        let population = lowest_population_share(seen, draws, level).value();
        let spare = seen as f64 / size - population - reach(population);
        prop_assert!(spare.abs() < 1e-9, "{spare}");
    }

    #[test]
    fn concentration_bounds_hold_for_binomials(n in 1..400u64, p in 0.001..0.999f64, level in 0.1..30.0f64) {
        let count = Count::binomial(n, p / (1.0 - p));
        let law = count.window(Tail::new(1e-100));
        let mass_where = |test: &dyn Fn(f64) -> bool| -> f64 {
            (law.first..=law.last()).filter(|&k| test(k as f64)).map(|k| law.at(k)).sum()
        };
        let reach = bernstein_deviation(Upper::new(count.variance()), Upper::ONE, level).value();
        let failures = [
            mass_where(&|k| k > count.mean() + reach),
            mass_where(&|k| k < count.mean() - reach),
            mass_where(&|k| lowest_population_share(k as u64, n, level).value() > p),
            mass_where(&|k| k / (n as f64) < lowest_sample_share(Lower::new(p), n, level).value()),
        ];
        prop_assert!(failures.iter().all(|&chance| chance <= (-level).exp()));
    }

    #[test]
    fn a_ladder_is_stochastically_above_its_levels(digits in 1..40i32, gap in 0.0..9.0f64) {
        let ladder = Ladder::from_levels(Tail::new(0.1f64.powi(digits)), |level| level, |a, b| b - a < gap);
        for level in (0..200).map(|step| f64::from(step) / 2.0) {
            let worse = ladder.rungs.iter().filter(|rung| rung.value > level);
            let weight = worse.map(|rung| rung.weight).sum::<Upper>() + ladder.uncovered;
            prop_assert!(weight.value() >= (-level).exp());
        }
    }

    #[test]
    fn a_risk_spends_its_tail(digits in 1..280i32, bounds in 1..9u32) {
        let [tail, _] = Tail::new(0.1f64.powi(digits)).split();
        let risk = tail.risk(bounds);
        prop_assert!(risk.chance.value() >= f64::from(bounds) * (-risk.level).exp());
        prop_assert!(close(2.0 * risk.chance.value(), 0.1f64.powi(digits)));
    }

    #[test]
    fn normal_tails_agree(x in -8.0..36.0f64, width in 0.01..1.0f64) {
        let tail = |x: f64| 0.5 * libm::erfc(x / 2.0f64.sqrt());
        let density = (-0.5 * x * x).exp() / std::f64::consts::TAU.sqrt();
        let encloses = |found: Interval, value: f64| {
            let (low, high) = (found.low.value(), found.high.value());
            low <= value && value <= high && high - low < 1e-9 * value.abs().strict_max(1.0)
        };
        let mills = Interval { low: normal::mills(Upper::new(x)), high: normal::mills(Lower::new(x)) };
        let ln_tail = Interval { low: normal::ln_tail(Upper::new(x)), high: normal::ln_tail(Lower::new(x)) };
        prop_assert!(encloses(normal::density(x), density) && encloses(normal::tail(x), tail(x)));
        prop_assert!(encloses(mills, tail(x) / density) && encloses(ln_tail, tail(x).ln()));
        prop_assert!(normal::error(x) >= (x * x + 9.0) * UNIT && normal::error(0.0) >= 9.0 * UNIT);
        prop_assert!(tail(normal::beyond(tail(x))) <= tail(x));
        let (low, high) = (x.abs(), x.abs() + width);
        for ln in [normal::ln_between(low, high), normal::ln_between(-high, -low)] {
            prop_assert!(encloses(ln, (tail(low) - tail(high)).ln()));
        }
    }
}

#[test]
fn underflow_and_overflow_keep_their_side() {
    let (tiny, huge) = (Interval::exact(1e-200), Interval::exact(1e200));
    for small in [tiny * tiny, tiny / huge, Interval::exact(-800.0).exp()] {
        assert!(small.low == Lower::ZERO && small.high > Upper::ZERO);
    }
    for large in
        [huge * huge, huge / tiny, huge * 1e108 + huge * 1e108, Interval::exact(800.0).exp()]
    {
        assert!(large.low < Lower::INFINITY && large.high == Upper::INFINITY);
    }
    assert!(Upper::INFINITY * 0.0 == Upper::ZERO && Upper::ZERO.exp() == Upper::ONE);
}

#[test]
fn a_long_sum_keeps_its_claim() {
    for tail in [1e-4, 1e-40].map(Tail::new) {
        let half = Count::binomial(4_000_000, 1.0).window(tail);
        let (quick, direct) = (half.plus_quickly(&half, tail), half.plus(&half, Tail::SMALLEST));
        let excess =
            |value| (direct.at(value) - quick.at(value) * (1.0 + quick.error)).strict_max(0.0);
        assert!(
            (direct.first..=direct.last()).map(excess).sum::<f64>() + direct.cut.value()
                <= quick.cut.value()
        );
    }
}

/// Real round-off never reaches its worst case, so only the error budget itself can check these.
#[test]
fn allowances_are_at_least_those_of_the_error_budget() {
    let point = |mass: f64| [vec![mass], vec![0.0; 511]].concat();
    let transform = 8.0 * (10.0 + 2.0) * UNIT;
    // Two transforms and an inverse, each of a flat spectrum.
    assert!(fft::convolve(&point(30.0), &point(50.0)).error >= 3.0 * 1500.0 * transform);
    let power = |uses| fft::circular_power(&point(1.0), 1000, 1024, uses).error;
    assert!(power(1) >= 1000.0 * (transform + 4.0 * UNIT) + transform);
    assert!(power(1 << 40) >= 1000.0 * 20.0 * UNIT + transform);
    assert!(convolve::direct_error(&point(1.0), &point(1.0)) >= 513.0 * UNIT);
    assert!(Window::scaled(0, point(1.0), Upper::ZERO).error >= 512.0 * 17.0 * UNIT);
    // A narrow bin is a difference of two tails, which magnifies the error of both.
    let Interval { low, high } = normal::ln_between(3.0, 3.001);
    let magnified = normal::error(3.0) * normal::tail(3.0).low.value() / high.exp().value();
    assert!(high.value() - low.value() >= 4.0 * magnified);
}
