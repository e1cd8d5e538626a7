"""What a study does with any splitter's folds: it checks them, adds a margin, and relates them."""
