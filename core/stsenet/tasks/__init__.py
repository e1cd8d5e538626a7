"""Everything that differs between classification, regression and seizure prediction."""
