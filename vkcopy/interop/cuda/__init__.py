"""Shares memory with CUDA on the same GPU.

Vulkan and CUDA do not run side by side: the GPU switches between their contexts, and a switch
costs as much whether a semaphore or the host orders it. So the host does. Before the device
touches shared memory we wait for all of CUDA's work, on every stream, and afterwards we wait for
our own. Program order then holds whichever stream a library uses, and whoever frees first.
"""

from vkcopy.interop.cuda.borrowing import Borrowed
from vkcopy.interop.cuda.lending import CudaView, lend

__all__ = ["Borrowed", "CudaView", "lend"]
