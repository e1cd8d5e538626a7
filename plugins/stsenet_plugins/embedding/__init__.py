"""The built-in components of the embedding stage."""

COMPONENTS = [
    ("residual", "embedding.residual:Residual", "The paper's linear residual blocks"),
    ("nonlinear", "embedding.nonlinear:Nonlinear", "Convolutions with ELU"),
    ("none", "none:NoEmbedding", "The raw signal alone"),
]
