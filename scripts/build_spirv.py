"""Makes the SPIR-V of the package's own shaders. It is shipped, so that users need no glslang for them."""

from pathlib import Path

from egraph_backend import CaptureOptions
from egraph_backend.driver.glsl import compile_glsl

for source in Path(__file__).parents[1].glob("egraph_backend/**/*.comp"):
    source.with_suffix(".spv").write_bytes(compile_glsl(source, CaptureOptions()))
