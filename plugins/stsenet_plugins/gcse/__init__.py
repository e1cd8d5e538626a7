"""The built-in components of the gcse stage."""

COMPONENTS = [
    ("gcse", "gcse.grouped:SqueezeExcitation", "The paper's grouped convolutions with squeeze-excitation"),
    ("eca", "gcse.grouped:Eca", "Grouped convolutions with efficient channel attention"),
    ("conv", "gcse.grouped:GroupedConv", "Grouped convolutions with no attention"),
    ("spatial", "gcse.spatial:SpatialFilters", "Learned mixtures of the channels, for each band"),
    ("none", "none:NoGcSE", "The joined branches go straight to pooling"),
]
