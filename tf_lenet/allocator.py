"""Gives each thread memory of its own for TensorFlow's tensors.

With oneDNN, large tensors come from one pool, so a core is often handed memory that another core
has just written. Where the two share no cache, as on many AMD processors, scoring then takes
1.6 times as long. glibc's malloc keeps an arena for each thread.
"""

import ctypes
import os
import platform

# mallopt's parameters, by their numbers in <malloc.h>. Left alone, glibc would give each step's
# memory back to the system, and the next step would wait to get it again.
SETTINGS = {
    -1: 256 << 20,  # M_TRIM_THRESHOLD: free memory is kept up to this size.
    -2: 64 << 20,  # M_TOP_PAD: an arena is made of heaps of this size, and keeps those it has.
    -3: 32 << 20,  # M_MMAP_THRESHOLD: smaller blocks come from the arenas. It can be no higher.
}


def use_memory_per_thread() -> None:
    """Call it before TensorFlow makes its first tensor."""
    if platform.libc_ver()[0] != "glibc":
        return
    if os.environ.setdefault("TF_ONEDNN_USE_SYSTEM_ALLOCATOR", "1") == "1":
        for parameter, value in SETTINGS.items():
            ctypes.CDLL(None).mallopt(parameter, value)
