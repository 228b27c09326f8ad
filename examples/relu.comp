#version 460
#extension GL_EXT_buffer_reference : require

layout(local_size_x = 128) in;
layout(buffer_reference, std430, buffer_reference_align = 4) buffer Floats { float at[]; };
// The arrays' addresses come first, reads then writes, and then the caller's own bytes.
layout(push_constant) uniform Parameters { Floats src; Floats dst; uint count; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < count) dst.at[i] = max(src.at[i], 0.0);
}
