"""The errors that NumPy has no name for."""

CLOSED = "the device is closed"


class DeviceError(RuntimeError):
    """No usable Vulkan device, or one that is closed, lost or inherited through a fork."""


class DriverError(RuntimeError):
    """A Vulkan call failed. The runtime turns this into what users see."""


class DriverExhausted(DriverError):
    """It failed because something ran out."""


class UnsupportedType(TypeError):
    """A type or cast that NumPy has and vkcopy leaves out."""


class UnsupportedMode(ValueError):
    """An option that NumPy has and vkcopy leaves out."""
