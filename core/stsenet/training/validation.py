"""Choose the training groups on which early stopping is decided."""

import numpy as np

VALIDATION_FRACTION = 1 / 5


def split_validation_groups(groups: np.ndarray, targets: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Select about a fifth of the groups, with every class both among them and among the rest.

    Parameters
    ----------
    groups : numpy.ndarray of shape (n,)
        The group of each window, such as its subject. A group is never divided.
    targets : numpy.ndarray of shape (n,)
        The class of each window. For regression, pass zeros.
    rng : numpy.random.Generator
        Decides the order in which groups are considered.

    Returns
    -------
    numpy.ndarray of bool, shape (n,)
        True for the validation windows.

    Raises
    ------
    ValueError
        If there are too few groups for every class to be on both sides.
    """
    names, classes = np.unique(groups), set(targets)
    is_validation = np.zeros(len(groups), bool)
    for count, name in enumerate(rng.permutation(names)):
        needs_more = count < len(names) * VALIDATION_FRACTION
        missing_classes = classes - set(targets[is_validation])
        if not needs_more and not missing_classes:
            break
        extended = is_validation | (groups == name)
        if (needs_more or missing_classes & set(targets[extended])) and set(targets[~extended]) == classes:
            is_validation = extended
    if set(targets[is_validation]) != classes:
        raise ValueError(
            f"There are too few training subjects or groups ({len(names)}) for a validation split with "
            "every class on both sides. Leave out train.patience."
        )
    return is_validation
