"""The scores of seizure prediction."""
