//! The declaration of a results column.

use std::marker::PhantomData;

use crate::{Merge, Unit};

/// One column of a results file, whose cells hold values of type `T`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Column<T = ()> {
    /// The name in the file's header.
    pub name: &'static str,
    /// The unit, for a quantity.
    pub unit: Option<Unit>,
    /// How the values of several repeats become one, for a metric.
    pub merge: Option<Merge>,
    /// What the column holds, as the manual says it.
    pub meaning: &'static str,
    value_type: PhantomData<fn() -> T>,
}

impl<T> Column<T> {
    /// Declares a column.
    pub const fn new(
        name: &'static str,
        unit: Option<Unit>,
        merge: Option<Merge>,
        meaning: &'static str,
    ) -> Self {
        Self { name, unit, merge, meaning, value_type: PhantomData }
    }

    /// The same column without its value type, for lists of different columns.
    pub const fn untyped(self) -> Column {
        Column::new(self.name, self.unit, self.merge, self.meaning)
    }
}

impl<T> Clone for Column<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Column<T> {}
