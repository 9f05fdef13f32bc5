"""A shader-compiler backend for AMD GPUs in which every rule is proved."""
