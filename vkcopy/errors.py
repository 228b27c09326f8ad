"""The errors that NumPy has no name for."""

CLOSED = "the device is closed"


class DeviceError(RuntimeError):
    """No usable Vulkan device, or one that is closed, lost or inherited through a fork."""


class UnsupportedType(TypeError):
    """A type or cast that NumPy has and vkcopy leaves out."""


class UnsupportedMode(ValueError):
    """An option that NumPy has and vkcopy leaves out."""
