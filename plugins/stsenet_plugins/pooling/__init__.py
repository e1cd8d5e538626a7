"""The built-in components of the pooling stage."""

COMPONENTS = [
    ("mean", "pooling.statistics:Mean", "The paper's mean over time"),
    ("log-variance", "pooling.statistics:LogVariance", "The logarithm of the variance over time"),
    ("mean-std", "pooling.statistics:MeanStd", "The mean and the standard deviation"),
    ("attention", "pooling.statistics:Attention", "A mean with learned weights over time"),
    ("log-covariance", "pooling.covariance:LogCovariance", "Covariances between channels, in tangent space"),
    ("spectrum", "pooling.spectrum:Spectrum", "Each channel's log power spectrum"),
    ("segments", "pooling.segments:Segments", "Each channel's time course, as the means of equal segments"),
    ("descriptors", "pooling.descriptors:Descriptors", "Each channel's band powers, line length and rhythm"),
]
