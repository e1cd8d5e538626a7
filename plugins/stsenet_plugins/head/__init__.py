"""The built-in components of the head stage."""

COMPONENTS = [
    ("hgcn", "head.hgcn:Hgcn", "The paper's graph network over channels and bands"),
    ("linear", "head.linear:Linear", "One linear layer"),
    ("ridge", "head.ridge:Ridge", "A linear layer that starts as cross-validated ridge regressions"),
    (
        "kernel-stack",
        "head.kernel_stack:KernelStack",
        "Linear and Gaussian-kernel ridge regressions, stacked",
    ),
    ("kernel", "head.kernel:Kernel", "Gaussian-kernel regression on landmarks, solved without epochs"),
]
