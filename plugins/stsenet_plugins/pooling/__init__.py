"""The built-in components of the pooling stage."""

COMPONENTS = [
    ("mean", "pooling.statistics:Mean", "The paper's mean over time"),
    ("log-variance", "pooling.statistics:LogVariance", "The logarithm of the variance over time"),
    ("mean-std", "pooling.statistics:MeanStd", "The mean and the standard deviation"),
    ("attention", "pooling.statistics:Attention", "A mean with learned weights over time"),
    ("log-covariance", "pooling.covariance:LogCovariance", "Covariances between channels, in tangent space"),
    ("log-euclidean", "pooling.covariance:LogEuclidean", "Log covariances of at most 32 components"),
    ("spectrum", "pooling.spectrum:Spectrum", "Each channel's log power spectrum"),
    ("segments", "pooling.segments:Segments", "Each channel's time course, as the means of equal segments"),
    ("scattering", "pooling.scattering:Scattering", "Each channel's wavelet scattering, to the second order"),
    ("shape", "pooling.scattering:Shape", "The skewness and the sparsity of each channel's slopes"),
    ("descriptors", "pooling.descriptors:Descriptors", "Each channel's band powers, line length and rhythm"),
]
