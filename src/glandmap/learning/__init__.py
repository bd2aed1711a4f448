"""Cohorts, training and validation."""
