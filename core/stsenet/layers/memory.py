"""Allocate large CPU tensors so that their memory is reused from one batch to the next.

New memory from the operating system costs a page fault for each 4 kB, which is more than most layers'
arithmetic. glibc cannot fit one of torch's aligned blocks into the gap that an equal block has left, so
it requests new memory. It does reuse NumPy's unaligned blocks, for which NumPy also requests huge pages.
"""

import numpy as np
import torch
from torch import Tensor

LARGE_BYTES = 1 << 20
ALIGNMENT_BYTES = 64

# glibc reuses freed blocks up to the largest size that it has seen freed, and at most 32 MB. Allocating and
# freeing one such block raises that threshold without a setting of the process. No page of it is touched.
torch.empty(31 << 20, dtype=torch.uint8, device="cpu")


def allocate(like: Tensor, value_count: int) -> Tensor:
    """Return an empty flat tensor with the dtype and device of `like`."""
    byte_count = value_count * like.element_size()
    if not like.is_cpu or byte_count < LARGE_BYTES:
        return like.new_empty(value_count)
    block = torch.from_numpy(np.empty(byte_count + 4 * ALIGNMENT_BYTES, np.uint8))
    start = -block.data_ptr() % ALIGNMENT_BYTES
    return block[start : start + byte_count].view(like.dtype)


def allocate_like(like: Tensor) -> Tensor | None:
    """Return an empty tensor like a dense one, to pass as `out`, or None to let torch allocate it."""
    if torch.is_grad_enabled() or like.nbytes < LARGE_BYTES:
        return None
    return allocate(like, like.numel()).as_strided(like.shape, like.stride()).detach()
