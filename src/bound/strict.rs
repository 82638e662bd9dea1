//! A NaN stops the computation, and is never read as zero mass.
//!
//! Arithmetic passes a NaN on, so it can be lost only where a value is compared or left out. Every
//! such place calls [`defined`] first. `f64::max` and `f64::min` are ruled out in clippy.toml.
//! A NaN is a fault of ours, so it unwinds, and [`catch_nan`] makes it an error.

use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};

use crate::error::{Error, Result};

struct NotANumber(&'static Location<'static>);

#[cold]
#[track_caller]
fn stop() -> ! {
    resume_unwind(Box::new(NotANumber(Location::caller())))
}

#[inline]
#[track_caller]
pub fn defined(value: f64) -> f64 {
    if value.is_nan() { stop() } else { value }
}

/// For loops that a branch on each value would slow down.
#[track_caller]
pub fn check_defined(values: &[f64]) {
    if values.iter().fold(false, |any, value| any | value.is_nan()) {
        stop()
    }
}

pub fn catch_nan<T>(job: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|payload| {
        match payload.downcast::<NotANumber>() {
            Ok(nan) => Err(Error::NotANumber { place: nan.0.to_string() }),
            Err(other) => resume_unwind(other),
        }
    })
}

pub trait Strict {
    fn strict_max(self, other: Self) -> Self;
    fn strict_min(self, other: Self) -> Self;
}

impl Strict for f64 {
    #[inline]
    #[track_caller]
    fn strict_max(self, other: Self) -> Self {
        if defined(self) > defined(other) { self } else { other }
    }

    #[inline]
    #[track_caller]
    fn strict_min(self, other: Self) -> Self {
        if defined(other) < defined(self) { other } else { self }
    }
}
