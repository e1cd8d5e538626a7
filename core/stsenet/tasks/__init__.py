"""Everything that differs between classification, regression, seizure prediction and seizure detection."""
