//! Both bounds on one value, for formulas that use it both ways.

use std::iter::Sum;
use std::ops::{Add, Div, Mul, Neg, Sub};

use super::{Bound, Lower, Side, Upper};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Interval {
    pub low: Lower,
    pub high: Upper,
}

/// Increasing functions apply to each end.
macro_rules! increasing {
    ($($name:ident($($argument:ident: $kind:ty),*)),*) => {$(
        pub fn $name(self, $($argument: $kind),*) -> Self {
            Self { low: self.low.$name($($argument),*), high: self.high.$name($($argument),*) }
        }
    )*};
}

impl Interval {
    pub fn exact(value: f64) -> Self {
        Self { low: Lower::new(value), high: Upper::new(value) }
    }

    /// A value that is within `error` of the truth.
    pub fn around(value: f64, error: f64) -> Self {
        Self { low: Lower::within(value, error), high: Upper::within(value, error) }
    }

    pub fn on<S: Side>(self) -> Bound<S> {
        Bound::new(if S::SIGN > 0.0 { self.high.value() } else { self.low.value() })
    }

    pub fn ln_add(self, other: Self) -> Self {
        Self { low: self.low.ln_add(other.low), high: self.high.ln_add(other.high) }
    }

    increasing!(exp(), exp_m1(), one_minus_exp_neg(), ln(), ln_1p(), sqrt(), at_least(floor: f64), at_most(cap: f64));
}

impl From<f64> for Interval {
    fn from(value: f64) -> Self {
        Self::exact(value)
    }
}

impl Neg for Interval {
    type Output = Self;

    fn neg(self) -> Self {
        Self { low: -self.high, high: -self.low }
    }
}

impl<T: Into<Self>> Add<T> for Interval {
    type Output = Self;

    fn add(self, other: T) -> Self {
        let other = other.into();
        Self { low: self.low + other.low, high: self.high + other.high }
    }
}

impl<T: Into<Self>> Sub<T> for Interval {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        self + -other.into()
    }
}

impl Sub<Interval> for f64 {
    type Output = Interval;

    fn sub(self, other: Interval) -> Interval {
        -other + self
    }
}

impl Sum for Interval {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::exact(0.0), Add::add)
    }
}

/// The true value of the factor on the right must not be negative.
impl<T: Into<Self>> Mul<T> for Interval {
    type Output = Self;

    fn mul(self, factor: T) -> Self {
        let factor = factor.into().at_least(0.0);
        let (least, most) = (factor.low.value(), factor.high.value());
        Self {
            low: self.low * if self.low < Lower::ZERO { most } else { least },
            high: self.high * if self.high < Upper::ZERO { least } else { most },
        }
    }
}

/// The true value of the divisor must not be negative.
impl<T: Into<Self>> Div<T> for Interval {
    type Output = Self;

    fn div(self, divisor: T) -> Self {
        let divisor = divisor.into().at_least(0.0);
        let (least, most) = (divisor.low.value(), divisor.high.value());
        Self {
            low: self.low / if self.low < Lower::ZERO { least } else { most },
            high: self.high / if self.high < Upper::ZERO { most } else { least },
        }
    }
}
