"""Cohorts: loading, observations, the public cohort and the simulator."""
