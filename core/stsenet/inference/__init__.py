"""Use trained models: on recordings, on streams, and as a scikit-learn classifier."""
