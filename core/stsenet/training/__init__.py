"""Estimators, and the loop that trains the neural ones."""
