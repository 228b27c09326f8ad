// What every kernel shares: extensions, float controls, specialization constants and parameters.
// vkcopy/planner/plan.py is the host's side of this file.

#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_spirv_intrinsics : require

// glslang keeps one width for each mode, so build_shaders.py restores these two for float32.
spirv_execution_mode(capabilities = [4467], 4462, 32); // RoundingModeRTE
spirv_execution_mode(capabilities = [4466], 4461, 32); // SignedZeroInfNanPreserve
#ifdef NATIVE_TYPES
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shared_memory_block : require
spirv_execution_mode(capabilities = [4467], 4462, 16);
spirv_execution_mode(capabilities = [4466], 4461, 16);
spirv_execution_mode(capabilities = [4464], 4459, 16); // DenormPreserve
#endif

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint DST_TYPE = 4;
layout(constant_id = 2) const uint SRC_TYPE = 4;
layout(constant_id = 3) const uint PACK = 1;   // elements in one store
layout(constant_id = 4) const uint UNROLL = 1; // loads that an invocation keeps in flight
layout(constant_id = 5) const uint SCALING = 0;
layout(constant_id = 6) const uint SATURATE = 0;
layout(constant_id = 7) const uint OPTION = 1; // each kernel's own

const uint GROUP = gl_WorkGroupSize.x;
const uint DST_SIZE = DST_TYPE & 255;
const uint SRC_SIZE = SRC_TYPE & 255;
const uint UNSCALED = 0, BY_SCALARS = 1, BY_ARRAYS = 2;

// Bounds for private arrays. Entries past PACK or UNROLL are never touched and cost nothing.
const uint MAX_PACK = 16, MAX_UNROLL = 8;
const uint PUSHED_AXES = 4;

struct Job {
    uvec2 dst, src;
    uvec2 aux[2]; // scale and bias, as bits or addresses, or the kernel's other buffers
    uvec2 table;
    uint count;
    uint axis_info; // the rank | a mark << 8, whose meaning is the kernel's
    uvec4 args;
    uvec4 axes[PUSHED_AXES]; // extent, reciprocal, destination stride, source stride
};

layout(push_constant, std430) uniform Parameters { Job pushed; };

// A zero that the driver cannot see through.
uint opaque_zero() { return pushed.count >> 31; }

// The grid is two-dimensional only because an axis may hold as few as 65,535 groups.
uint group_index() { return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x; }

// An invocation's k-th item: neighbouring invocations take neighbouring items.
uint item_index(uint group, uint k) { return (group * UNROLL + k) * GROUP + gl_LocalInvocationID.x; }
