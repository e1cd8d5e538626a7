"""The built-in components of the spectral stage."""

COMPONENTS = [
    ("db4-conv", "spectral.wavelet:Db4Conv", "The paper's db4 wavelet transform"),
    (
        "random-conv",
        "spectral.wavelet:RandomConv",
        "Frozen random filters, as in the authors' released network",
    ),
    ("pywavelets", "spectral.wavelet:PyWavelets", "Any discrete wavelet, or your own taps"),
    ("learnable-wavelet", "spectral.learnable:LearnableWavelet", "A trained wavelet that stays orthogonal"),
    ("sinc", "spectral.bandpass:Sinc", "Band-pass filters with trained cut-offs"),
    ("fir", "spectral.bandpass:Fir", "Fixed band-pass filters with your own edges"),
    ("stft", "spectral.stft:Stft", "Band magnitudes from a short-time Fourier transform"),
    ("multitaper", "spectral.stft:Multitaper", "Band magnitudes from DPSS tapers"),
    ("broadband", "spectral.broadband:Broadband", "The whole signal as one band"),
    ("none", "none:NoSpectral", "No spectral branch; the paper's bands and strides remain"),
]
