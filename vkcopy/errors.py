"""The one error class that NumPy has no name for."""


class DeviceError(RuntimeError):
    """No usable Vulkan device, or one that is closed, lost or inherited through a fork."""
