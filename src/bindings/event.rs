//! Events cross into Rust once, as a class name and a dict of fields.

use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use ordered_float::OrderedFloat;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::copied;
use crate::event::Kind;
use crate::params::refuse;
use crate::shuffle::round::Changes;
use crate::{Central, Event, Labels, Listing, Randomizer, Round};

#[pyclass(frozen, eq, hash, name = "Event", module = "shufflebound._core")]
#[derive(PartialEq, Hash)]
pub struct PyEvent(pub Event);

pub fn events(handles: &[PyRef<PyEvent>]) -> Vec<Event> {
    handles.iter().map(|handle| handle.0.clone()).collect()
}

struct Fields<'a, 'py>(&'a Bound<'py, PyDict>);

impl<'py> Fields<'_, 'py> {
    /// A missing field reads as `None`.
    fn get<T: FromPyObjectOwned<'py>>(&self, name: &str, expected: &str) -> PyResult<T> {
        let value =
            self.0.get_item(name)?.unwrap_or_else(|| self.0.py().None().into_bound(self.0.py()));
        value
            .extract()
            .map_err(|_| PyTypeError::new_err(format!("{name} must be {expected}, got {value:?}")))
    }

    fn number(&self, name: &str) -> PyResult<f64> {
        self.get(name, "a number")
    }

    fn array(&self, name: &str) -> PyResult<Option<Vec<f64>>> {
        Ok(self.get::<Option<PyReadonlyArray1<f64>>>(name, "an array")?.as_ref().map(copied))
    }

    fn event(&self) -> PyResult<Event> {
        Ok(self.get::<Bound<PyEvent>>("event", "a DpEvent")?.get().0.clone())
    }

    fn events(&self) -> PyResult<Vec<Event>> {
        let handles: Vec<Bound<PyEvent>> = self.get("events", "a sequence of DpEvents")?;
        Ok(handles.iter().map(|handle| handle.get().0.clone()).collect())
    }

    fn listing(&self) -> PyResult<Listing> {
        let Some(eps0s) = self.array("eps0s")? else {
            let [n, eps0, sample_rate] = ["n", "eps0", "sample_rate"].map(|name| self.number(name));
            return Ok(Listing::equal(n?, eps0?, sample_rate?)?);
        };
        let labels = self.get::<Option<_>>("labels", "names and indices")?;
        Ok(Listing {
            eps0s,
            rates: self.array("sample_rate")?.unwrap_or_default(),
            counts: self.array("counts")?,
            labels: labels.map(|(names, indices)| Labels { names, indices }),
            crowds: self.get("crowds", "a list of whole numbers")?,
        })
    }

    fn central(&self, kind: &str) -> PyResult<Option<Central>> {
        let real = |name| self.number(name).map(OrderedFloat);
        let reals = |name| {
            let list = self.get::<Vec<f64>>(name, "a sequence of numbers");
            list.or_else(|error| self.number(name).map(|one| vec![one]).map_err(|_| error))
                .map(|list| list.into_iter().map(OrderedFloat).collect())
        };
        Ok(Some(match kind {
            "GaussianDpEvent" => Central::Gaussian { noise_multiplier: real("noise_multiplier")? },
            "LaplaceDpEvent" => Central::Laplace { noise_multiplier: real("noise_multiplier")? },
            "DiscreteLaplaceDpEvent" => Central::DiscreteLaplace {
                noise_parameter: real("noise_parameter")?,
                sensitivity: real("sensitivity")?,
            },
            "DiscreteGaussianDpEvent" => Central::DiscreteGaussian {
                sigma: real("sigma")?,
                sensitivity: real("sensitivity")?,
                dimension: self
                    .get::<Option<f64>>("dimension", "a number or None")?
                    .map(OrderedFloat),
            },
            "MixtureOfGaussiansDpEvent" => Central::MixtureOfGaussians {
                standard_deviation: real("standard_deviation")?,
                sensitivities: reals("sensitivities")?,
                sampling_probs: reals("sampling_probs")?,
            },
            "TruncatedSubsampledGaussianDpEvent" => Central::TruncatedSubsampledGaussian {
                dataset_size: real("dataset_size")?,
                sampling_probability: real("sampling_probability")?,
                truncated_batch_size: real("truncated_batch_size")?,
                noise_multiplier: real("noise_multiplier")?,
            },
            "ExponentialMechanismDpEvent" => {
                Central::ExponentialMechanism { epsilon: real("epsilon")? }
            }
            "PermuteAndFlipDpEvent" => Central::PermuteAndFlip { epsilon: real("epsilon")? },
            "RandomizedResponseDpEvent" => Central::RandomizedResponse {
                noise_parameter: real("noise_parameter")?,
                num_buckets: real("num_buckets")?,
            },
            "EpsilonDeltaDpEvent" => {
                Central::EpsilonDelta { epsilon: real("epsilon")?, delta: real("delta")? }
            }
            "ZCDpEvent" => Central::Zcdp { rho: real("rho")?, xi: real("xi")? },
            "SingleEpochTreeAggregationDpEvent" => Central::TreeAggregation {
                noise_multiplier: real("noise_multiplier")?,
                step_counts: reals("step_counts")?,
            },
            _ => return Ok(None),
        }))
    }

    fn randomizer(&self) -> PyResult<Randomizer> {
        Ok(match self.get::<String>("randomizer", "a name")?.as_str() {
            "binary" => Randomizer::Binary,
            "summed-k-hot" => Randomizer::summed_hot(self.number("k")?)?,
            "k-ary" => Randomizer::k_ary(self.number("k")?)?,
            "rappor" => Randomizer::Rappor,
            "optimised-unary" => Randomizer::OptimisedUnary,
            "channel" => {
                let matrix =
                    self.get::<PyReadonlyArray2<f64>>("matrix", "an array with two dimensions")?;
                let matrix = matrix.as_array();
                Randomizer::matrix(&matrix.iter().copied().collect::<Vec<_>>(), matrix.nrows())?
            }
            "ldp" => Randomizer::AnyLocal,
            other => refuse("randomizer", "a known kind", other)?,
        })
    }

    fn round(&self) -> PyResult<Round> {
        let flag = |name| self.get(name, "True or False");
        let round = Round::new(self.randomizer()?, self.listing()?, flag("tier_visible")?)?;
        let round = round.with_untrusted(self.number("colluding")?, self.number("dropouts")?)?;
        Ok(round.with_fresh_noise(flag("fresh_noise")?))
    }
}

