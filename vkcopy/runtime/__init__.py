"""Devices, memory and the command stream: the only code that uses Kompute."""
