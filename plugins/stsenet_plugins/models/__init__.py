"""Whole models from other libraries."""

COMPONENTS = [
    ("eegnet", "models.braindecode:EEGNet", "EEGNet, from braindecode"),
    ("shallow-fbcsp-net", "models.braindecode:ShallowFBCSPNet", "ShallowFBCSPNet, from braindecode"),
    ("braindecode", "models.braindecode:Braindecode", "Any architecture of braindecode, untrained"),
    ("riemann", "models.riemann:Riemann", "Filter-bank covariances in tangent space, from pyRiemann"),
]
