"""The built-in components of the temporal stage."""

COMPONENTS = [
    ("strided-conv", "temporal.strided:StridedConv", "The paper's convolution with kernel = stride"),
    ("anti-aliased", "temporal.antialiased:AntiAliased", "Low-pass, subsample, then a dilated convolution"),
    ("none", "none:NoTemporal", "No temporal branch"),
]
