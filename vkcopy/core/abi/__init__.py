"""The contract between the planner and the shaders, written once.

Each module here declares kernels: their operands, push constants and specialization constants.
The planner packs values through these declarations, and build_shaders.py turns the same ones into
GLSL. A shader includes its own as "abi/NAME.glsl". The enumerations, bit fields and upper-case
integers of a module reach the shaders that the module declares; those of `common` reach all.
"""
