#version 460
#extension GL_GOOGLE_include_directive : require

// Any strides on both sides, and gather and scatter. Fast when both share their innermost axis.

#include "common.glsl"
#include "memory.glsl"
#include "strided.glsl"

void main() { copy_strided(pushed, group_index()); }
