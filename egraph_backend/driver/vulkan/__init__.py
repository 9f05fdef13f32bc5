"""Calls into a Vulkan driver through ctypes. All of this runs in a process of its own, since a driver may crash."""