impl PyEvent {
    pub fn round(&self) -> PyResult<&Round> {
        match self.0.kind() {
            Kind::Round(round) => Ok(round),
            _ => Err(PyTypeError::new_err("the event is not a round")),
        }
    }
}

#[pymethods]
impl PyEvent {
    /// An unknown kind is an event that no accountant supports.
    #[new]
    fn new(kind: &str, fields: &Bound<PyDict>) -> PyResult<Self> {
        let fields = Fields(fields);
        let number = |name| fields.number(name);
        let event = match kind {
            "ShuffleRound" => Event::round(fields.round()?),
            "ComposedDpEvent" => Event::composed(fields.events()?),
            "SelfComposedDpEvent" => fields.event()?.repeated(number("count")?),
            "PoissonSampledDpEvent" => {
                fields.event()?.poisson_sampled(number("sampling_probability")?)
            }
            "SampledWithoutReplacementDpEvent" => fields.event()?.sampled_without_replacement(
                number("source_dataset_size")?,
                number("sample_size")?,
            ),
            "SampledWithReplacementDpEvent" => fields
                .event()?
                .sampled_with_replacement(number("source_dataset_size")?, number("sample_size")?),
            "RepeatAndSelectDpEvent" => {
                fields.event()?.repeat_and_select(number("mean")?, number("shape")?)
            }
            "ParallelComposedDpEvent" => Event::parallel(fields.events()?),
            "NoOpDpEvent" => Event::no_op(),
            "NonPrivateDpEvent" => Event::non_private(),
            _ => fields.central(kind)?.map_or_else(Event::unsupported, Event::central),
        };
        Ok(Self(event?))
    }

    fn changed(
        &self,
        n: Option<f64>,
        eps0: Option<f64>,
        sample_rate: Option<f64>,
        colluding: f64,
        dropouts: f64,
    ) -> PyResult<Self> {
        let honest = self.round()?.clone().with_untrusted(0.0, 0.0)?;
        Ok(Self(Event::round(
            honest
                .changed(Changes { n, eps0, sample_rate, k: None })?
                .with_untrusted(colluding, dropouts)?,
        )?))
    }

    fn count_deviation(&self, true_count: f64) -> PyResult<Option<f64>> {
        Ok(self.round()?.count_deviation(true_count)?)
    }

    fn fewest_users(&self) -> PyResult<u64> {
        Ok(self.round()?.fewest_users())
    }

    /// Each entry's crowd, if a round has several.
    fn crowds(&self) -> PyResult<Option<Vec<u32>>> {
        let population = &self.round()?.population;
        let each = (0..population.len()).map(|entry| population.crowd_of(entry));
        Ok((population.crowd_count() > 1).then(|| each.collect()))
    }

    /// A round's entries: local epsilons, sample rates, counts and tier names.
    fn entries<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let population = &self.round()?.population;
        let column = |field: fn(crate::shuffle::population::Tier) -> f64| {
            population.entries().map(field).collect::<Vec<_>>().into_pyarray(py)
        };
        let names: Option<Vec<&str>> =
            (0..population.len()).map(|entry| population.name_of(entry)).collect();
        let columns = (
            column(|tier| tier.eps0),
            column(|tier| tier.rate),
            column(|tier| tier.count as f64),
            names,
        );
        Ok(columns.into_pyobject(py)?.into_any())
    }
}
