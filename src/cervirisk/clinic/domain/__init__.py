"""Types and pure functions of the clinic. This package imports no store, model runtime or web framework."""
