"""The scores of seizure detection."""
