"""Networks assembled from a variant's components, and their life on disk."""
