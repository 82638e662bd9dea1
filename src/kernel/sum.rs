//! Laws that know what they are the sum of. However a schedule adds them up, the result can be read
//! only if it holds every run of every term exactly once.

use super::law::{Law, LowerLaw, UpperLaw};
use super::power::Span;
use crate::bound::Side;

/// What a schedule may do to a law, or to several that have to stay on one lattice.
pub trait Summand: Clone + Send + Sync {
    type Window: Copy;

    fn plus(&self, other: &Self, cut: f64, exact: bool) -> Self;
    fn coarsened(&self, factor: i64) -> Self;
    fn window(&self, count: u64, cut: f64) -> Self::Window;
    fn power(&self, window: Self::Window, uses: u64) -> Self;

    /// The window of the sum that needs the most points.
    fn widest(window: Self::Window) -> Span;
    fn step(&self) -> f64;
    /// The most points that any of the laws has.
    fn points(&self) -> usize;
    /// About the standard deviation, in steps.
    fn deviation(&self) -> f64;
}

impl<S: Side> Summand for Law<S> {
    type Window = Span;

    fn plus(&self, other: &Self, cut: f64, exact: bool) -> Self {
        self.plus(other, cut, exact)
    }

    fn coarsened(&self, factor: i64) -> Self {
        self.coarsened(factor)
    }

    fn window(&self, count: u64, cut: f64) -> Span {
        self.window(count, cut)
    }

    fn power(&self, window: Span, uses: u64) -> Self {
        self.power(window, uses)
    }

    fn widest(window: Span) -> Span {
        window
    }

    fn step(&self) -> f64 {
        self.step
    }

    fn points(&self) -> usize {
        self.mass.len()
    }

    fn deviation(&self) -> f64 {
        self.spread().1
    }
}

/// One statistic, under the first dataset and under the second.
pub type BothLaws = (LowerLaw, UpperLaw);

impl Summand for BothLaws {
    type Window = [Span; 2];

    fn plus(&self, other: &Self, cut: f64, exact: bool) -> Self {
        (self.0.plus(&other.0, cut, exact), self.1.plus(&other.1, cut, exact))
    }

    fn coarsened(&self, factor: i64) -> Self {
        (self.0.coarsened(factor), self.1.coarsened(factor))
    }

    fn window(&self, count: u64, cut: f64) -> [Span; 2] {
        [self.0.window(count, cut), self.1.window(count, cut)]
    }

    fn power(&self, [first, second]: [Span; 2], uses: u64) -> Self {
        (self.0.power(first, uses), self.1.power(second, uses))
    }

    fn widest([first, second]: [Span; 2]) -> Span {
        if first.len() > second.len() { first } else { second }
    }

    fn step(&self) -> f64 {
        self.0.step
    }

    fn points(&self) -> usize {
        self.0.points().max(self.1.points())
    }

    fn deviation(&self) -> f64 {
        self.0.deviation()
    }
}

#[derive(Clone)]
pub struct Sum<L> {
    law: L,
    /// The number of each term that was added, and how many runs of it. A term may appear again.
    runs: Vec<(usize, u64)>,
}

impl<L> Sum<L> {
    pub fn one_run(term: usize, law: L) -> Self {
        Self { law, runs: vec![(term, 1)] }
    }

    /// The law, which must hold just these numbers of runs of the terms from `first` on.
    pub fn complete(self, first: usize, counts: impl IntoIterator<Item = u64>) -> L {
        let mut missing = Vec::from_iter(counts);
        for (term, runs) in self.runs {
            let missing = &mut missing[term.checked_sub(first).expect("a term is foreign")];
            *missing = missing.checked_sub(runs).expect("a run was added twice");
        }
        assert!(missing.iter().all(|&runs| runs == 0), "a run was left out");
        self.law
    }
}

impl<L: Summand> Summand for Sum<L> {
    type Window = L::Window;

    fn plus(&self, other: &Self, cut: f64, exact: bool) -> Self {
        let mut runs = [&self.runs[..], &other.runs].concat();
        runs.dedup_by(|next, kept| {
            kept.1 += if next.0 == kept.0 { next.1 } else { 0 };
            next.0 == kept.0
        });
        Self { law: self.law.plus(&other.law, cut, exact), runs }
    }

    fn coarsened(&self, factor: i64) -> Self {
        Self { law: self.law.coarsened(factor), runs: self.runs.clone() }
    }

    fn window(&self, count: u64, cut: f64) -> L::Window {
        self.law.window(count, cut)
    }

    fn power(&self, window: L::Window, uses: u64) -> Self {
        let times = |&(term, runs): &(usize, u64)| (term, runs * L::widest(window).count());
        Self { law: self.law.power(window, uses), runs: self.runs.iter().map(times).collect() }
    }

    fn widest(window: L::Window) -> Span {
        L::widest(window)
    }

    fn step(&self) -> f64 {
        self.law.step()
    }

    fn points(&self) -> usize {
        self.law.points()
    }

    fn deviation(&self) -> f64 {
        self.law.deviation()
    }
}
