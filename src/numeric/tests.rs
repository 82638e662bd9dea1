//! Each building block against its claim. Cuts are coarse, so that a wrong charge for them shows.

use proptest::prelude::*;

use super::count::Count;
use super::tails::{Ladder, bernstein_deviation};
use super::window::Window;
use super::*;
use crate::numeric::Strict;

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
        && rest.strict_max(outside) <= window.cut * (1.0 + 1e-9)
        && entries().all(|(own, exact)| own * (1.0 - 1e-9 - window.cut) <= exact)
}

proptest! {
    #[test]
    fn rounding_goes_outward(value in -1e9..1e9f64, roundings in prop_oneof![Just(0.0), 0.0..50.0f64]) {
        let room = (roundings + 0.5) * UNIT * value.abs();
        prop_assert!(up(value, roundings) - value >= room && close(up(value, roundings), value));
        prop_assert!(value - down(value, roundings) >= room && close(down(value, roundings), value));
    }

    #[test]
    fn sums_and_products_are_the_next_float_up(a in 1..1u64 << 53, b in 1..1u64 << 53) {
        let is_ceiling = |float: f64, exact: u128| float as u128 >= exact && (float.next_down() as u128) < exact;
        prop_assert!(is_ceiling(product_up(a as f64, b as f64), u128::from(a) * u128::from(b)));
        prop_assert!(is_ceiling(sum_up(a as f64 * 64.0, b as f64), u128::from(a) * 64 + u128::from(b)));
        prop_assert!(product_up(1e-200, 1e-200) > 0.0);
    }

    #[test]
    fn amplification_inverts(loss in prop_oneof![0.01..5.0f64, 680.0..708.0], ln_share in -30.0..0.0f64) {
        let share = ln_share.exp();
        let outer = amplified_loss(loss, share);
        prop_assert!(close(outer, (share * loss.exp_m1()).ln_1p()));
        prop_assert!(close(inner_loss(outer, share), loss));
        prop_assert!(close(one_minus_exp_neg(loss), 1.0 - (-loss).exp()));
        prop_assert!(close(ln_add(loss, ln_share), (loss.exp() + share).ln()));
    }

    #[test]
    fn trimming_reports_what_it_takes(mass in prop::collection::vec(0.0..1.0f64, 1..30), allowed in 0.0..4.0f64) {
        let (kept, taken) = trim_ends(&mass, allowed);
        let ends = [sum(&mass[..kept.start]), sum(&mass[kept.end..])];
        prop_assert!(!kept.is_empty() && taken >= ends[0] + ends[1]);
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
        let (odds, tail) = (ln_odds.exp(), 0.1f64.powi(digits));
        let [a, b] = [n, m].map(|n| Count::binomial(n, odds).window(tail));
        prop_assert!(keeps_its_claim(&a, &binomial(n, odds)) && a.cut <= 2.0 * tail);
        let failures = Count::binomial(n, odds).complement().window(tail);
        prop_assert!(keeps_its_claim(&failures, &binomial(n, 1.0 / odds)));
        prop_assert!(keeps_its_claim(&failures.subtracted_from(n as i64), &binomial(n, odds)));
        let whole = Count::binomial(m, odds).window(1e-200);
        for (other, trim) in [(&b, 0.0), (&whole, 0.0), (&whole, 0.2)] {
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
        let window = Count::binomial(n, odds).window(1e-4);
        let (ladder, mut next) = (Ladder::from_window(&window, width), window.first);
        for rung in &ladder.rungs {
            let (least, most) = (rung.value.0 as i64, rung.value.1 as i64);
            let mass: f64 = (least..=most).map(|value| window.at(value)).sum();
            prop_assert!(least == next && rung.weight >= mass * (1.0 + window.error));
            next = most + 1;
        }
        prop_assert!(next == window.last() + 1 && ladder.uncovered >= window.cut);
    }

    #[test]
    fn the_deviation_solves_bernsteins_bound(variance in 0.0..1e4f64, bound in 0.01..9.0f64, level in 0.1..99.0f64) {
        let reach = bernstein_deviation(variance, bound, level);
        let exponent = reach * reach / (2.0 * (variance + bound * reach / 3.0));
        prop_assert!(exponent > level && exponent < level * (1.0 + 1e-8));
    }

    #[test]
    fn an_inverted_share_sits_on_bernsteins_bound(share in 0.2..0.99f64, draws in 2e3..1e5f64, level in 0.1..30.0f64) {
        let lowest = tails::lowest_sample_share(share, draws, level);
        let reach = |share: f64| bernstein_deviation(draws * share * (1.0 - share), 1.0, level) / draws;
        prop_assert!(lowest < share - reach(share) && close(lowest, share - reach(share)));
        let population = tails::lowest_population_share(share, draws, level);
        let spare = share - population - reach(population);
        prop_assert!(spare.abs() < 1e-9, "{spare}");
    }

    #[test]
    fn normal_tails_agree(x in -8.0..36.0f64, width in 0.01..1.0f64) {
        let tail = |x: f64| 0.5 * libm::erfc(x / 2.0f64.sqrt());
        let density = (-0.5 * x * x).exp() / std::f64::consts::TAU.sqrt();
        prop_assert!(close(normal::density(x), density) && close(normal::mills(x), tail(x) / density));
        prop_assert!(close(normal::ln_tail(x).exp(), tail(x)));
        prop_assert!(normal::error(x) >= (x * x + 9.0) * UNIT && normal::error(0.0) >= 9.0 * UNIT);
        prop_assert!(tail(normal::beyond(tail(x))) <= tail(x));
        let (low, high) = (x.abs(), x.abs() + width);
        for (ln, error) in [normal::ln_between(low, high), normal::ln_between(-high, -low)] {
            prop_assert!((ln - (tail(low) - tail(high)).ln()).abs() <= error && error < 1e-9);
        }
    }
}

#[test]
fn a_long_sum_keeps_its_claim() {
    for tail in [1e-4, 1e-40] {
        let half = Count::binomial(4_000_000, 1.0).window(tail);
        let (quick, direct) = (half.plus_quickly(&half, tail), half.plus(&half, 0.0));
        let excess =
            |value| (direct.at(value) - quick.at(value) * (1.0 + quick.error)).strict_max(0.0);
        assert!((direct.first..=direct.last()).map(excess).sum::<f64>() + direct.cut <= quick.cut);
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
    assert!(Window::scaled(0, point(1.0), 0.0).error >= 512.0 * 17.0 * UNIT);
    // A narrow bin is a difference of two tails, which magnifies the error of both.
    let (ln, error) = normal::ln_between(3.0, 3.001);
    assert!(error >= 2.0 * normal::error(3.0) * normal::tail(3.0) / ln.exp());
}
