"""Studies: from a study file to stored predictions, and from those to a comparison."""
